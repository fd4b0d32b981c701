"""Build a trained model again, on the CPU, and run it."""

import contextlib
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tui_hpt import codecopy, usercode
from tui_hpt.data.streams import Streams
from tui_hpt.engine import storage
from tui_hpt.engine.mlp import blueprint as mlp
from tui_hpt.engine.modules import blueprint
from tui_hpt.engine.training.task import output_columns
from tui_hpt.prediction.trained import Trained


def predictions(trained: Trained, batches: Iterable[NDArray[np.float32]]) -> dict[str, NDArray[Any]]:
    """New columns for batches of (row, input), by name.

    For classes, the first holds the likeliest one's place among them, and each class's probability follows.
    """
    outputs = _outputs(trained, map(torch.from_numpy, batches))
    how, classes = trained.preprocessing, trained.saved["classes"]
    targets = how["target"]
    try:
        outputs = output_columns(outputs, len(classes or targets), are_classes=bool(classes))
    except ValueError:  # Only the user's own loss knows what these mean.
        columns = outputs.reshape(len(outputs), -1).T.contiguous().numpy()
        return {f"output_{at}": column for at, column in enumerate(columns, 1)}
    if classes:
        logits = outputs[:, : len(classes)].T.contiguous()
        chosen = logits.max(0).indices.where(logits.isfinite().any(0) & ~logits.isnan().any(0), -1)
        chances = zip(classes, logits.softmax(0).numpy(), strict=True)
        return {f"predicted_{targets[0]}": chosen.numpy()} | {f"probability_{label}": one for label, one in chances}
    values = outputs.double().numpy() * how.get("target_std", 1.0) + how.get("target_mean", 0.0)
    return {f"predicted_{name}": values[:, at].copy() for at, name in enumerate(targets)}


def _outputs(trained: Trained, batches: Iterable[Tensor]) -> Tensor:
    saved = storage.load(trained.file)
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # The predictions may be going there.
        if trained.folder and trained.folder.is_dir():
            stack.enter_context(contextlib.chdir(trained.folder))
        stack.enter_context(Streams(torch.device("cpu"), 0))
        stack.enter_context(usercode.blamed())
        module = (
            _own_module(trained, saved) if trained.build else mlp.plain_module(saved["widths"], saved["activation"])
        )
        module.load_state_dict(saved["state_dict"], assign=not trained.build)
        module.eval()
        with torch.no_grad():
            # The user's `forward` may take a view of its input.
            return torch.cat([module(rows.contiguous() if trained.build else rows).float() for rows in batches])


def _own_module(trained: Trained, saved: dict[str, Any]) -> nn.Module:
    if trained.code:
        codecopy.install(trained.code)
    build = usercode.load(str(trained.build), "code.model")
    return blueprint.built_by(build, trained.params, saved["context"]).cpu()
