import os

import pynvml
from card_support import fake_cards, unsupported
from console_support import console

from tui_hpt.cards import gpus


async def test_the_panel_shows_cards_and_others_processes_whatever_query_fails(monkeypatch):
    fake_cards(monkeypatch)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", unsupported)
    async with console() as ui:
        await ui.press("4")
        await ui.see("30.0 GB of 80.0 GB")
        assert str(os.getppid()) in ui.text() and ui.text().count("idle") == 2


async def test_the_panel_is_quiet_without_a_driver(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", unsupported)
    assert gpus() == []
    async with console() as ui:
        await ui.press("4")
        await ui.pilot.pause(0.3)
        assert "Memory" in ui.text() and "GPU" not in ui.text()
