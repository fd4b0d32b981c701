"""Each screen as text, at both sizes. With HPT_TUI_NEW_SNAPSHOTS=1 the snapshots are written anew."""

import os
import time
from pathlib import Path

import pytest
from console_support import console, stored_run

SCREENS = {
    "presets": ["1"],
    "editor": ["1", "e"],
    "run": ["3", "enter"],
    "winner": ["enter"],
    "member": ["escape", "down", "enter"],
    "event": ["escape", "tab", "enter"],
    "lineage": ["escape", "t"],
    "help": ["question_mark"],
    "runs": ["escape", "3", "space", "space"],
    "overlay": ["v"],
}


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
async def test_snapshots(size, monkeypatch):
    created = stored_run().read().view.created.time
    second = stored_run("260101-000000-bbbb")
    second.journal.write_text(second.journal.read_text().replace(str(created), str(created - 3600), 1))
    monkeypatch.setattr(time, "time", lambda: created + 7200)
    shown = []
    async with console(size=size) as ui:
        for name, keys in SCREENS.items():
            await ui.press(*keys)
            await ui.settle()
            shown.append(f"==== {name}\n{ui.text()}\n")
    path = Path(__file__).with_name("snapshots") / "{}x{}.txt".format(*size)
    if os.environ.get("HPT_TUI_NEW_SNAPSHOTS"):
        path.write_text("".join(shown), "utf-8")
    assert "".join(shown) == path.read_text("utf-8")


async def test_below_the_minimum_it_says_what_it_needs():
    async with console(size=(60, 20)) as ui:
        assert "needs 80×24" in ui.text()
