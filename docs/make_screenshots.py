"""Write docs/images by driving the console through a real run of digits-pbt."""

import asyncio
import os
import tempfile
from pathlib import Path

from tui_hpt.console.app import Console
from tui_hpt.runner.host import Host

IMAGES = Path(__file__).with_name("images")


async def main():
    app = Console(Host())

    def shoot(name):
        image = app.export_screenshot(simplify=True).replace("<svg ", '<svg xml:space="preserve" ', 1)
        (IMAGES / f"{name}.svg").write_text(image, "utf-8")

    async with app.run_test(size=(168, 38)) as pilot:
        app.theme = "textual-dark"
        await pilot.press("e", *["down"] * 14)
        shoot("editor")
        await pilot.press("r")
        while getattr(app.screen, "status", "") != "running" or app.screen.view.step < 5500:
            await asyncio.sleep(0.1)
        await pilot.pause()
        shoot("live")
        await pilot.press("s", "t")
        await pilot.pause(1)
        shoot("lineage")
    app.host.wait()


with tempfile.TemporaryDirectory() as folder:
    os.environ["HPT_TUI_HOME"] = folder
    IMAGES.mkdir(exist_ok=True)
    asyncio.run(main())
