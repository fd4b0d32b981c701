"""The exported weights are those of the winner that every view names."""

import shutil
from pathlib import Path

import pytest
import torch
from support import finish, resume, small, summary

from tui_hpt.errors import InputError
from tui_hpt.outputs import exports


def exported_model(run):
    exports.export(run, "model", Path("model.pt"))
    return torch.load("model.pt")


def test_after_a_kill_the_winner_is_the_one_whose_weights_were_saved():
    run = finish(small("random", "train.metric=loss", "train.steps=8", "params.lr=uniform(1e-3, 2e-3)"))
    earlier, weights = summary(run)["best"], run.best_weights.read_bytes()
    assert summary(resume(run, "train.steps=24"))["best"]["step"] == 24
    # As if it had been killed before it saved anything more.
    run.journal.write_bytes(b"".join(run.journal.read_bytes().splitlines(keepends=True)[:-1]))
    run.best_weights.unlink()
    run.best_weights.write_bytes(weights)
    model = exported_model(run)
    assert summary(run)["best"] == earlier | {"test": None}
    assert (model["member"], model["step"]) == (earlier["member"], 8)
    assert summary(resume(run))["best"]["step"] == exported_model(run)["step"] == 24


def test_a_flipped_bit_is_never_exported():
    run = finish(small())
    content = bytearray(run.best_weights.read_bytes())
    content[content.index(b"data/0") + 200] ^= 1
    run.best_weights.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        exported_model(run)
    assert not list(Path().iterdir())


def test_another_runs_weights_are_never_exported():
    run, other = finish(small("train")), finish(small("train", "train.steps=3"))
    shutil.copy(other.best_weights, run.best_weights)
    with pytest.raises(InputError, match="other weights"):
        exported_model(run)


@pytest.mark.parametrize("name", ["best.pt", "log.txt", "checkpoints"])
def test_a_link_is_not_followed_out_of_a_received_folder(name):
    run = finish(small())
    (run.folder / name).touch()
    outside = Path(shutil.move(run.folder / name, "outside")).absolute()
    (run.folder / name).symlink_to(outside)
    for act in (exported_model, lambda run: resume(run, "train.steps=40")):
        with pytest.raises(InputError, match="symbolic link"):
            act(run)
