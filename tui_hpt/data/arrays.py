"""The user's own arrays: an NPZ file, or a function that returns tensors or Datasets."""

import zipfile
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, Subset, TensorDataset

from tui_hpt import usercode
from tui_hpt.config.data import Data
from tui_hpt.config.secrets import from_environment
from tui_hpt.data import lazy
from tui_hpt.data.splits import NAMES, Split, Splits, are_classes, random_rows
from tui_hpt.data.streams import Streams
from tui_hpt.errors import InputError

_ALIASES = {"val": "valid", "validation": "valid", "dev": "valid"}
_LOOKED_AT = 2000
"""A Dataset that has no `targets` is read at up to this many rows, to learn what its targets are."""


def _array_names(split: str) -> list[tuple[str, str]]:
    """What an NPZ file may call the inputs and the targets of a split."""
    names = [(f"x_{split}", f"y_{split}"), (f"{split}_x", f"{split}_y")]
    if split == "train":
        names.append(("x", "y"))
    return names


def from_npz(data: Data) -> Splits:
    try:
        with np.load(str(data.source), allow_pickle=False) as file:
            arrays = {name.lower(): file[name] for name in file.files}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"data.source: {data.source} is not an NPZ file of plain arrays: {error}") from None
    found = {
        _ALIASES.get(name, name): (arrays[x], arrays[y])
        for name in (*NAMES, *_ALIASES)
        for x, y in _array_names(name)
        if x in arrays and y in arrays
    }
    if "train" not in found:
        raise InputError(
            f"data.source: {data.source} should hold x and y, or x_train and y_train. It has {', '.join(arrays)}"
        )
    return _splits(found, data)


def from_function(data: Data) -> Splits:
    function = usercode.load(str(data.source), "data.source")
    with Streams(torch.device("cpu"), data.seed), usercode.blamed():
        made = function(**from_environment(data.options))
    if isinstance(made, dict):
        found = {_ALIASES.get(str(name), str(name)): part for name, part in made.items() if part is not None}
    elif isinstance(made, tuple | list) and not _is_pair(made) and len(made) <= len(NAMES):
        found = dict(zip(NAMES, made, strict=False))
    else:
        found = {"train": made}
    if "train" not in found or found.keys() - {*NAMES}:
        raise InputError(
            f"data.source: the function should return train, and perhaps valid and test, not {list(found)}"
        )
    return _splits(found, data)


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and all(hasattr(part, "shape") for part in value)


def _array(value: Any) -> NDArray[Any]:
    return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)


def _split(name: str, given: Any) -> Split:
    given = given.tensors if type(given) is TensorDataset else given
    if _is_pair(given):
        x, y = map(_array, given)
        if not x.ndim or not y.ndim or len(x) != len(y) or not len(y) or x.dtype.kind not in "biuf":
            raise InputError(
                f"data.source: {name} has inputs {x.dtype}{list(x.shape)} and targets {list(y.shape)}. They should "
                "be numbers, with a row each"
            )
        if not np.isfinite(x).all() or (y.dtype.kind == "f" and not np.isfinite(y).all()):
            raise InputError(f"data.source: {name} holds NaN or infinity. Fill those in, or use a table, where we do")
        return Split(x.reshape(len(x), -1) if x.ndim == 1 else x, y)
    if isinstance(given, IterableDataset) or not (
        hasattr(given, "__getitem__") and hasattr(given, "__len__") and len(given)
    ):
        raise InputError(
            f"data.source: {name} should be a pair of tensors, or a Dataset with a length, not {type(given).__name__}"
        )
    listed = getattr(given, "targets", None)
    known = listed is not None and len(listed) == len(given) and getattr(given, "target_transform", None) is None
    first_x, first_y = lazy.read(given, [0], (0,))
    rows = np.unique(np.linspace(0, len(given) - 1, _LOOKED_AT).astype(int)).tolist()
    targets = (
        _array(listed)
        if known
        else np.concatenate([lazy.read(given, rows[at : at + 50], (0,))[1] for at in range(0, len(rows), 50)])
    )
    return Split(first_x.numpy(), targets.astype(first_y.numpy().dtype), dataset=given)


def _part(whole: Split, rows: NDArray[np.intp]) -> Split:
    if whole.dataset is None:
        return Split(whole.x[rows], whole.y[rows], rows=rows)
    targets = whole.y[rows] if len(whole.y) == len(whole) else whole.y
    return Split(whole.x, targets, rows=rows, dataset=Subset(whole.dataset, rows.tolist()))


def _splits(found: dict[str, Any], data: Data) -> Splits:
    parts = {name: _split(name, given) for name, given in found.items()}
    if len({(part.x.shape[1:], part.y.shape[1:], part.dataset is None) for part in parts.values()}) > 1:
        raise InputError("data.source: the splits should agree in shape, and be all tensors or all Datasets")
    whole, classes = parts["train"], None
    every = np.concatenate([part.y for part in parts.values()])
    single = every.size == len(every)
    if data.task == "classification" and not single:
        raise InputError(f"data.task: classes are one value for each row, and these targets are {list(every.shape)}")
    if whole.dataset is not None and single and data.task != "regression" and every.dtype.kind != "f":
        classes = list(getattr(whole.dataset, "classes", range(int(every.max()) + 1)))
    elif (
        whole.dataset is None
        and single
        and (are_classes(every) if data.task is None else data.task == "classification")
    ):
        labels = np.unique(every)
        classes = (
            labels.astype(int).tolist() if labels.dtype.kind == "f" and not (labels % 1).any() else labels.tolist()
        )
        for part in parts.values():
            part.y = np.searchsorted(labels, part.y.ravel())
    elif every.dtype.kind not in "biuf":
        raise InputError("data.source: targets that are not classes should be numbers")
    if single:
        for part in parts.values():
            part.y = part.y.reshape(-1) if classes else part.y.reshape(-1, 1)

    shares = data.shares_beside(parts.keys())
    if any(shares):
        strata = whole.y if classes and len(whole.y) == len(whole) else None
        cut = zip(NAMES, random_rows(len(whole), shares, data.seed, strata), strict=True)
        parts |= {name: _part(whole, rows) for name, rows in cut if len(rows)}
    return Splits(parts["train"], parts["valid"], parts.get("test"), classes)
