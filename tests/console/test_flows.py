import random
from pathlib import Path

import pytest
from console_support import console, stored_run
from support import cli, events, exported, finish, history, preset_file, small, summary, until

from tui_hpt.config import library
from tui_hpt.config.loading import to_toml
from tui_hpt.config.methods import METHODS
from tui_hpt.console.preferences import Preferences
from tui_hpt.console.screens.analysis import AnalysisPage
from tui_hpt.console.screens.editor import EditorPage
from tui_hpt.journal import runs
from tui_hpt.journal.lock import is_live

ENDLESS = ("train.steps=100000000", "train.eval_every=20")


def endless(*assignments):
    Path("endless.toml").write_text(to_toml(small("pbt", *ENDLESS, *assignments)))
    return "endless.toml"


async def start(ui):
    await ui.press("r")
    await ui.until(lambda: ui.page.view.step)
    return ui.page.run


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
async def test_each_method_runs_to_its_result_with_the_history_that_the_cli_gives(method):
    async with console(preset_file(method)) as ui:
        await ui.press("r")
        await ui.see("Next: ")
        await ui.until(lambda: any("⠀" < glyph <= "⣿" for glyph in ui.text()))
        run = ui.page.run
    if method == "pbt":
        cli("run", "small.toml")
        assert cli("export", "latest", "history").stdout == exported(run, "history")
    else:
        assert exported(finish(small(method)), "history") == exported(run, "history")


@pytest.mark.slow
async def test_steering_is_checked_journalled_and_survives_a_resume():
    async with console(endless("method.confidence=0.999999", "method.window=5000")) as ui:
        run = await start(ui)
        page = ui.page
        await ui.see("q quit")

        async def steer(member, key):
            page.tables[0].point_at(member)
            await ui.press("e", key)

        await steer(1, "v")
        await ui.enter("-1")
        assert "lr: " in ui.text()
        await ui.enter("0.0123")
        await steer(2, "c")
        await ui.enter("#1")
        await steer(1, "p")
        await steer(3, "d")
        await ui.press("y")
        await ui.until(lambda: page.view.members[3].dropped)
        await ui.press("p")
        await ui.see("paused")
        await ui.press("s")
        await ui.see("Press r to resume")
        stopped_at = page.view.step
        await ui.press("r")
        await ui.until(lambda: ui.page.view.step > stopped_at)
        await ui.press("e", "b")
        await ui.enter("1")
        assert "would end before" in ui.text()
        await ui.enter("train.max_time=0.01")
        await ui.see("finished")
        assert ui.page.view.members[1].protected
    assert [act["action"] for act in events(run, "steer")] == ["retune", "replace", "protect", "drop", "budget"]
    last = {row["member"]: row for row in history(run)}
    assert last["1"]["lr"] == last["2"]["lr"] == "0.0123"
    assert last["1"]["step"] != last["3"]["step"]


@pytest.mark.slow
async def test_a_second_run_goes_to_the_background():
    preset_file("train")
    async with console(endless()) as ui:
        first = await start(ui)
        await ui.press("1")
        ui.page.reload(library.find("small.toml"))
        await ui.press("r")
        await ui.see("finished")
        assert ui.page.run != first and is_live(first) and ui.app.host.busy.run == first


async def test_sorting_filtering_history_events_and_lineage():
    run = stored_run()
    view = run.read().view
    async with console(run=run, size=(160, 48)) as ui:
        await ui.settle()
        page = ui.page
        await ui.press("o", "O", "home")
        assert [row.member.id for row in page.tables[0].rows if row.rank] == sorted(view.members, reverse=True)
        await ui.press("slash")
        await ui.enter("best")
        await ui.until(lambda: page.chosen.row.is_winner)
        assert all(pane.chart.series[-1].tone == view.best.member for pane in page.charts)
        await ui.press("y")
        assert ui.app.clipboard.startswith(f"#{view.best.member}\t")
        await ui.press("l", "w", "plus", "m")
        assert "Validation loss smoothed last 1/2" in ui.text()
        await ui.press("slash")
        await ui.enter("")
        page.tables[0].point_at(view.best.member)
        await ui.press("enter")
        assert list(ui.page.tables[0].rows) == view.history.rows([view.best.member])[::-1].tolist()
        await ui.press("escape", "tab", "enter")
        event = view.happenings[-1]
        assert f"t = {event.t:.2f}" in ui.text()
        assert all(f"{score:.2%}" in ui.text() for score in (*event.member_scores, *event.donor_scores))
        await ui.press("escape", "t")
        ends = {line.end for line in ui.page.tables[0].rows}
        assert ends == {view.best_row, *(member.row for member in view.members.values())}
        assert [one.start for one in ui.page.tables[1].rows] == [
            one["step"] for one in summary(run)["result"]["schedule"]
        ]


