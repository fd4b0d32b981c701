"""From a preset's `[data]` table to splits."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import numpy as np

from tui_hpt.config.base import Refusal
from tui_hpt.config.data import Data
from tui_hpt.config.preset import Preset
from tui_hpt.data import idx, small
from tui_hpt.data.splits import Entries, Split, Splits, cuts, fingerprint, normalize, random_rows, scale_targets
from tui_hpt.errors import InputError


def load(preset: Preset, report: Callable[[str], None] = lambda doing: None) -> Splits:
    """`report` hears what is going on while that takes long."""
    data = preset.data
    try:
        splits = _read(data, report)
    except Refusal as refusal:
        raise InputError(f"{refusal.key}: {refusal}") from None
    splits.notes.insert(0, splits.describe(PurePath(str(data.source)).name))
    if preset.method.trains_on_valid:
        _score_on_test(splits)
    if splits.lazy:
        if data.normalize not in (None, "none"):
            raise InputError("data.normalize: a Dataset stays lazy, so normalise in its own transform")
        return splits
    images = splits.train.x.ndim > 2 or data.source == "digits"
    how = data.normalize or ("none" if data.form == "function" else "total" if images else "feature")
    # A table's numbers are scaled as they are encoded. A user's model may want its token ids as they are.
    is_encoded = data.form == "table" and how in ("feature", "none")
    if not is_encoded and not (how == "none" and preset.code.model and splits.train.x.dtype.kind == "i"):
        normalize(splits, how, 16 if data.source == "digits" else 255)
    if not splits.classes:
        scale_targets(splits, keep=bool(preset.code.loss))
    return splits


def _read(data: Data, report: Callable[[str], None]) -> Splits:
    if data.form == "table":
        from tui_hpt.data import tabular

        return tabular.load(data, report)
    if data.form in ("npz", "function"):
        from tui_hpt.data import arrays

        splits = arrays.from_npz(data) if data.form == "npz" else arrays.from_function(data)
        if data.form == "function" and not splits.lazy:  # It may read files that the preset does not name.
            splits.fingerprint = fingerprint(*(part for split in splits.each() for part in (split.x, split.y)))
        return splits
    return _idx(data, report) if data.form == "idx" else _small(data)


def _small(data: Data) -> Splits:
    x, y, classes = small.read(str(data.source))
    rows = random_rows(len(y), data.shares_beside(), data.seed, y if classes else None)
    train, valid, test = (Split(x[part], y[part], rows=part) for part in rows)
    return Splits(train, valid, test or None, classes, fingerprint=fingerprint(x, y))


def _idx(data: Data, report: Callable[[str], None]) -> Splits:
    source = str(data.source)
    arrays = idx.read(source, data.path, report)
    images, labels, test_images, test_labels = arrays
    classes, numbers = np.unique(np.concatenate([labels, test_labels]), return_inverse=True)
    end, _ = cuts(len(labels), (data.valid or 1 / 6, 0))
    return Splits(
        Split(images[:end, None], numbers[:end]),
        Split(images[end:, None], numbers[end : len(labels)]),
        Split(test_images[:, None], numbers[len(labels) :]),
        classes.tolist(),
        fingerprint=source if source in idx.MD5 else fingerprint(*arrays),
    )


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, Entries):
        return Entries(
            np.vstack([first.values, second.values]), np.vstack([first.columns, second.columns]), first.width
        )
    return np.concatenate([first, second])


def _score_on_test(splits: Splits) -> None:
    if not splits.test or splits.lazy:
        raise InputError('method.score_on: "test" needs data in memory that has a test split')
    both = splits.train, splits.valid
    weights = None if splits.train.weight is None else np.concatenate([np.asarray(part.weight) for part in both])
    splits.train = Split(_joined(*(part.x for part in both)), np.concatenate([part.y for part in both]), weights)
    splits.valid, splits.test = splits.test, None
    splits.notes.append(
        f"Every score is from the test split, and training uses all {len(splits.train):,} other rows. "
        "Choosing by these scores overstates them"
    )
