"""Values that stand side by side print differently."""

import itertools

import pytest
from console_support import console
from hypothesis import given
from hypothesis import strategies as st
from made_up import made_up, rates, reported, rows_under, scores, shown

from tui_hpt import text
from tui_hpt.console.screens.steering import Steering
from tui_hpt.journal import events as ev
from tui_hpt.views import details, members, overlay, summary
from tui_hpt.views.parts import Focus, text_of

CLOSE = [1204034.0, 1204101.0, 1204327.0]
CLOSER = [0.500001, 0.500002, 0.500003]
HUGE = [value * 1e6 for value in CLOSE]


def losses(values, *more, method="random", params=None, assignments=()):
    events = [scores(4, loss=values), ev.Best(4, 0, {"loss": values[0]}), *more]
    return made_up(method, params or rates(0.1, 0.2, 0.3), events, *assignments, metric="loss")


def assert_right(words, values):
    """Of one width, and each nearer to its own value than to any other."""
    assert len(set(map(len, words))) == 1, words
    assert [min(values, key=lambda value: abs(value - float(word))) for word in words] == values, words


@pytest.mark.parametrize("values", [CLOSE, CLOSER, HUGE])
@pytest.mark.parametrize("draw", [shown, reported])
def test_scores_in_the_population_the_status_line_and_the_findings(draw, values):
    page = draw(losses(values))
    words = [row[2] for row in rows_under("Population", page, 4) if row[1].isdigit()]
    assert_right(words, values)
    assert f"best {words[0]} " in page and f"Validation: loss {words[0]}" in page


@pytest.mark.parametrize(
    ("name", "values"), [("momentum", [0.99951, 0.99952, 0.99954]), ("lr", [0.01301, 0.01302, 0.01304])]
)
def test_hyperparameters_in_the_population_the_schedule_and_the_findings(name, values):
    prior = "params.optimizer=sgd", "params.lr=0.1", f"params.{name}=uniform({values[0] - 1e-4}, {values[2] + 1e-4})"
    retuned = [
        ev.Retune(4, [1], {name: values[2]}, "steered"),
        scores(8, [1], loss=[0.5]),
        ev.Best(8, 1, {"loss": 0.5}),
    ]
    params = [{name: value} for value in values]
    page = shown(losses([1.0, 2.0, 3.0], method="pbt", params=params, assignments=prior))
    words = [row[3] for row in rows_under("Population", page, 4) if row[1].isdigit()]
    assert_right(words, values)
    assert f"with {name} {words[0]}\n" in page
    page = shown(losses([1.0, 2.0, 3.0], *retuned, method="pbt", params=params, assignments=prior))
    assert_right([row[3] for row in rows_under("The winner's schedule", page, 2)], values[1:])


def test_rungs_and_their_margins():
    run = losses(CLOSER, ev.Rung(4, 4, 0, [0, 1, 2], CLOSER, 2), ev.Drop(4, 2, "cut", 1e-6), method="halving")
    (rung,) = rows_under("Rungs", shown(run), 1)
    assert_right(rung[3:5], CLOSER[:2])
    accuracies = [0.90001, 0.9]
    events = [scores(4, accuracy=accuracies), ev.Rung(4, 4, 0, [0, 1], accuracies, 1), ev.Drop(4, 1, "cut", 1e-5)]
    run = made_up("halving", rates(0.1, 0.2), events)
    assert rows_under("Rungs", shown(run), 1)[0][-1] == "0.001%"
    assert members.describe(run.read().view, events[-1]) == "cut, 0.001% behind the last survivor"


