"""How many members are on the device and in the host's memory. `tests/gpu` has what follows running out."""

import contextlib
import math
from pathlib import Path

import pytest
import torch
from support import finish, history, resume, small, summary

from tui_hpt.config import loading
from tui_hpt.data import sources
from tui_hpt.engine import devices, storage
from tui_hpt.engine import messages as m
from tui_hpt.engine.block import BLOCK_BYTES
from tui_hpt.engine.worker import bundles
from tui_hpt.engine.worker.state_store import StateStore
from tui_hpt.engine.worker.worker import Worker
from tui_hpt.work import Work

COUNTED = """
import weakref
from pathlib import Path
import torch
from torch import nn

alive = weakref.WeakSet()

def count(one):
    one.cycle = [one]
    alive.add(one)
    with Path("alive").open("a") as file:
        print(len(alive), file=file)

class Net(nn.Sequential):
    def __init__(self, params):
        super().__init__(nn.Linear(13, 1100), nn.Linear(1100, 1000), nn.Linear(1000, 3))
        count(self)

class Trainer:
    def __init__(self, params, context):
        self.weights = torch.zeros(3_000_000)
        count(self)
    def train(self, steps, params):
        self.weights[0] += params["lr"]
    def evaluate(self):
        return {"loss": self.weights[0]}
    test = evaluate
    def state_dict(self):
        return {"weights": self.weights}
    def load_state_dict(self, state):
        self.weights = state["weights"]

def wide(params):
    return nn.Sequential(nn.Unflatten(1, (13, 1)), nn.Linear(1, 4096), nn.LayerNorm(4096), nn.Linear(4096, 1),
                         nn.Flatten(), nn.Linear(13, 3))
"""
TRAINER = {"code": {"trainer": "counted.py:Trainer"}, "params": {"lr": "uniform(0, 1)"}}
MODEL = {"code": {"model": "counted.py:Net"}, "data": {"source": "wine"}, "params": {"lr": "uniform(0, 1e-3)"}}


def preset_of(table, *assignments):
    Path("counted.py").write_text(COUNTED)
    rest = {"train": {"steps": 2, "eval_every": 1, "metric": "loss"}, "method": {"name": "random", "population": 4}}
    return loading.build(table | rest, "test", assignments, Path.cwd())


@contextlib.contextmanager
def worker_of(preset):
    start = m.Start(preset.stored(), ".", m.Seat(device="cpu"))
    try:
        with contextlib.closing(Worker(start, preset, lambda: sources.load(preset), math.inf)) as worker:
            yield worker
    finally:
        torch.set_flush_denormal(False)  # This thread is the tests' own, and Hypothesis draws such numbers.


def work_of(preset, count):
    return [Work(member, preset.space.constants | {"lr": 0.01}, member, 0, None, 0, 1) for member in range(count)]


@pytest.mark.parametrize("table", [TRAINER, MODEL])
def test_no_more_members_than_resident_are_ever_alive_though_they_hold_cycles(table):
    assert summary(finish(preset_of(table, "compute.resident=2")))["best"]["test"]
    assert max(map(int, Path("alive").read_text().split())) == 2


def test_a_trainer_that_takes_most_of_the_device_is_measured_and_trains_alone(monkeypatch):
    monkeypatch.setattr(devices.machine, "memory", lambda: 14_000_000)
    with worker_of(preset := preset_of(TRAINER)) as worker:
        for batch, work in enumerate(work_of(preset, 3)):
            trained = worker.handle(m.Train(batch, [work], 2, {}, set())).value
            assert len(trained.scores) == trained.most_at_once == 1
        assert worker.handle(m.Plan(work_of(preset, 3), 2, in_turn=False)).value.blocks == [[0]]


def test_a_block_of_models_is_sized_by_its_activations(monkeypatch):
    monkeypatch.setattr("tui_hpt.engine.mlp.blueprint.CPU_BLOCK_BYTES", 10**12)  # As on a GPU.
    with worker_of(preset := preset_of(MODEL, "code.model=counted.py:wide", "params.batch_size=100")) as worker:
        block = worker.handle(m.Plan(work_of(preset, 200), 2, in_turn=True)).value.blocks[0]
    kept_for_backward = 2 * 100 * 13 * 4096 * 4  # The inputs of the norm and of the layer after it.
    assert BLOCK_BYTES / 3 < len(block) * kept_for_backward < BLOCK_BYTES / 2


def test_less_free_memory_changes_no_result_or_says_that_it_does(monkeypatch):
    settings = "params.hidden=[64, 64]", "method.population=12"
    whole = finish(small("random", *settings))
    halves = [finish(small("random", *settings, "train.steps=12")) for _ in range(2)]
    monkeypatch.setattr(devices, "available", lambda device: 10_000_000)
    assert history(resume(halves[0], "train.steps=24")) == history(whole)
    assert m.SMALLER_BLOCKS not in summary(halves[0])["notes"]
    monkeypatch.setattr(devices, "available", lambda device: 1_000_000)
    assert summary(resume(halves[1], "train.steps=24"))["notes"].count(m.SMALLER_BLOCKS) == 1


def test_a_checkpoint_holds_only_one_file_of_states_at_a_time(monkeypatch):
    monkeypatch.setattr(bundles, "SHARED_FILE", 10_000)
    names = (f"{number}.pt" for number in range(100))
    bundler, saved = bundles.Bundler(Path.cwd(), names.__next__), []
    for member in range(7):
        saved.append(bundler.add((member, 0), {"stack": torch.full((1000,), float(member))}))
        assert len(list(Path.cwd().glob("*.pt"))) == (member + 1) // 3
    bundler.write()
    assert [storage.load(Path(one.file))[one.keys[0]]["stack"][0] for one in saved] == list(range(7))


def test_states_that_wait_go_to_disk_once_they_would_crowd_the_host(monkeypatch):
    monkeypatch.setattr(devices.machine, "memory", lambda: 100_000)
    shelf, state = StateStore(Path("swap")), {"stack": torch.zeros(1000)}
    for member in range(3):
        shelf.put((member, 0), state, on_disk=False)
    shelf.keep_only([(1, 0), (2, 0)])
    shelf.put((3, 0), state, on_disk=False)
    assert [isinstance(one, Path) for one in shelf.states.values()] == [False, True, False]
