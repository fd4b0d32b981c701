import numpy as np
import pytest
from scipy import stats
from support import finish, small, summary

from tui_hpt.analysis import comparison
from tui_hpt.analysis.studentized import critical_range
from tui_hpt.config import library, loading
from tui_hpt.derivation.replay import best_preset
from tui_hpt.journal import events as ev
from tui_hpt.journal.view import RunView
from tui_hpt.views import compare
from tui_hpt.views.parts import Focus, text_of

RATES = [0.1, 0.2, 0.3]


def grid_view(*assignments, seeds=2):
    """Three cells, whose members are numbered cell by cell."""
    preset = small(
        "compare", "params.optimizer=sgd", f"params.lr=choices({RATES})", f"method.seeds={seeds}", *assignments
    )
    view = RunView(ev.Created(ev.FORMAT, 0.0, "test", preset.stored()))
    view.apply(ev.Started("host", "cpu", 1, "accuracy", True, 100))
    for member in range(3 * seeds):
        view.apply(ev.Add(member, {"lr": RATES[member // seeds]}, 0, 0, member // seeds))
    return view


def score(view, step, accuracies, losses=None):
    members = list(accuracies)
    valid = {"accuracy": list(accuracies.values()), "loss": losses or [1.0] * len(members)}
    view.apply(ev.Scores(members, [step] * len(members), {}, valid, 0.0, 0))


def assert_best(view, cell, member):
    """Everything that names a best cell names this one."""
    table = compare.grid(view, Focus())
    figures = [text_of(column.cell(table.rows[0])) for column in table.columns[1:-1]]
    assert [index for index, figure in enumerate(figures) if figure.startswith("*")] == [cell]
    assert compare.result(view)["best"] == cell
    assert f"lr {RATES[cell]}," in compare.verdict(view)[0]
    assert compare.best_score(view) == compare.result(view)["cells"][cell]["mean"]
    assert best_preset(view).params["lr"] == RATES[cell]
    assert comparison.winner(view) == member


def test_the_winner_is_the_best_of_the_best_cell_and_not_the_luckiest_member():
    view = grid_view()
    assert comparison.winner(view) is None
    score(view, 24, dict(enumerate([0.99, 0.5, 0.8, 0.9, 0.7, 0.7])))
    assert_best(view, cell=1, member=3)


def test_equal_means_and_equal_scores_are_told_apart_by_validation_loss():
    view = grid_view()
    assert (0.1 + 0.7) / 2 != 0.4
    score(view, 24, dict(enumerate([0.4, 0.4, 0.1, 0.7, 0.4, 0.4])), [0.5, 0.5, 0.3, 0.3, 0.9, 0.2])
    assert_best(view, cell=1, member=3)
    score(view, 28, dict.fromkeys(range(6), 0.9), [0.5, 0.5, 0.1, 0.9, 0.4, 0.3])
    assert_best(view, cell=2, member=5)


def test_the_star_is_on_the_best_cell_where_every_cell_has_a_diverged_training():
    view = grid_view()
    score(view, 24, dict(enumerate([None, 0.5, 0.8, None, None, None])))
    assert_best(view, cell=1, member=2)


def test_a_cell_that_is_behind_is_not_the_best_and_its_lagging_seeds_are_left_out():
    view = grid_view()
    score(view, 24, {0: 0.8, 1: 0.7, 2: 0.95})
    score(view, 4, {3: 0.99, 4: 0.99, 5: 0.99})
    assert_best(view, cell=0, member=0)
    assert compare.result(view)["cells"][1]["values"] == [0.95, None]
    assert [compare.result(view)[key] for key in ("tied", "worse", "unsteady", "unfinished")] == [[], [], [], [1, 2]]
    score(view, 24, {3: 0.9})
    assert_best(view, cell=1, member=2)


def test_a_dropped_member_has_no_weights_to_win_with():
    view = grid_view()
    score(view, 24, dict(enumerate([0.99, 0.9, 0.8, 0.8, 0.7, 0.7])))
    view.apply(ev.Drop(24, 0, "dropped"))
    assert_best(view, cell=0, member=1)


@pytest.mark.parametrize("options", [(), ("compute.resident=1",), ("train.min_delta=0.05",)])
def test_a_member_that_ran_out_of_patience_is_finished(options):
    grid = "params.optimizer=sgd", "params.lr=choices([0.003, 0.3])", "train.steps=200", "train.patience=12"
    view = finish(small("compare", *grid, *options)).read().view
    assert len(set(view.latest("at"))) > 1
    assert not any(cell.behind or None in cell.values for cell in compare.cells(view))


def test_a_member_that_is_still_improving_has_not_run_out_of_patience():
    view = grid_view("train.patience=4", seeds=1)
    for step, accuracies in ((4, [0.1, 0.6, 0.5]), (8, [0.2, 0.6, 0.6]), (12, [0.3, 0.6, 0.7])):
        score(view, step, dict(enumerate(accuracies)))
    score(view, 16, {0: 0.4})
    assert_best(view, cell=1, member=1)


def judged(samples, maximize=False):
    cells = [comparison.Cell("", {}, {}, list(values), list(values).count(None)) for values in samples]
    return comparison.judge(cells, maximize=maximize)


@pytest.mark.parametrize(("groups", "df"), [(2, 1), (2, 999), (4, 2), (24, 4), (40, 1), (1000, 19)])
def test_the_studentized_range_agrees_with_scipy(groups, df):
    assert stats.studentized_range.sf(critical_range(groups, df, 0.05), groups, df) == pytest.approx(0.05, rel=0.01)


DEVIATIONS = {
    "equal": np.ones(40),
    "unequal": np.geomspace(1, 10, 40),
    "one steady": np.array([0.01, *[1] * 39]),
    "two cells": np.array([1, 5]),
}


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("kind", [*DEVIATIONS, "counts"])
@pytest.mark.slow
def test_among_equally_good_cells_one_is_called_worse_in_at_most_one_grid_of_twenty(kind, seeds):
    rng = np.random.default_rng(seeds)
    if kind == "counts":  # Errors on 36 validation rows, on which seeds often agree exactly.
        grids = rng.binomial(36, 0.03, (600, 40, seeds)) / 36
    else:
        grids = rng.normal(size=(600, len(DEVIATIONS[kind]), seeds)) * DEVIATIONS[kind][:, None]
    mistakes = sum(bool(judged(grid.tolist()).worse) for grid in grids)
    assert mistakes <= stats.binom.ppf(0.99, len(grids), 0.05)


def test_equally_good_cells_are_mostly_tied_and_a_real_gap_is_mostly_found():
    grids = np.random.default_rng(0).normal(size=(200, 10, 5))
    grids[:, -1] += 4
    verdicts = [judged(grid.tolist()) for grid in grids]
    assert np.mean([len(verdict.tied) for verdict in verdicts]) > 0.75 * 8
    assert np.mean([9 in verdict.worse for verdict in verdicts]) > 0.8
    assert not any(9 in verdict.tied for verdict in verdicts)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cell_that_scatters_or_diverges_is_not_as_good_as_the_best(sign):
    samples = [
        [1.7, 2.2, 2.2, 1.9, 0.6],
        [1.9, 2.2, 1.9, 1.7, 1.9],
        [1.4, 3.1, 3.3, 64.6, 3.1],
        [20.6, 57.9, 14.8, 41.8, 27.9],
        [1.5, 1.9, None, 1.7, 1.2],
        [7.5, 8.4, 7.5, 7.5, 5.8],
        [None] * 5,
    ]
    verdict = judged([[value and sign * value for value in values] for values in samples], maximize=sign < 0)
    assert (verdict.best, verdict.tied, verdict.unsteady, verdict.worse) == (0, [1], [4, 2, 3], [5, 6])


def test_scores_that_no_seed_moves_are_equal_or_worse():
    verdict = judged([[0.3] * 3, [0.3] * 3, [0.4] * 3])
    assert (verdict.tied, verdict.worse) == ([1], [2])


def test_one_seed_allows_no_test():
    view = grid_view(seeds=1)
    score(view, 24, {0: 0.9, 1: 0.1, 2: None})
    assert [compare.result(view)[key] for key in ("tied", "unsteady", "worse")] == [None, [1], [2]]


@pytest.mark.slow
def test_digits_optimizers_ties_only_good_cells_and_finds_the_steadily_bad_ones():
    result = summary(finish(loading.load(library.find("digits-optimizers").path, ["train.eval_every=30 epochs"])))[
        "result"
    ]
    cells = result["cells"]
    assert len(result["tied"]) >= 4
    assert all(cells[index]["mean"] < 0.035 for index in result["tied"])
    bad = {index for index, cell in enumerate(cells) if cell["mean"] > 0.06 and cell["std"] < cell["mean"] / 7}
    assert len(bad) >= 6
    assert bad <= set(result["worse"])
    assert sorted([result["best"], *result["tied"], *result["worse"], *result["unsteady"]]) == list(range(24))


def test_choices_that_differ_print_differently():
    values = [0.9999991, 0.9999992, [1.00001e-5], [1.00002e-5]]
    assert len({compare.label(comparison.Cell("", {"x": value}, {})) for value in values}) == 4


def test_the_grid_prints_enough_digits_to_tell_the_best_from_the_rest():
    view = grid_view(seeds=1)
    score(view, 24, {0: 0.900001, 1: 0.900003, 2: 0.5})
    table = compare.grid(view, Focus())
    assert text_of(table.columns[2].cell(table.rows[0])) == "*90.0003"
    assert "90.0003%" in compare.verdict(view)[0]
