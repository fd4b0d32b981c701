import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tui_hpt import codecopy, usercode
from tui_hpt.backend import links

# Tests run side by side, and OpenMP threads that wait for a busy core spin.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HPT_TUI_HOME", str(tmp_path / "home"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.fixture
def outside_data():
    if not (folder := os.environ.get("HPT_TUI_TEST_DATA")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("HPT_TUI_TEST_DATA names no folder")
    return Path(folder)


@pytest.fixture(autouse=True)
def warm_launcher(monkeypatch):
    """Runs in the tests' own process share one launcher, which saves importing torch for each."""
    monkeypatch.setattr(links.launcher_for(scripts=False), "close", lambda: None)


@pytest.fixture(autouse=True)
def fresh_imports(monkeypatch):
    """Tests of the engine load a user's code here, and not in a worker that ends with its run."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(usercode, "_modules", {})
    monkeypatch.setattr(usercode, "_words", {})
    monkeypatch.setattr(codecopy, "modules", set())
    yield
    for name, module in list(sys.modules.items()) if codecopy.modules else ():
        if getattr(module, "__dict__", {}).get("__file__") in codecopy.modules:
            del sys.modules[name]


@pytest.fixture
def own_code():
    shutil.copy(Path(__file__).parent / "fixtures" / "own.py", ".")


@pytest.fixture(autouse=True)
def no_card(request, monkeypatch):
    """On a GPU server too, only the tests marked `gpu` use a card."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def pytest_terminal_summary(terminalreporter):
    """The table of docs/gpus.md, from what the checks in `tests/gpu` have recorded."""
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    rows = [
        f"| {check} | {result if report.passed else 'FAILED'} |"
        for report in sorted(reports, key=lambda report: (report.location[1], report.nodeid))
        for check, result in report.user_properties
    ]
    if rows:
        import torch

        where = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU, which says nothing of a card"
        terminalreporter.write("\n".join(["", f"On {where}:", "", "| Check | Result |", "|---|---|", *rows, ""]))
