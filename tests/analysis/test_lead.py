"""Whether the validation set can resolve the winner's lead."""

import json
import subprocess
import sys

import numpy as np
import pytest
from console_support import console
from made_up import made_up, rates, reported, scores, shown
from scipy import special, stats
from support import finish, small, summary

from tui_hpt.analysis import lead
from tui_hpt.journal import events as ev
from tui_hpt.outputs.listing import listed
from tui_hpt.views.summary import findings


@pytest.mark.parametrize(("right", "rows"), [(357, 359), (36, 36), (0, 20), (1, 1), (5000, 10000)])
def test_accuracy_has_wilsons_interval(right, rows):
    low = stats.binomtest(right, rows).proportion_ci(method="wilson").low
    assert lead.binomial_margin(right / rows, rows) == pytest.approx(right / rows - low, abs=1e-12)


@pytest.mark.parametrize("kind", ["mse", "huber", "rmse", "mae", "r2"])
def test_standard_errors_of_regression_match_a_simulation(kind):
    misses = np.random.default_rng(0).normal(0, 0.6, (4000, 200))
    squared = np.square(misses).mean(1)
    values = {
        "mse": squared,
        "huber": special.huber(1, misses).mean(1),
        "rmse": np.sqrt(squared),
        "mae": np.abs(misses).mean(1),
        "r2": 1 - squared,
    }[kind]
    # Huber's loss is treated as a squared error, whose tail is longer.
    tolerance = 0.15 if kind == "huber" else 0.05
    assert lead.standard_error(kind, values.mean(), 200) == pytest.approx(values.std(), rel=tolerance)


@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("sharpness", [1, 3, 10, 30])
def test_that_of_cross_entropy_is_near_a_calibrated_classifiers(classes, sharpness):
    rng = np.random.default_rng(0)
    logits = sharpness * rng.normal(size=(100_000, classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    losses = -special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
    assert 1 / 1.5 < lead.standard_error("cross_entropy", losses.mean(), 400) / (losses.std() / 20) < 2


@pytest.mark.parametrize("sizes", [(950, 50), (700, 100, 100, 100), (250, 250, 250, 250)])
def test_balanced_accuracy_counts_a_rare_class_as_few_rows(sizes):
    recalls = np.random.default_rng(0).binomial(sizes, 0.8, (20_000, len(sizes))) / sizes
    rows = lead.balanced_rows(1000, {"accuracy": sizes[0] / 1000, "balanced_accuracy": 1 / len(sizes)})
    assert np.sqrt(0.8 * 0.2 / rows) == pytest.approx(recalls.mean(1).std(), rel=0.03)


@pytest.mark.parametrize("accuracy", [0.7, 0.9, 0.99])
def test_equally_good_members_are_seldom_told_apart(accuracy):
    """Each row is judged alike by the two with a chance of one half, which is their correlation."""
    rng, rows = np.random.default_rng(0), 359
    first, fresh = rng.random((2, 4000, rows)) < accuracy
    second = np.where(rng.random(first.shape) < 0.5, first, fresh)
    pairs = np.sort([first.mean(1), second.mean(1)], axis=0).T
    assert np.mean([high - low > lead.binomial_margin(high, rows) for low, high in pairs]) < 0.055


def contest(accuracies, losses=(0.1, 0.2, 0.3, 0.4), **started):
    """Member 0 wins at step 4. All are worse afterwards."""
    events = [
        scores(4, accuracy=accuracies, loss=list(losses)),
        ev.Best(4, 0, {"accuracy": accuracies[0]}),
        scores(8, accuracy=[0.1] * 4, loss=[2.0] * 4),
    ]
    return made_up("pbt", rates(0.1, 0.2, 0.3, 0.01), events, test={"accuracy": 0.5}, **started)


async def test_a_lead_within_the_noise_is_said_everywhere():
    run = contest([1.0, 1.0, 0.995, 0.98], valid_rows=359)
    line = "359 validation rows cannot tell it from 2 other members; ties broken by loss"
    assert line in shown(run) and line in reported(run)
    resolution = 1 - stats.binomtest(359, 359).proportion_ci(method="wilson").low
    assert summary(run)["lead"] == pytest.approx(
        {"runner_up": 1, "gap": 0, "resolution": resolution, "within": 2, "tied": 1, "won_on_loss": True}
    )
    async with console(run=run) as ui:
        await ui.see(line)
        assert "test 50.00%" in ui.text()


def test_a_clear_lead_needs_no_words():
    run = contest([0.99, 0.9, 0.95, 0.8], valid_rows=359)
    assert "other member" not in shown(run)
    found = summary(run)["lead"]
    assert (found["runner_up"], found["gap"], found["within"]) == (2, pytest.approx(0.04), 0)


def test_without_the_rows_only_exact_ties_count_and_loss_is_named_only_if_it_decided():
    assert "other member" not in shown(contest([0.99, 0.9899, 0.9, 0.9]))
    first_come = contest([0.99, 0.99, 0.99, 0.9], losses=[0.2, 0.1, 0.3, 0.3])
    assert findings(first_come.read().view)[1] == "2 other members reached the same score"


def test_a_diverged_member_is_no_rival():
    assert summary(contest([0.9, 0.95, 0.5, 0.4], [0.1, None, 0.3, 0.4], valid_rows=359))["lead"]["runner_up"] == 2


def test_in_halving_only_the_last_rung_competes():
    events = [
        scores(8, accuracy=[0.96, 0.96, 0.95, 0.95]),
        ev.Rung(8, 8, 0, [0, 1, 2, 3], [0.96, 0.96, 0.95, 0.95], 2),
        scores(16, [0, 1], accuracy=[0.9, 0.7]),
        ev.Rung(16, 16, 0, [0, 1], [0.9, 0.7], 1),
        scores(20, [0], accuracy=[0.95]),
        ev.Best(20, 0, {"accuracy": 0.95}),
    ]
    found = summary(made_up("halving", rates(0.1, 0.2, 0.3, 0.01), events, valid_rows=359))["lead"]
    assert (found["runner_up"], found["gap"], found["within"]) == (1, pytest.approx(0.25), 0)


@pytest.mark.parametrize(
    ("source", "metric", "kind"),
    [("wine", "loss", "cross_entropy"), ("diabetes", "loss", "mse"), ("diabetes", "r2", "r2")],
)
def test_a_real_run_uses_its_metrics_standard_error(source, metric, kind):
    run = finish(small("random", f"data.source={source}", f"train.metric={metric}"))
    found, rows = summary(run), run.read().view.started.valid_rows
    assert found["lead"]["gap"] > 0
    assert found["lead"]["resolution"] == pytest.approx(1.96 * lead.standard_error(kind, found["score"], rows), 1e-3)


@pytest.mark.parametrize("method", ["train", "compare", "lr-find"])
def test_there_is_no_lead_without_competing_members(method):
    assert summary(finish(small(method)))["lead"] is None


def test_an_older_cache_gains_the_lead_and_a_current_one_is_listed_without_numpy():
    run = contest([1.0, 1.0, 0.995, 0.98], valid_rows=359)
    listed(run)
    cache = run.folder / "summary.json"
    older = json.loads(cache.read_text())
    del older["summary"]["lead"], older["version"]
    cache.write_text(json.dumps(older))
    assert listed(run)["lead"]["within"] == 2
    code = (
        "import sys; from tui_hpt.cli import output; from tui_hpt.views import runs;"
        "from tui_hpt.outputs import listing;"
        "output.write_table(runs.table(listing.list_runs(), 0)); assert 'numpy' not in sys.modules"
    )
    assert "100.00%" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