def test_a_replacement_and_its_details():
    windows = {"member_scores": HUGE[1:], "donor_scores": [HUGE[0], HUGE[0]], "t": 3.0, "df": 2.0, "p": 0.3999}
    event = ev.Replace(4, 2, 0, "welch", {"lr": 0.01304}, {"lr": 0.01301}, HUGE[1], HUGE[0], **windows)
    run = losses(HUGE, event, method="pbt")
    (row,) = rows_under("Replacements", reported(run), 1)
    assert_right(row[3:5], [HUGE[1], HUGE[0]])
    assert row[-1] == "1.301e-2→1.304e-2"
    test, change, _, _, earlier, last, *_ = map(text_of, details.event_lines(run.read().view, event)[1])
    assert test.endswith("p = 0.3999, below 0.4") and change == "lr 1.301e-02→1.304e-02"
    assert_right([last.split()[-1], earlier.split()[-2], last.split()[-2]], HUGE)


async def test_the_list_of_runs_and_the_overlay():
    runs = [losses([value, 9e15, 9e15]) for value in HUGE]
    table = overlay.differences({run.id: run.read().view for run in runs})
    assert_right([text_of(column.cell("validation loss")) for column in table.columns[1:]], HUGE)
    async with console() as ui:
        await ui.press("3")
        listed = {row[6]: row[2] for row in rows_under("Runs", ui.text(), 3)}
    assert_right([listed[run.id] for run in runs], HUGE)


async def test_a_history_keeps_its_digits_when_scrolled_and_a_copy_has_its_own():
    values = [*CLOSER, *map(float, range(1, 40)), 50.0000001, 50.0000002][::-1]
    events = [scores(step, loss=[value]) for step, value in enumerate(values, 1)]
    async with console(run=made_up("train", rates(0.1), events, metric="loss")) as ui:
        await ui.see("Evaluations")
        first = [row[1] for row in rows_under("Evaluations", ui.text(), 3)]
        assert_right(first, CLOSER)
        await ui.press("pagedown", "pagedown")
        ui.page.draw()
        assert {len(row[1]) for row in rows_under("Evaluations", ui.text(), 3)} == {len(first[0])}
        await ui.press("Y", "home")
        assert len({line.split("\t")[1] for line in ui.app.clipboard.splitlines()[1:]}) == len(values)
        assert [row[1] for row in rows_under("Evaluations", ui.text(), 3)] == first


async def test_steering_offers_a_value_inside_its_prior():
    prior = "params.optimizer=sgd", "params.lr=0.1", "params.momentum=uniform(0.9990, 0.9999)"
    run = losses(CLOSE, params=[{"momentum": value} for value in (0.99963, 0.9991, 0.9992)], assignments=prior)
    async with console(run=run) as ui:
        ui.app.push_screen(Steering(ui.page, ui.page.view.members[0]).menu())
        await ui.see("Steer #0")
        await ui.press("v")
        assert ui.app.focused.value == "0.9996"


def test_only_the_rows_on_show_are_formatted():
    count = 5000
    view = losses([1 + at / count for at in range(count)], params=rates(*[0.1] * count)).read().view
    printed = itertools.count()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "number", lambda value, extra=0: (next(printed), repr(value))[1])
        table = members.population(view, Focus())
        table.fit_digits(table.rows[:20])
        summary.progress(view, None)
        summary.findings(view)
    assert 20 < next(printed) < 500


def test_rounding_and_equal_values_add_no_digits():
    form = text.score_format("accuracy", [0.1 + 0.2, 0.3, 0.3, None, float("nan"), 0.5])
    assert form(0.3) == "30.00%"
    assert text.setting_format("w", [[0.10001, 2], [0.10002, 2], "a", True])([0.10001, 2]) == "[0.10001, 2]"


@given(st.floats(-1e15, 1e15).filter(lambda value: abs(value) > 1e-15), st.sets(st.integers(0, 10**6), min_size=2))
def test_any_values_that_differ_in_ten_digits_are_told_apart(base, offsets):
    values = [base * (1 + offset * 1e-9) for offset in offsets]
    for form in (text.score_format("loss", values), text.setting_format("lr", values)):
        assert len(set(map(form, values))) == len(values)
