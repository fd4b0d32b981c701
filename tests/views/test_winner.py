"""The winner is a member at a step, and is shown as that everywhere."""

import pytest
from console_support import console
from made_up import made_up, rates, reported, rows_under, scores, shown

from tui_hpt.console.screens.steering import Steering
from tui_hpt.journal import events as ev
from tui_hpt.views import members, overlay, summary
from tui_hpt.views.parts import Focus, method_view, text_of


def copy(step, member, donor, old, new):
    return ev.Replace(step, member, donor, "welch", {"lr": new}, {"lr": old}, 0.5, 0.9)


def overwritten(*more):
    """Member 0 copies member 1, wins at step 8, and is then replaced by a copy of member 2."""
    events = [
        scores(4, accuracy=[0.3, 0.8, 0.6], loss=[0.9, 0.5, 0.7]),
        copy(4, 0, 1, 0.3, 0.013),
        scores(8, accuracy=[0.99, 0.7, 0.6], loss=[0.1, 0.6, 0.7]),
        ev.Best(8, 0, {"accuracy": 0.99, "loss": 0.1}),
        copy(8, 0, 2, 0.013, 0.00018),
        scores(12, accuracy=[0.5, 0.7, 0.9], loss=[0.8, 0.6, 0.2]),
    ]
    return made_up("pbt", rates(0.3, 0.02, 0.001), [*events, *more], test={"accuracy": 0.95})


def compared(best):
    """Member 0 is the luckiest, and the second cell is the best."""
    events = [scores(24, accuracy=[0.99, 0.5, 0.8, 0.9]), ev.Best(24, best, {"accuracy": [0.99, 0.5, 0.8, 0.9][best]})]
    params = [{"optimizer": name} for name in ("sgd", "sgd", "adam", "adam")]
    return made_up("compare", params, events, groups=[0, 0, 1, 1], test={"accuracy": 0.875})


def overlaid(*runs):
    table = overlay.differences({run.id: run.read().view for run in runs})
    return {row: [text_of(column.cell(row)) for column in table.columns[1:]] for row in table.rows}


def assert_population(text):
    winner, *present = (row[:7] for row in rows_under("Population", text, 4))
    assert winner == ["#0", "best", "@8", "99.00%", "1.30e-02", "#1", "@4"]
    assert [row[:4] for row in present] == [
        ["#2", "1", "90.00%", "1.00e-03"],
        ["#1", "2", "70.00%", "2.00e-02"],
        ["#0", "3", "50.00%", "1.80e-04"],
    ]
    assert "Best: member 0 at step 8" in text and "lr 1.30e-02" in text


@pytest.mark.parametrize("draw", [shown, reported])
def test_an_overwritten_winner_keeps_its_row_and_its_member_has_no_tag(draw):
    assert_population(draw(overwritten()))


async def test_the_console_shows_the_same_and_opens_the_winners_ancestors():
    async with console(run=overwritten()) as ui:
        await ui.see("best @8")
        assert_population(ui.text())
        await ui.press("enter")
        await ui.see("History of member 0 at step 8")
        assert [row[:3] for row in rows_under("History", ui.text(), 2)] == [
            ["8", "#0", "99.00%"],
            ["4", "#1", "80.00%"],
        ]


def test_the_winners_curves_run_through_its_ancestors_to_a_mark():
    view = overwritten().read().view
    accuracy, rate, _ = (chart(view, Focus()) for chart in method_view(view).charts)
    assert accuracy.series[-1].y.tolist() == [0.8, 0.99]
    assert rate.series[-1].y.tolist() == [0.02, 0.013]
    assert accuracy.marks == rate.marks == [(8, "best")]
    own = method_view(view).charts[0](view, Focus(member=0))
    assert (own.series[-1].y.tolist(), own.marks) == ([0.3, 0.99, 0.5], [(8, "best")])


async def test_steering_on_the_winners_row_and_the_offered_donor_are_the_present_leader():
    async with console(run=overwritten()) as ui:
        await ui.see("best @8")
        page = ui.page
        page.action_steer()
        await ui.see("Steer #2, the present leader")
        await ui.press("escape")
        ui.app.push_screen(Steering(page, page.view.members[1]).menu())
        await ui.see("Steer #1")
        await ui.press("c")
        assert ui.app.focused.value == "2"


def test_a_member_just_replaced_is_marked_and_does_not_lead():
    view = overwritten(copy(12, 2, 0, 0.001, 0.0002)).read().view
    assert members.state(view, view.members[2]).text == "replaced"
    assert members.leader(view).id == 1


def test_ranks_break_ties_by_loss_and_then_by_number():
    events = [scores(4, accuracy=[0.9, 0.9, 0.9, 0.95, 0.9], loss=[0.3, 0.2, 0.3, 0.8, None])]
    view = made_up("random", rates(*[0.1] * 5), events).read().view
    assert [member.id for member in members.ranking(view)] == [3, 1, 0, 2, 4]


@pytest.mark.parametrize(("losses", "order"), [({"val_loss": [2.0, 1.0, 3.0]}, [1, 0, 2]), ({}, [0, 1, 2])])
def test_a_trainers_ties_go_by_its_loss_if_it_has_one(losses, order):
    run = made_up("random", rates(0.1, 0.1, 0.1), [scores(4, reward=[7.0] * 3, **losses)], metric="reward")
    assert [member.id for member in members.ranking(run.read().view)] == order


def test_the_overlay_names_the_winner_and_gives_a_comparisons_best_cell():
    comparison = compared(best=0)
    rows = overlaid(overwritten(), comparison)
    assert rows["validation accuracy"] == ["99.00%", "85.00%"]
    assert rows["best"] == ["member 0 at step 8", "a cell's mean of 2 seeds"]
    assert (rows["best lr"], rows["best optimizer"]) == (["1.30e-02", "-"], ["-", "adam"])
    assert (rows["test accuracy"], rows["test accuracy of one seed"]) == (["95.00%", "-"], ["-", "87.50%"])
    (curve,) = overlay.chart({"id": comparison.read().view}, Focus()).series
    assert curve.y.tolist() == pytest.approx([0.85])


@pytest.mark.parametrize(("best", "cell"), [(3, "the best cell"), (0, "another cell")])
def test_a_comparison_says_which_member_is_exported(best, cell):
    line = summary.findings(compared(best).read().view)[-1]
    assert line == f"`export model` gives member {best} at step 24, of {cell}: test accuracy 87.50%"
