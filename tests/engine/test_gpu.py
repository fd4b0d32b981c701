"""Tests marked `gpu` need a CUDA card. The others check on a CPU what replay and precision rest on."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from support import assert_same, events, finish, history, resume, small, summary
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from tui_hpt.config.hyperparameters import OPTIMIZERS
from tui_hpt.engine import graphs
from tui_hpt.engine.optimizers import RULES

needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
REPLAY = "compute.graphs=true"


def pbt(optimizer, *more):
    """Copies change the rate, the dropout and the decay, and the last two come and go."""
    searched = "params.dropout=choices([0, 0.1, 0.3])", "params.weight_decay=choices([0, 0.01])"
    method = "method.exploit=truncation", "method.explore=resample", "method.population=2"
    rates = "params.lr=loguniform(1e-3, 0.03)", "params.schedule=cosine", "train.steps=80"
    return small("pbt", f"params.optimizer={optimizer}", *searched, *method, *rates, *more)


def losses(run):
    return [float(row["valid_loss"]) for row in history(run)]


class Tape(TorchDispatchMode):
    """Like a graph, it replays operators with the very tensors and numbers that they first had, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.calls.append((operator, arguments, options or {}, operator(*arguments, **options or {})))
        return self.calls[-1][-1]

    def replay(self):
        fresh = {}
        for operator, arguments, options, outputs in self.calls:
            arguments, options = tree_map(lambda one: fresh.get(id(one), one), (arguments, options))
            pairs = zip(tree_leaves(outputs), tree_leaves(operator(*arguments, **options)), strict=True)
            fresh.update((id(old), new) for old, new in pairs if isinstance(old, torch.Tensor))


@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "adadelta"])
def test_a_step_can_be_replayed_without_its_python(optimizer, monkeypatch):
    tapes = []

    def capture(step):
        with Tape() as tape:
            step()
        tapes.append(tape)
        return tape.replay

    monkeypatch.setattr(graphs, "supported", lambda device: True)
    monkeypatch.setattr(graphs, "capture", capture)
    monkeypatch.setitem(RULES, optimizer, replace(RULES[optimizer], fused=None))  # As on a GPU.
    replayed = finish(pbt(optimizer, "device=cpu", REPLAY))
    assert 1 < len(tapes) < len(events(replayed, "replace"))
    assert_same(replayed, finish(pbt(optimizer, "device=cpu")))


@pytest.mark.parametrize("members", [1, 5])
def test_bfloat16_rounds_a_users_model_a_little(members):
    Path("net.py").write_text("import torch\ndef build(params):\n    return torch.nn.Linear(13, 3)")
    own = "code.model=net.py:build", "params.hidden=", "params.dropout=", f"method.population={members}"
    exact, rounded = (
        losses(finish(small("random", *own, f"compute.precision={name}"))) for name in ("float32", "bfloat16")
    )
    assert rounded != pytest.approx(exact, rel=1e-5) and rounded == pytest.approx(exact, rel=0.1, abs=0.02)


@needs_card
@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_replay_eager_and_the_cpu_agree(optimizer):
    replayed, eager, cpu = (
        finish(pbt(optimizer, *more)) for more in (["device=cuda", REPLAY], ["device=cuda"], ["device=cpu"])
    )
    assert losses(replayed) == pytest.approx(losses(eager), rel=1e-5)
    assert losses(replayed)[:8] == pytest.approx(losses(cpu)[:8], rel=1e-3)


@needs_card
@pytest.mark.gpu
def test_a_replayed_run_resumes_exactly_and_then_on_a_cpu():
    settings = "device=cuda", REPLAY, "params.schedule=constant"
    run = resume(finish(pbt("adam", *settings, "train.steps=40")), "train.steps=80")
    assert_same(run, finish(pbt("adam", *settings)))
    assert summary(resume(run, "device=cpu", "train.steps=100"))["step"] == 100
