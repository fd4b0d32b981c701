"""Rows in memory, split three ways and normalised from the training split alone."""

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tui_hpt.errors import InputError
from tui_hpt.text import counted

Rows = NDArray[np.intp]
NAMES = ("train", "valid", "test")
_FEW_CLASSES = 20


@dataclass
class Entries:
    """A (row, input) matrix that is zero but for one entry from each column of a table."""

    values: NDArray[np.float32]
    columns: NDArray[np.int32]
    """Both are (row, entry)."""
    width: int
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), self.width


@dataclass
class Split:
    x: Any
    """A (row, …) array or, for a wide table of categories, its `Entries`."""
    y: NDArray[Any]
    """(row,) class numbers, or (row, output) values."""
    weight: NDArray[Any] | None = None
    rows: Rows | None = None
    """Where its rows stand in the source."""
    dataset: Any = None
    """A lazy Dataset. Then `x` is one sample, and `y` may be a sample of the targets."""

    def __len__(self) -> int:
        return len(self.y if self.dataset is None else self.dataset)


@dataclass
class Splits:
    train: Split
    valid: Split
    test: Split | None
    classes: list[Any] | None
    """The label of each class number; None for regression."""
    notes: list[str] = field(default_factory=list)
    preprocessing: dict[str, Any] = field(default_factory=dict)
    """Plain data that says how raw rows become inputs, and outputs become targets."""
    fingerprint: str | None = None
    """Changes when the data does, where no file that the preset names would show that."""

    @property
    def lazy(self) -> bool:
        return self.train.dataset is not None

    @property
    def inputs(self) -> int:
        return int(np.prod(self.train.x.shape[1:]))

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.classes else int(np.prod(self.train.y.shape[1:]))

    @property
    def target_std(self) -> list[float]:
        return self.preprocessing.get("target_std", [1.0])

    def each(self) -> list[Split]:
        return [split for split in (self.train, self.valid, self.test) if split is not None]

    def describe(self, source: str) -> str:
        test = f"{len(self.test):,} test" if self.test else "no test"
        task = f"{len(self.classes):,} classes" if self.classes else "regression"
        return (
            f"{source}: {len(self.train):,} training, {len(self.valid):,} validation and {test} rows; "
            f"{counted(self.inputs, 'input')}; {task}"
        )


def fingerprint(*arrays: NDArray[Any]) -> str:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, zlib.crc32(repr(array.shape).encode(), checksum))
    return f"{checksum:08x}"


def are_classes(targets: NDArray[Any]) -> bool:
    """Labels are classes. So are a few whole numbers that repeat, and whole numbers that count up from 0."""
    if targets.dtype.kind not in "iuf":
        return True
    values = np.unique(targets)
    counting = targets.dtype.kind != "f" and values[0] == 0 and values[-1] == len(values) - 1
    return not (values % 1).any() and (len(values) <= _FEW_CLASSES or counting) and 3 * len(values) <= len(targets)


def random_rows(
    count: int, shares: tuple[float, float], seed: int, strata: NDArray[Any] | None = None
) -> tuple[Rows, Rows, Rows]:
    """Training, validation and test rows. Each stratum is shared out in proportion, to within a row or so."""
    rng = np.random.default_rng([seed, count])
    order = rng.permutation(count)
    if strata is not None:
        # Spread each stratum evenly over [0, 1), starting at 0 so that the rarest are trained on.
        _, which, sizes = np.unique(strata[order], return_inverse=True, return_counts=True)
        place = np.empty(count)
        place[np.argsort(which, kind="stable")] = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        order = order[np.argsort(place / sizes[which], kind="stable")]
    first, second = cuts(count, shares)
    train, valid, test = (np.sort(part) for part in np.split(order, [first, second]))
    return train, valid, test


def cuts(count: int, shares: tuple[float, float]) -> tuple[int, int]:
    """Where the training rows and the validation rows end."""
    valid, test = (max(1, round(count * share)) if share else 0 for share in shares)
    if count - valid - test < 1:
        raise InputError(f"data: {counted(count, 'row')} cannot be split for training, validation and test")
    return count - valid - test, count - test


def normalize(splits: Splits, how: str, unit: float) -> None:
    """Make every `x` float32 and normalise it. `unit` is the largest value of a pixel."""
    mean, std = np.zeros(1), np.array([unit if how == "unit" else 1.0])
    if how in ("total", "feature"):
        mean, std = moments(splits.train.x, each_feature=how == "feature")
    shift, scale = mean.astype(np.float32), std.astype(np.float32)
    for split in splits.each():
        split.x = np.subtract(split.x, shift, dtype=np.float32)
        split.x /= scale
    splits.preprocessing |= {"mean": shift.tolist(), "std": scale.tolist()}


def scale_targets(splits: Splits, *, keep: bool = False) -> None:
    """`keep` leaves their values as they are, for a loss of the user's own."""
    if keep or splits.train.y.ndim > 2:
        for split in splits.each():
            split.y = split.y.astype(
                np.int64 if keep and split.y.dtype.kind in "iu" and split.y[0].size > 1 else np.float32
            )
        return
    mean, std = moments(splits.train.y, each_feature=True)
    for split in splits.each():
        split.y = ((split.y - mean) / std).astype(np.float32)
    splits.preprocessing |= {"target_mean": mean.tolist(), "target_std": std.tolist()}


def moments(x: NDArray[Any], *, each_feature: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Mean and deviation in float64, without a float64 copy of the data. A constant gets a deviation of 1."""
    rows = max(1, 2**17 * len(x) // max(1, x.size))
    origin = x[0].astype(np.float64) if each_feature else np.float64(x.flat[0])
    total, squares = np.zeros(np.shape(origin)), np.zeros(np.shape(origin))
    for start in range(0, len(x), rows):
        chunk = x[start : start + rows].astype(np.float64)
        chunk -= origin
        chunk = chunk if each_feature else chunk.ravel()
        total += chunk.sum(axis=0)
        squares += np.einsum("i...,i...->...", chunk, chunk)
    count = len(x) if each_feature else x.size
    std = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    return np.atleast_1d(origin + total / count), np.atleast_1d(np.where(std > 0, std, 1.0))
