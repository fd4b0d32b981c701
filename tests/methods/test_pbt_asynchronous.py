import math
from collections import Counter
from pathlib import Path

import pytest
from pbt_support import play
from support import ROOT, events, exported, finish, history, resume, small, summary, until
from troubled_support import PBT, troubled

from tui_hpt.analysis.lineage import ancestry
from tui_hpt.config import loading
from tui_hpt.hosting.host import Host
from tui_hpt.runner.job import FORCED

AT_ONCE = "method.asynchronous=true"
RULES = pytest.mark.parametrize("rule", [f"method.exploit={name}" for name in ("welch", "truncation", "tournament")])


def uneven(work):
    return (1, 2, 5, 10)[work.member]


@RULES
def test_workers_of_uneven_speed_share_the_budget_and_none_waits(rule):
    def played(*mode):
        return play(lambda member, step: math.sin(step * member), rule, "train.steps=100", *mode, duration=uneven)[0]

    in_rounds, method = played(), played(AT_ONCE)
    assert len(method.members.history) == len(in_rounds.members.history) == 400
    assert in_rounds.time == 1000
    assert method.time < 400 / (1 + 1 / 2 + 1 / 5 + 1 / 10) + 2 * 10
    assert (method.outcome(method.members), method.remaining(method.members)) == ("budget", 0)


@RULES
def test_a_slow_member_does_not_lose_to_one_that_has_only_trained_longer(rule):
    _, made = play(lambda member, step: step + member / 10, rule, AT_ONCE, "method.confidence=0.51", duration=uneven)
    assert made
    assert 3 not in {event.member for event in made}


def test_a_slow_loser_jumps_to_where_its_donor_is_now():
    options = AT_ONCE, "method.exploit=truncation", "method.population=2"
    method, made = play(lambda member, step: step - member / 2, *options, duration=lambda work: (1, 4.5)[work.member])
    assert (made[0].member, made[0].step, made[0].member_score, made[0].donor_score) == (1, 1, 0.5, 1)
    assert method.members.history["step"][method.members.history.rows([1])][:2].tolist() == [1, 5]


@RULES
def test_a_donor_that_has_since_missed_the_requirements_is_not_copied(rule):
    """The quick member has the better scores, and meets the requirement up to its eighth step."""

    def copies_of_the_quick_one(*requirement):
        options = rule, AT_ONCE, "method.population=2", "train.steps=60", *requirement
        _, made = play(
            lambda member, step: -member,
            *options,
            duration=lambda work: (1, 4.5)[work.member],
            loss=lambda work: work.member == 0 and work.until > 8,
        )
        return [event.step for event in made if event.donor == 0]

    assert len(copies_of_the_quick_one("train.require=['loss <= 0.5']")) < len(copies_of_the_quick_one())


def test_a_member_that_has_finished_helps_one_that_is_behind():
    _, made = play(lambda member, step: 0, AT_ONCE, "method.population=2", duration=lambda work: (1, 10)[work.member])
    assert [(event.step, event.member, event.donor, event.reason) for event in made] == [(24, 0, 1, "finished")]


def test_a_member_that_diverges_before_any_other_is_scored_waits_for_a_donor():
    method, made = play(lambda member, step: 0 if member else math.nan, AT_ONCE, duration=uneven)
    assert (made[0].step, made[0].member, made[0].donor, made[0].reason) == (1, 0, 1, "diverged")
    assert 0 not in {event.donor for event in made}
    assert method.outcome(method.members) == "budget"


@pytest.mark.parametrize(("score", "outcome"), [(math.nan, "diverged"), (1, "patience")])
def test_it_ends_early_as_rounds_do(score, outcome):
    method, _ = play(lambda member, step: score, AT_ONCE, "train.patience=3", duration=uneven)
    assert method.outcome(method.members) == outcome
    assert len(method.members.history) <= 4 * 5


def toy(*assignments):
    options = "method.start=[]", "method.population=4", "train.steps=80", "compute.workers=3"
    return loading.load(ROOT / "examples" / "toy" / "preset.toml", [AT_ONCE, *options, *assignments])


def test_every_copy_on_real_workers_goes_on_from_its_donors_very_state():
    run = finish(toy())
    view = run.read().view
    assert events(run, "replace")
    for row in range(len(view.history)):
        line = [view.configs[int(config)] for config in view.history["config"][ancestry(view, row)]]
        theta = [0.9 * math.prod((1 - 0.1 * params[name]) ** 4 for params in line) for name in ("h0", "h1")]
        assert view.history["valid_q"][row] == pytest.approx(1.2 - theta[0] ** 2 - theta[1] ** 2)
    Path("best.toml").write_text(exported(run, "preset"))
    replayed = {int(row["step"]): float(row["valid_q"]) for row in history(finish(loading.load(Path("best.toml"))))}
    assert replayed[view.best.step] == view.best.valid["q"]  # A winner whose values never changed trains on.


def test_no_donor_is_trained_twice_to_get_its_state():
    run = finish(troubled(*PBT, AT_ONCE, "compute.workers=4", "data.pause=0.01", "train.steps=40"))
    assert events(run, "replace")
    logs = "".join(path.read_text() for path in run.folder.rglob("*") if path.parent.name == "logs")
    assert logs.count("trains from step") == len(history(run))


def test_a_forced_stop_and_a_crash_lose_and_double_nothing():
    options = "compute.workers=3", "data.pause=0.02", "train.steps=60", "data.trouble=killed", "data.once=true"
    job = Host().start(troubled(*PBT, AT_ONCE, *options, "data.unlucky=[0, 1, 2, 3]"), "test")
    until(lambda: len(job.run.read().view.history) > 30)
    job.halt = FORCED
    job.ended.result(timeout=60)
    before = job.run.journal.read_bytes()
    run = resume(job.run)
    assert run.journal.read_bytes().startswith(before)
    view = run.read().view
    assert view.ended.reason == "budget"
    assert view.member_steps == 2 * len(view.history) <= 240
    work = Counter(zip(view.history["member"], view.history["config"], view.earlier_rows, strict=True))
    assert set(work.values()) == {1}


@pytest.mark.parametrize("holding", ["compute.resident=1", "train.max_time=1000"])
def test_stacked_members_keep_pace_however_they_are_held(holding):
    run = finish(small("pbt", AT_ONCE, "method.exploit=truncation", "train.steps=40", holding))
    assert {row["member"] for row in history(run)[:4]} == set("0123")
    assert "truncation" in {event["reason"] for event in events(run, "replace")}
    assert summary(run)["member_steps"] <= 160 < summary(resume(run, "train.steps=60"))["member_steps"] <= 240


def test_stacked_members_train_on_several_workers():
    run = finish(small("pbt", AT_ONCE, "train.steps=80", "compute.workers=2"))
    assert events(run, "replace")
    assert summary(run)["best"]["test"]["accuracy"] > 0.8
