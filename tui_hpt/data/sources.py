"""From a preset's `[data]` table to splits."""

from collections.abc import Callable

import numpy as np

from tui_hpt.config.preset import Preset
from tui_hpt.config.sections import IDX_SETS, Data
from tui_hpt.data import idx, small
from tui_hpt.data.splits import Split, Splits, cuts, fingerprint, normalize, random_rows, scale_targets
from tui_hpt.errors import InputError


def load(preset: Preset, report: Callable[[str], None] = lambda doing: None) -> Splits:
    """`report` hears what is going on while that takes long."""
    data = preset.data
    splits = _idx(data, report) if data.source in IDX_SETS else _small(data)
    splits.notes.insert(0, splits.describe(str(data.source)))
    if getattr(preset.method, "score_on", None) == "test":
        _score_on_test(splits)
    images = splits.train.x.ndim > 2
    normalize(splits, data.normalize or ("total" if images else "feature"), 16 if data.source == "digits" else 255)
    if not splits.classes:
        scale_targets(splits)
    return splits


def _small(data: Data) -> Splits:
    x, y, classes = small.read(str(data.source))
    rows = random_rows(len(y), data.shares, data.seed, y if classes else None)
    train, valid, test = (Split(x[part], y[part]) for part in rows)
    return Splits(train, valid, test or None, classes, fingerprint(x, y))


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
        source if source in idx.MD5 else fingerprint(*arrays),
    )


def _score_on_test(splits: Splits) -> None:
    if not splits.test:
        raise InputError('method.score_on: is "test", but the data has no test split')
    train, valid = splits.train, splits.valid
    splits.train = Split(np.concatenate([train.x, valid.x]), np.concatenate([train.y, valid.y]))
    splits.valid, splits.test = splits.test, None
    splits.notes.append(
        f"Every score is from the test split, and training uses all {len(splits.train):,} other rows. "
        "Choosing by these scores overstates them"
    )
