"""What replay and precision rest on, checked on a CPU. `tests/gpu` has the checks for a card."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import ROOT, assert_same, events, finish, history, small, summary
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tui_hpt.backend import links
from tui_hpt.engine.training import graphs
from tui_hpt.engine.training.optimizers import RULES


def pbt(optimizer, *more):
    """Copies change the rate, the dropout and the decay, and the last two come and go."""
    searched = "params.dropout=choices([0, 0.1, 0.3])", "params.weight_decay=choices([0, 0.01])"
    method = "method.exploit=truncation", "method.explore=resample", "method.population=2"
    rates = "params.lr=loguniform(1e-3, 0.03)", "params.schedule=cosine", "train.steps=80"
    return small("pbt", f"params.optimizer={optimizer}", *searched, *method, *rates, *more)


def losses(run):
    return [float(row["valid_loss"]) for row in history(run)]


class Tape(TorchDispatchMode):
    """Like a graph, it replays operators on the very memory and numbers that they first had, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.calls.append((operator, arguments, options or {}, operator(*arguments, **options or {})))
        return self.calls[-1][-1]

    def replay(self):
        for operator, arguments, options, outputs in self.calls:
            with torch.no_grad():
                results = operator(*arguments, **options)
            for old, new in zip(tree_leaves(outputs), tree_leaves(results), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


@pytest.fixture
def tapes(monkeypatch):
    """They stand in for graphs."""
    tapes = []

    def capture(step):
        with Tape() as tape:
            step()
        tapes.append(tape)
        return tape

    monkeypatch.setattr(graphs, "supported", lambda device: True)
    monkeypatch.setattr(graphs, "capture", capture)
    for name, rule in RULES.items():
        monkeypatch.setitem(RULES, name, replace(rule, fused=None))  # As on a GPU.
    return tapes


@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "adadelta"])
def test_a_step_can_be_replayed_without_its_python(optimizer, tapes):
    replayed = finish(pbt(optimizer, "device=cpu", "compute.graphs=true"))
    assert 1 < len(tapes) < len(events(replayed, "replace"))
    assert_same(replayed, finish(pbt(optimizer, "device=cpu")))


@pytest.mark.parametrize(
    ("model", "mood", "members", "replays"),
    [("cnn", "", 1, True), ("cnn", "", 5, True), ("Moody", "counts", 5, False)],
)
def test_so_can_that_of_a_users_model_unless_it_keeps_something(model, mood, members, replays, tapes, monkeypatch):
    monkeypatch.setattr(links, "needs_processes", lambda preset: False)  # So that it trains where the tapes are.
    monkeypatch.setattr(graphs, "needs_the_host", lambda call: False)
    shutil.copy(ROOT / "tests" / "fixtures" / "on_card.py", ".")
    own = f"code.model=on_card.py:{model}", "data.source=digits", "params.hidden=", f"method.population={members}"
    own += (f"params.mood={mood}", "params.dropout=") if mood else ()
    replayed = finish(small("random", *own, "compute.graphs=true"))
    assert bool(tapes) == replays
    assert history(replayed) == history(finish(small("random", *own)))


@pytest.mark.parametrize("members", [1, 5])
def test_bfloat16_rounds_a_users_model_a_little(members):
    Path("net.py").write_text("import torch\ndef build(params):\n    return torch.nn.Linear(13, 3)")
    own = "code.model=net.py:build", "params.hidden=", "params.dropout=", f"method.population={members}"
    exact, rounded = (
        losses(finish(small("random", *own, f"compute.precision={name}"))) for name in ("float32", "bfloat16")
    )
    assert rounded != pytest.approx(exact, rel=1e-5) and rounded == pytest.approx(exact, rel=0.1, abs=0.02)


def test_where_a_step_cannot_be_captured_the_run_goes_on_without_graphs():
    source = """
import torch
from tui_hpt.engine.training import graphs
def capture(step):
    raise RuntimeError(graphs.NO_GRAPH + ": CUDA error: operation not permitted when stream is capturing")
graphs.capture, graphs.needs_the_host = capture, lambda call: False
graphs.supported = lambda device: True
def loaded():
    return (torch.rand(40, 13, generator=torch.manual_seed(0)), torch.arange(40) % 3)
def build(params):
    return torch.nn.Sequential(torch.nn.Linear(13, 3), torch.nn.LayerNorm(3))
"""
    Path("net.py").write_text(source)
    own = "data.source=net.py:loaded", "code.model=net.py:build", "params.hidden=", "params.dropout="
    run = finish(small("random", *own, "compute.graphs=true"))
    assert "goes on without graphs" in str(summary(run)["notes"]) and not run.read().view.errors
    assert history(run) == history(finish(small("random", *own)))
