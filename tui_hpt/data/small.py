"""The small data sets that scikit-learn ships."""

import contextlib
import io
import zipfile
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from tui_hpt.files import write_atomically


def read(name: str) -> tuple[NDArray[Any], NDArray[Any], list[Any] | None]:
    """Inputs, targets and the names of the classes.

    They are cached, since importing scikit-learn takes longer than most runs on them do.
    """
    cache = platformdirs.user_cache_path("hpt-tui") / f"{name}.npz"
    try:
        with np.load(cache) as file:
            arrays = dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        arrays = _load(name)
        np.savez(content := io.BytesIO(), **arrays)
        with contextlib.suppress(OSError):
            cache.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cache, content.getvalue(), durable=False)
    return arrays["x"], arrays["y"], arrays["classes"].tolist() or None


def _load(name: str) -> dict[str, Any]:
    from sklearn import datasets

    if name == "diabetes":
        x, y = datasets.load_diabetes(return_X_y=True, scaled=False)
        return {"x": x, "y": y[:, None], "classes": np.empty(0)}
    loaded = getattr(datasets, f"load_{name.replace('-', '_')}")()
    return {"x": loaded.data, "y": loaded.target.astype(np.int64), "classes": loaded.target_names}
