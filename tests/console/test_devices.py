"""NVML's own Python binding, with its calls into the driver replaced."""

import os
from types import SimpleNamespace

import pynvml
import pytest
import torch
from console_support import console

from tui_hpt import machine
from tui_hpt.engine import devices

GB = 10**9


def unsupported(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


@pytest.fixture
def cards(monkeypatch):
    """Each card's load, used gigabytes and process ids."""
    cards = [(90, 30, [os.getppid()]), (0, 0, []), (0, 20, []), (0, 0, [])]
    calls = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "DeviceGetCount": lambda: len(cards),
        "DeviceGetHandleByIndex": lambda index: index,
        "DeviceGetUUID": lambda card: f"GPU-{card}",
        "DeviceGetName": lambda card: "NVIDIA H100",
        "DeviceGetUtilizationRates": lambda card: pynvml.c_nvmlUtilization_t(gpu=cards[card][0]),
        "DeviceGetMemoryInfo": lambda card: pynvml.c_nvmlMemory_t(total=80 * GB, used=cards[card][1] * GB),
        "DeviceGetComputeRunningProcesses": lambda card: [
            pynvml.c_nvmlProcessInfo_t(pid=pid, usedGpuMemory=29 * GB) for pid in cards[card][2]
        ],
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", call)
    return cards


@pytest.mark.parametrize(
    ("visible", "taken", "why"),
    [
        ([0, 1, 2, 3], 1, "GPU 1, which is idle"),
        ([2, 0, 3], 2, "GPU 3, which is idle"),
        ([0, 2], 1, "GPU 2, which has the most free memory"),
        (["a slice that NVML does not list"], 0, "NVML knows nothing"),
    ],
)
def test_auto_takes_an_idle_card_among_the_visible_ones(cards, monkeypatch, visible, taken, why):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(visible))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=visible[index]))
    name, [note] = devices.resolve("auto")
    assert name == f"cuda:{taken}" and why in note


async def test_the_panel_shows_cards_and_others_processes_whatever_query_fails(cards, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", unsupported)
    async with console() as ui:
        await ui.press("4")
        await ui.see("30.0 GB of 80.0 GB")
        assert str(os.getppid()) in ui.text() and ui.text().count("idle") == 2


async def test_the_panel_is_quiet_without_a_driver(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", unsupported)
    assert machine.gpus() == []
    async with console() as ui:
        await ui.press("4")
        await ui.pilot.pause(0.3)
        assert "Memory" in ui.text() and "GPU" not in ui.text()
