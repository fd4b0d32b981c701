"""NVML's own Python binding, with its calls into the driver replaced."""

import os

import pynvml

GB = 10**9


def unsupported(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


def fake_cards(monkeypatch):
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
