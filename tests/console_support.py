"""Drive the console through Textual's Pilot."""

import asyncio
import contextlib
import shutil
import time
from unittest import mock

from support import ROOT

from tui_hpt.config import library
from tui_hpt.console.app import Console
from tui_hpt.hosting.host import Host
from tui_hpt.journal.runs import Run, runs_folder


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def page(self):
        return self.app.screen

    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.page._compositor.render_strips())

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.pilot.pause()
        await self.pilot.pause()

    async def enter(self, text):
        """Put text in the place of what an input holds, and accept it."""
        self.app.focused.value = text
        await self.pilot.pause()
        await self.press("enter")

    async def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"it never happened:\n{self.text()}"
            await asyncio.sleep(0.05)
        await self.pilot.pause()
        return value

    async def settle(self):
        """Until the screen has stopped changing, which may take a few layouts."""
        before = None
        while before != (before := self.text()):
            await self.pilot.pause(0.3)

    async def see(self, words):
        await self.until(lambda: words in self.text())


async def _moment(*_):
    """Pilot would wait at each key for the process to fall idle, and one that trains never does."""
    await asyncio.sleep(0.005)


@contextlib.asynccontextmanager
async def console(preset=None, run=None, size=(80, 24)):
    app = Console(Host(), preset and library.find(preset), run)
    try:
        with mock.patch("textual.app.wait_for_idle", _moment), mock.patch("textual.pilot.wait_for_idle", _moment):
            async with app.run_test(size=size) as pilot:
                await pilot.pause()
                yield Driver(app, pilot)
    finally:
        app.host.halt("the test is over")
        app.host.wait()


def stored_run(name="260101-000000-aaaa"):
    return Run(shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "run", runs_folder() / name))
