import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tui_hpt import usercode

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
        pytest.skip("HPT_TUI_TEST_DATA names no folder")
    return Path(folder)


@pytest.fixture
def own_code():
    shutil.copy(Path(__file__).parent / "fixtures" / "own.py", ".")
    yield
    usercode.forget()
