"""Write docs/images by driving the console through real runs: a search over a script, and digits-pbt."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from tui_hpt.console.app import Console
from tui_hpt.hosting.host import Host

IMAGES = Path(__file__).absolute().with_name("images")
SCRIPT = IMAGES.parent.parent / "examples" / "scripts" / "argparse" / "train.py"


async def main():
    app = Console(Host())

    async def shoot(name):
        await pilot.pause(1)
        image = app.export_screenshot(simplify=True).replace("<svg ", '<svg xml:space="preserve" ', 1)
        (IMAGES / f"{name}.svg").write_text(image, "utf-8")

    async def until(status, step=0):
        while getattr(app.screen, "status", "") != status or app.screen.view.step < step:
            await asyncio.sleep(0.1)

    async with app.run_test(size=(168, 40)) as pilot:
        app.theme = "textual-dark"
        await pilot.press("e", *["down"] * 7)
        await shoot("editor")
        await pilot.press("r")
        await until("running", 4000)
        await shoot("live")
        await pilot.press("s", "t")
        await shoot("lineage")

        await pilot.resize_terminal(100, 24)
        await pilot.press("1", "s", "enter", "down", *"60", "down", "2", "down", "down", "~")
        await shoot("start")
        await pilot.resize_terminal(168, 40)
        await pilot.press("enter")
        await until("finished")
        await shoot("search")
    app.host.wait()


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    shutil.copy(SCRIPT, ".")
    os.environ["HPT_TUI_HOME"] = folder
    IMAGES.mkdir(exist_ok=True)
    asyncio.run(main())
