"""Filters, pins, cursors, the mouse, and the charts of a search."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from console_support import console, stored_run
from pty_support import Terminal
from support import finish, history, small, summary, trials

from tui_hpt.config.loading import build
from tui_hpt.console.screens.runs import RunsPage
from tui_hpt.errors import InputError
from tui_hpt.views import filtering, members, trials_charts
from tui_hpt.views.axes import HUES, told_apart
from tui_hpt.views.parts import Chart, Focus, Series

SCRIPT = """
import sys
values = dict(word.lstrip("-").split("=") for word in sys.argv[1:])
print("starting")
assert float(values["p0"]) < 0.8, "p0 is too large"
print("val_loss", float(values["p1"]))
"""


def wide_search(count=12, members=24):
    Path("train.py").write_text(SCRIPT)
    names = [f"p{at}" for at in range(count)]
    table = {
        "code": {"command": "python3 train.py " + " ".join(f"--{name}={{{name}}}" for name in names)},
        "params": dict.fromkeys(names, "uniform(0, 1)"),
        "train": {"metric": "val_loss", "direction": "min"},
        "method": {"name": "random", "population": members},
        "compute": {"workers": 2},
    }
    return finish(build(table, "test", folder=Path.cwd()))


def test_filters_agree_with_the_exported_trials():
    run = wide_search(count=2)
    table, frame = members.population(run.read().view, Focus()), pandas.DataFrame(trials(run))
    p1, failed = frame["p1"].astype(float), frame["status"] == "failed"

    def passing(typed):
        return sorted(row.member.id for row in filter(filtering.parse(table, typed), table.rows) if row.rank)

    assert failed.any()
    assert passing("p1 > 0.5 status=failed") == frame.index[(p1 > 0.5) & failed].tolist()
    assert passing("val_loss<=30% Status!=FAILED") == frame.index[(p1 <= 0.3) & ~failed].tolist()
    assert passing("member=#3") == [3] and passing("failed") == frame.index[failed].tolist()
    assert passing("p1>0.5 and status=failed") == passing("p1>0.5, status=failed") == passing("p1>.5 failed") != []
    for typed, cause in (("p7>1", "no column 'p7'"), ("p1>high", "needs a number"), ("p0>1 or p1>1", "every part")):
        with pytest.raises(InputError, match=cause):
            filtering.parse(table, typed)


def test_a_share_is_filtered_as_it_is_shown():
    table = members.population(stored_run().read().view, Focus())
    middle = float(np.median([row.member.last.score for row in table.rows]))
    as_share, as_shown = (
        list(filter(filtering.parse(table, f"accuracy>{value}"), table.rows)) for value in (middle, 100 * middle + 1e-9)
    )
    assert as_share == as_shown and 0 < len(as_share) < len(table.rows)


@pytest.mark.slow
async def test_what_failures_have_in_common_is_told_and_a_copied_command_says_whose_it_is():
    run = wide_search(count=2)
    least = min(float(row["p0"]) for row in trials(run) if row["status"] == "failed")
    [note] = [note for note in summary(run)["notes"] if "and no other member, have p0 ≥" in note]
    assert float(note.rpartition(" ")[2]) == pytest.approx(least, abs=1e-4)
    async with console(run=run) as ui:
        await ui.see("have p0 ≥")
        await ui.press("slash")
        await ui.enter("status=failed")
        await ui.press("C")
        assert "not of the winner" in list(ui.app._notifications)[-1].message
        await ui.press("x")
        assert "Model" not in ui.text()
        await ui.press("enter")
        assert ui.app.clipboard == summary(run)["best"]["command"]
        await ui.press("i")
        await ui.see("The bars do not show that")


@pytest.mark.slow
async def test_a_newcomers_questions_are_answered_at_80_by_24():
    run = wide_search()
    best = summary(run)["best"]
    async with console(run=run) as ui:
        await ui.see(f"Best: member {best['member']} at step 1")
        await ui.settle()
        await ui.press(*["right"] * 20)
        header = next(line for line in ui.text().splitlines() if line.startswith(" member"))
        assert header.split()[:4] == ["member", "rank", "state", "val_loss"] and "p11" in header and "p0" not in header
        await ui.press("C")
        assert ui.app.clipboard == best["command"]
        await ui.press("slash")
        await ui.enter("status=failed")
        await ui.press("enter")
        await ui.see("It failed: AssertionError: p0 is too large")
        await ui.press("L")
        await ui.see("starting")
        await ui.press("escape", "escape", "escape")
        assert len(ui.page.tables[0].rows) == 25 and "Events" not in ui.text()
        await ui.pilot.resize_terminal(160, 48)
        await ui.see("The end of its log")
        for _ in ui.page.sheets:
            await ui.press("g")
            await ui.until(lambda: ui.page.charts and "Nothing to draw" not in ui.text())


async def test_pinned_members_differ_in_colour_and_the_cursor_reads_their_scores():
    run = stored_run()
    async with console(run=run, size=(160, 48)) as ui:
        await ui.settle()
        page = ui.page
        for member in (1, 2):
            page.tables[0].point_at(member)
            await ui.press("space")
        page.tables[0].point_at(3)
        page.draw()
        chart = page.charts[0]
        assert [series.label for series in chart.chart.series[-3:]] == ["#1", "#2", "#3"]
        chart.focus()
        await ui.press("left", "left")
        scores = {row["member"]: float(row["valid_accuracy"]) for row in history(run) if row["step"] == "34"}
        assert chart.text.startswith(f"step 34  #3 {scores['3']:.2%}  #2 {scores['2']:.2%}")
        await ui.press("escape")
        assert ui.page is page and chart.cursor is None


def test_curves_whose_colours_would_clash_get_others_and_the_top_one_keeps_its_own():
    series = [Series(np.zeros(1), np.zeros(1), tone) for tone in (0, "dim", 6, 12, 1)]
    tones = [one.tone for one in told_apart(Chart("", series)).series]
    assert tones[1] == "dim" and tones[-2:] == [12, 1]
    assert len({tone % HUES for tone in tones if tone != "dim"}) == 4


@pytest.mark.slow
async def test_the_mouse_sorts_picks_a_point_and_changes_tabs():
    run = finish(small("random", "method.population=12"))
    async with console(run=run, size=(160, 48)) as ui:
        await ui.settle()
        page, table = ui.page, ui.page.tables[0]
        await ui.pilot.click(table, offset=(table.text.index(" lr ") + 1, 1))
        rates = [row.member.params["lr"] for row in table.rows[1:]]
        assert rates == sorted(rates) and table.rows[0].is_winner
        await ui.pilot.click("#sheets", offset=(13, 0))
        await ui.until(lambda: len(page.charts) == 1)
        await ui.settle()
        await ui.pilot.click(page.charts[0], offset=(page.charts[0].size.width - 1, 10))
        await ui.until(lambda: page.charts[0].cursor)
        await ui.until(lambda: table.current.member.id == page.charts[0].cursor.member)
        assert table.current.member.params["lr"] == page.charts[0].cursor.x >= rates[-4]
        await ui.pilot.click("#tabs", offset=(22, 0))
        await ui.until(lambda: isinstance(ui.page, RunsPage))
        await ui.see("Best: #")


def test_the_charts_of_a_search_hold_the_real_points():
    run = finish(small("search", "method.trials=20"))
    view, frame = run.read().view, pandas.DataFrame(trials(run))[["lr", "valid_accuracy"]].astype(float)
    worse, better, _ = next(trials_charts.against_values(view, Focus())).series
    points = {member: (x, y) for one in (worse, better) for member, x, y in zip(one.members, one.x, one.y, strict=True)}
    assert points == dict(enumerate(frame.itertuples(index=False, name=None)))
    [stairs] = [one for one in trials_charts.best_by_trial(view, Focus()).series if one.label == "best"]
    assert sorted({*stairs.y}) == sorted({*frame["valid_accuracy"].cummax()})
    winner = trials_charts.parallel(view, Focus()).series[-1]
    assert winner.y.tolist() == pytest.approx([np.log(view.best_params["lr"] / 1e-4) / np.log(0.3 / 1e-4), 1])


def test_each_worker_has_its_own_row_of_bars():
    chart = trials_charts.workers(wide_search(count=2).read().view, Focus())
    assert chart.y_names[1:-1] == ["worker 1", "worker 0"] and {series.y[0] for series in chart.series} == {1, 2}


async def test_a_comparison_draws_every_cell_of_its_row_and_opens_it():
    async with console(run=finish(small("compare")), size=(160, 48)) as ui:
        await ui.settle()
        assert {series.label for series in ui.page.charts[0].chart.series} == {"", "optimizer sgd", "optimizer adam"}
        assert "best quarter" in ui.text()
        await ui.press("enter")
        await ui.see("The trainings of")
        assert len(ui.page.tables[0].rows) == 4


async def test_carrying_on_from_a_range_test_takes_the_selected_rate():
    run = finish(small("lr-find", "train.steps=200", "method.lr_end=30", "params.optimizer=sgd"))
    async with console(run=run) as ui:
        await ui.see("c carry on")
        ui.page.tables[0].point_at("steepest")
        await ui.press("c", "t")
        assert ui.page.draft.preset().params["lr"] == pytest.approx(summary(run)["result"]["steepest"], rel=0.05)


def test_show_leads_with_the_winner_and_fits_a_terminal():
    run = wide_search(count=16, members=4)
    with Terminal("show", run.id, size=(80, 60)) as terminal:
        assert terminal.exit_status() == 0
        lines = [line.rstrip() for line in terminal.text().splitlines()]
        assert lines[3].startswith("Best: member") and terminal.screen.buffer[3][0].bold
    top = lines.index("Population")
    assert [line.split()[0][0] for line in lines[top + 2 : top + 7]] == ["#"] * 5
    assert lines[top + 7].startswith("No room for")
