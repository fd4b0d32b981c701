import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pbt_support import play
from scipy import stats
from support import events, finish, history, small, summary

from tui_hpt.analysis.welch import welch
from tui_hpt.config import library, loading
from tui_hpt.errors import Problem
from tui_hpt.journal import runs
from tui_hpt.methods.judges import judge_for

SAMPLES = st.lists(st.integers(0, 10_000).map(lambda count: count / 10_000), min_size=2, max_size=12, unique=True)


@given(SAMPLES, SAMPLES)
def test_welch_agrees_with_scipy(first, second):
    truth = stats.ttest_ind(first, second, equal_var=False, alternative="greater")
    assert welch(first, second) == pytest.approx((truth.statistic, truth.df, truth.pvalue), abs=1e-9)


def test_equal_constant_windows_replace_nobody():
    assert play(lambda member, step: 0.1, "method.window=10")[1] == []


@pytest.mark.parametrize(("maximize", "loser"), [(True, 0), (False, 1)])
def test_a_better_constant_window_replaces_once_the_window_is_full(maximize, loser):
    options = "method.population=2", "method.window=5", "method.grace=0"
    _, made = play(lambda member, step: 0.1 * member, *options, maximize=maximize)
    assert [(event.step, event.member, event.p) for event in made] == [(step, loser, 0) for step in range(5, 24)]
    assert made[-1].member_scores == [0.1 * loser] * 5, "it keeps its own window"


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("exploit", ["welch", "truncation", "tournament"])
def test_a_score_that_is_not_finite_is_replaced_at_once_and_is_never_a_donor_or_the_best(bad, exploit):
    method, made = play(lambda member, step: bad if member == 3 else member, f"method.exploit={exploit}")
    rescues = [event for event in made if event.member == 3]
    assert [(event.step, event.reason) for event in rescues] == [(step, "diverged") for step in range(1, 24)]
    assert {event.donor for event in rescues} == {1, 2}
    assert 3 not in {event.donor for event in made}
    assert judge_for(method).winner(None, [member.last for member in method.members.values()]).member == 2


@pytest.mark.parametrize(("population", "fraction", "count"), [(2, 0.2, 1), (3, 0.01, 1), (10, 0.2, 2), (5, 0.5, 2)])
def test_truncation_takes_at_least_one_and_never_everybody(population, fraction, count):
    options = "method.exploit=truncation", f"method.population={population}", f"method.fraction={fraction}"
    _, made = play(lambda member, step: member, *options)
    assert {event.member for event in made} == set(range(count))
    assert {event.donor for event in made} == set(range(population - count, population))


def test_a_tournament_is_lost_only_to_a_better_member():
    _, made = play(lambda member, step: member, "method.exploit=tournament")
    assert made
    assert all(event.donor > event.member for event in made)


TWO = "method.exploit=truncation", "method.population=2", "train.steps=600"


def test_noise_is_normal_in_raw_units():
    prior = "params.lr=loguniform(1e-30, 1e30)", "method.start=[{lr = 1.0}, {lr = 1e-3}]"
    _, made = play(lambda member, step: member, *TWO, *prior, "method.noise.lr=2")
    assert stats.kstest([math.log10(event.params["lr"]) for event in made], stats.norm(-3, 2).cdf).pvalue > 0.01


def test_a_multiplied_value_stays_inside_its_prior_and_shapes_are_copied():
    space = "params.optimizer=sgd", "params.momentum=uniform(0, 0.99)", "params.hidden=choices([[4], [8]])"
    start = "method.start=[{hidden = [4]}, {momentum = 0.95, hidden = [8]}]"
    _, made = play(lambda member, step: member, *TWO, *space, start, "method.explore=multiply")
    assert {event.params["momentum"] for event in made} == {0.95 * 0.8, 0.99}
    assert all(event.params["hidden"] == [8] for event in made)


def test_resampling_draws_from_the_prior():
    _, made = play(lambda member, step: member, *TWO, "method.explore=resample")
    assert stats.kstest([event.params["lr"] for event in made], stats.loguniform(1e-4, 0.3).cdf).pvalue > 0.01


def test_patience_ends_the_run_when_the_best_has_not_risen_by_min_delta():
    options = "train.patience=3", "train.min_delta=1e-4"
    method, _ = play(lambda member, step: (9800 + min(step, 5)) / 10_000 + 1e-6 * step, *options)
    assert (method.outcome(method.members), method.members[0].at) == ("patience", 9)


def test_exported_replacements_can_be_checked_against_the_history_with_scipy():
    run = finish(small("pbt", "train.steps=80", "method.window=4", "train.metric=loss"))
    rows = history(run)
    made = events(run, "replace")
    assert made
    for event in made:
        for who in ("member", "donor"):
            own = [row for row in rows if int(row["member"]) == event[who] and int(row["step"]) <= event["step"]]
            assert [float(row["valid_loss"]) for row in own[-4:]] == event[f"{who}_scores"]
        truth = stats.ttest_ind(event["member_scores"], event["donor_scores"], equal_var=False, alternative="greater")
        assert (event["t"], event["df"], event["p"]) == pytest.approx((truth.statistic, truth.df, truth.pvalue))
        rates = {int(row["step"]): float(row["lr"]) for row in rows if int(row["member"]) == event["member"]}
        assert (rates[event["step"]], rates[event["step"] + 4]) == (event["old"]["lr"], event["params"]["lr"])


def test_random_is_the_same_population_with_no_replacement():
    pbt, control = (finish(small("pbt", f"method.name={name}")) for name in ("pbt", "random"))
    assert history(pbt)[:8] == history(control)[:8]
    assert events(pbt, "replace")
    assert not events(control, "replace")


def test_a_searched_batch_size_gives_every_member_the_same_epochs():
    lengths = "train.epochs=6", "train.eval_every=1 epoch", "method.exploit=truncation"
    rows = history(finish(small("pbt", "params.batch_size=choices([16, 64])", *lengths)))
    assert len(rows) == 6 * 4
    assert all(int(row["step"]) == int(row["epoch"]) * math.ceil(106 / int(row["batch_size"])) for row in rows)


@pytest.mark.parametrize("method", ["pbt", "random", "halving", "hyperband"])
def test_if_every_member_diverges_there_is_no_winner(method):
    with pytest.raises(Problem, match="Every member diverged"):
        finish(small(method, "params.optimizer=sgd", "params.lr=loguniform(1e30, 1e31)"))
    assert (summary(runs.find("latest"))["status"], summary(runs.find("latest"))["best"]) == ("failed", None)


@pytest.mark.release
def test_mnist_pbt_stops_early_at_the_published_accuracy(outside_data):
    result = summary(finish(loading.load(library.find("mnist-pbt").path, [f"data.path={outside_data / 'mnist'}"])))
    assert result["step"] < 20_000
    assert result["best"]["valid"]["accuracy"] >= 0.977
    assert result["best"]["test"]["accuracy"] >= 0.975
