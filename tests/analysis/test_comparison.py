import pytest
from support import finish, small

from tui_hpt.analysis import comparison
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
    assert compare.best_preset(view).params["lr"] == RATES[cell]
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
