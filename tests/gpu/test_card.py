"""What `make gpu-check` checks, through whole runs. Without a card the CPU stands in, so that none of it can rot."""

import shutil

import pytest
import torch
from support import ROOT, assert_same, events, exported, finish, history, resume, summary

from tui_hpt.config.loading import build

pytestmark = pytest.mark.gpu
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
KINDS = {
    "the built-in MLP": ["params.hidden=[32, 32]"],
    "a plain MLP of yours": ["code.model=on_card.py:plain"],
    "stacked CNNs": ["code.model=on_card.py:cnn"],
    "a GRU that takes turns": ["code.model=on_card.py:Recurrent"],
    "a loss module of yours": ["params.hidden=[32]", "code.loss=on_card.py:weighted_loss"],
    "a trainer": ["code.trainer=on_card.py:Trainer", "code.mutable=['lr']", "data.source=", "params.batch_size="],
}
TRAINER = KINDS["a trainer"]
FOUR = "params.k=choices([0, 1, 2, 3])", "method.start=[{k = 0}, {k = 1}, {k = 2}, {k = 3}]"
PBT = "method.name=pbt", "method.exploit=truncation"
OPTIMIZERS = "params.optimizer=choices(['sgd', 'adagrad', 'rmsprop', 'adadelta', 'adam', 'adamw'])"
CHANGING = "params.dropout=choices([0, 0.1, 0.3])", "params.weight_decay=choices([0, 0.01])", "method.explore=resample"


@pytest.fixture(autouse=True)
def users_code():
    shutil.copy(ROOT / "tests" / "fixtures" / "on_card.py", ".")


def run_of(*assignments):
    table = {
        "device": DEVICE,
        "data": {"source": "digits"},
        "params": {"batch_size": 64, "lr": "loguniform(1e-4, 3e-3)"},
        "train": {"steps": 40, "eval_every": 10, "metric": "loss"},
        "method": {"name": "random", "population": 4},
        "compute": {"graphs": TRAINER[0] not in assignments},
    }
    return finish(build(table, "test", assignments))


def losses(run):
    return torch.tensor([float(row["valid_loss"]) for row in history(run)], dtype=torch.float64)


def notes(run):
    return "\n".join(summary(run)["notes"])


def failed(run):
    return [member for members in run.read().view.errors.values() for member in members]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_member_agrees_with_the_cpu(kind, record_property):
    settings = [*KINDS[kind], *([OPTIMIZERS, "method.population=24"] if kind == "the built-in MLP" else [])]
    ours, reference = run_of(*settings), run_of(*settings, "device=cpu")
    worst = (losses(ours) / losses(reference) - 1).abs().max()
    record_property(f"Against the CPU: {kind}", f"Losses within {worst:.0e} over 40 steps")
    assert not failed(ours) and ours.read().view.started.device.startswith(DEVICE)
    assert worst < 0.02  # cuDNN rounds convolutions and recurrent layers to TF32.
    assert summary(ours)["best"]["test"] == pytest.approx(summary(reference)["best"]["test"], rel=0.02, abs=0.02)
    assert not torch.cuda.is_initialized(), "the runner, and so an idle console, holds none of the card"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("PBT of MLPs, all optimizers", ["params.hidden=[32]", *PBT, *CHANGING, OPTIMIZERS, "method.population=12"]),
        ("PBT of CNNs with dropout", [*KINDS["stacked CNNs"], *PBT, "params.dropout=0.2", "method.population=6"]),
        ("halving, down to one CNN", [*KINDS["stacked CNNs"], "method.name=halving", "method.population=8"]),
        (
            "models that read back, draw on the host or count",
            ["code.model=on_card.py:Moody", "params.mood=choices(['reads back', 'draws on the host', 'counts'])"],
        ),
    ],
)
def test_graphs_change_no_result(name, settings, record_property):
    record_property(f"Graphs against eager steps: {name}", "The same, bit for bit")
    replayed = run_of(*settings)
    assert not failed(replayed) and "without graphs" not in notes(replayed)
    assert_same(replayed, run_of(*settings, "compute.graphs=false"))