async def test_importance_then_a_branch_that_inherits():
    parent = finish(small("random", "method.population=40"))
    async with console(run=parent) as ui:
        await ui.press("i")
        await ui.until(lambda: isinstance(ui.page, AnalysisPage) and ui.page.found)
        assert "Partial dependence: lr" in ui.text()
        await ui.press("escape", "b")
        await ui.until(lambda: isinstance(ui.page, EditorPage))
        await ui.press("r")
        await ui.see("finished")
        child = ui.page.view
    prior = child.preset.space.priors["lr"]
    assert child.created.origin.parent == parent.id and prior.low > 1e-4
    assert len(child.inherited) == sum(prior.contains(params["lr"]) for params in parent.read().view.configs) > 0


@pytest.mark.parametrize(("key", "method"), [("t", "train"), ("p", "pbt")])
async def test_a_range_test_leads_on(key, method):
    run = finish(small("lr-find", "train.steps=200", "method.lr_end=30", "params.optimizer=sgd"))
    async with console(run=run) as ui:
        await ui.press("c", key)
        preset, found = ui.page.draft.preset(), summary(run)["result"]
    assert preset.method.name == method
    if method == "train":
        assert preset.params["lr"] == pytest.approx(found["suggested"], rel=0.05)
    else:
        assert preset.space.priors["lr"].high == pytest.approx(found["lr_min_loss"], rel=0.05)


async def test_without_colour_each_curve_has_its_glyph_and_the_legend_names_it(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    control, pbt = finish(small("random")), finish(small("pbt", "seed=3"))
    async with console() as ui:
        await ui.press("3", "space", "space", "v")
        await ui.see(f"o test {pbt.id[-4:]}  x test {control.id[-4:]}")
        assert {"o", "x"} <= set(ui.page.query_one("ChartPane").text)


async def test_the_list_of_runs_overlays_exports_extends_and_deletes():
    control, pbt = finish(small("random")), finish(small("pbt"))
    async with console() as ui:
        await ui.press("3", "space", "space", "v")
        assert len(ui.page.query_one("ChartPane").chart.series) == 2
        assert "method.name" in ui.page.query_one("TablePane").rows
        assert "params.lr" not in ui.page.query_one("TablePane").rows
        await ui.press("escape", "d", "enter")
        assert control.folder.exists()
        await ui.press("d", "y")
        assert runs.all_runs() == [pbt] and not control.folder.exists()
        Path("h.csv").write_text("mine")
        await ui.press("x", "h")
        await ui.enter("~nobody-at-all/h.csv")
        await ui.see("Cannot write")
        await ui.press("escape", "x", "h")
        await ui.enter("h.csv")
        assert Path("h.csv").read_text() == "mine"
        await ui.press("o")
        await ui.until(lambda: Path("h.csv").read_text() == exported(pbt, "history"))
        await ui.press("r", "enter")
        await ui.see("finished step 48")


async def test_help_the_palette_and_the_looks_that_are_remembered():
    async with console(run=stored_run()) as ui:
        await ui.press("question_mark")
        assert any("Lineage" in line for line in ui.page.paragraphs)
        assert not any("Pause" in line for line in ui.page.paragraphs)
        await ui.press("escape", "ctrl+p", *"lineage")
        await ui.see("who descended")
        await ui.press("enter")
        await ui.see("winner's schedule")
        ui.app.theme = "nord"
        await ui.press("A")
    assert Preferences.load() == Preferences("nord", True)
    async with console(run=runs.find("latest")) as ui:
        assert ui.app.theme == "nord"
        for keys in ((), ("t",), ("1",), ("e",), ("3",), ("4",)):
            await ui.press(*keys)
            assert ui.text().isascii(), ui.text()


async def test_names_with_markup_and_escape_codes_stay_text():
    name = "[/][red]\x1b[2J"
    Path("odd[b].toml").write_text(f'description = "[/][red]\\u001b[2J"\n{to_toml(small())}')
    run = runs.create(small(), name, name)
    async with console("odd[b].toml", size=(160, 48)) as ui:
        for keys in ((), ("e",), ("3",), ("enter",)):
            await ui.press(*keys)
            assert "[/][red]\\x1b[2J" in ui.text() and "\x1b" not in ui.text()
        assert ui.page.run == run


KEYS = [
    *"123422aabcdeFggGhijklmnoOpprStuUvwxyYzA+-/?  5",
    *["escape", "enter", "down", "tab"] * 5,
    "up",
    "end",
    "right",
    "left",
    "ctrl+p",
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.release
async def test_random_keys_and_sizes_never_crash_the_console_or_its_run(seed, monkeypatch):
    rng = random.Random(seed)
    async with console(endless()) as ui:
        run = await start(ui)
        monkeypatch.setattr(ui.app, "_follow", lambda job: None)
        monkeypatch.setattr(ui.app.host, "submit", lambda job, detach: job.lock.release() or job)
        for _ in range(120):
            if rng.random() < 0.1:
                await ui.pilot.resize_terminal(*rng.choice([(80, 24), (160, 48), (1, 1), (30, 8), (131, 25)]))
            await ui.pilot.press(rng.choice(KEYS))
        assert ui.app.is_running and ui.app.return_code is None
        assert is_live(run)
    until(lambda: not is_live(run))
    assert summary(run)["status"] == "stopped"