@pytest.mark.parametrize("kind", ["the built-in MLP", "stacked CNNs", "a GRU that takes turns"])
def test_a_copy_goes_on_as_its_donor_does(kind, record_property):
    record_property(f"Copies: {kind}", "With its donor's values, a copy gets its donor's next score")
    run = run_of(*KINDS[kind], *PBT, "method.noise={lr = 0}")
    scores = {(int(row["member"]), int(row["step"])): float(row["valid_loss"]) for row in history(run)}
    copies = events(run, "replace")
    assert copies
    for copy in copies:
        member, donor, step = copy["member"], copy["donor"], copy["step"]
        assert scores[member, step] != pytest.approx(scores[donor, step], rel=1e-4)
        assert scores[member, step + 10] == pytest.approx(scores[donor, step + 10], rel=1e-4)


@pytest.mark.parametrize("kind", ["the built-in MLP", "stacked CNNs", "a trainer"])
def test_a_run_resumes_exactly_and_then_on_a_cpu(kind, record_property):
    record_property(f"A resume: {kind}, with dropout", "The same, bit for bit, and it then goes on on the CPU")
    settings = *KINDS[kind], *PBT, "params.dropout=0.2"
    run = resume(run_of(*settings, "train.steps=20"), "train.steps=40")
    assert_same(run, run_of(*settings))
    assert summary(resume(run, "device=cpu", "train.steps=50"))["step"] == 50


def test_an_operator_that_cannot_repeat_is_named(record_property):
    record_property("An operator with no deterministic kernel", "A note names it")
    assert ("adaptive_avg_pool2d_backward" in notes(run_of(*TRAINER, "data.pools=true"))) == (DEVICE == "cuda")


def test_trainers_that_run_out_of_memory_together_go_on_with_fewer(record_property):
    record_property("Out of memory: four trainers with room for two", "All finish, with the same scores")
    run = run_of(*TRAINER, *FOUR, "data.ballast=[700, 700, 700, 700]")
    assert not failed(run) and "Memory ran out" in notes(run) and summary(run)["best"]["test"]
    assert history(run) == history(run_of(*TRAINER, *FOUR))


def test_a_block_that_runs_out_of_memory_is_halved(record_property):
    record_property("Out of memory: 16 stacked models with room for six", "All finish, four at a time")
    run = run_of("code.model=on_card.py:Wasteful", "method.population=16", "compute.graphs=false")
    assert not failed(run) and len(history(run)) == 16 * 4
    assert "at most 4 members" in notes(run) and "round" in notes(run)


def test_a_member_that_is_too_large_fails_alone(record_property):
    record_property("Out of memory: one trainer that can never fit", "It alone fails")
    run = run_of(*TRAINER, *FOUR, "data.ballast=[1, 1, 3000, 1]")
    assert failed(run) == [2] and "Memory ran out" not in notes(run)


def test_a_device_side_assert_fails_one_member(record_property):
    record_property("A device-side assert", "That member fails, and the others' scores are the same")
    run, unharmed = run_of(*TRAINER, *FOUR, "data.unlucky=1"), run_of(*TRAINER, *FOUR)
    assert failed(run) == [1] and ("device-side assert" if DEVICE == "cuda" else "out of bounds") in notes(run)
    assert [row for row in history(run) if row["member"] != "1"] == [
        row for row in history(unharmed) if row["member"] != "1"
    ]


def test_workers_that_share_a_card_change_no_result(record_property):
    record_property("Three workers on one card, with PBT's copies between them", "The same as one, bit for bit")
    one, three = (run_of(*TRAINER, *PBT, "params.dropout=0.2", f"compute.workers={count}") for count in (1, 3))
    assert three.read().view.started.device.startswith(DEVICE)
    assert exported(one, "history") == exported(three, "history")
