"""The small data sets that scikit-learn ships.

Their files are read directly, because importing `sklearn.datasets` takes longer than importing torch.
"""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WITH_HEADER = {"iris": "iris.csv", "wine": "wine_data.csv", "breast-cancer": "breast_cancer.csv"}


def read(name: str) -> tuple[NDArray[Any], NDArray[Any], list[Any] | None]:
    """Inputs, targets and the names of the classes."""
    package = importlib.util.find_spec("sklearn")
    assert package and package.origin
    folder = Path(package.origin).parent / "datasets" / "data"
    if name == "diabetes":
        targets = np.loadtxt(folder / "diabetes_target.csv.gz")
        return np.loadtxt(folder / "diabetes_data_raw.csv.gz"), targets[:, None], None
    if name == "digits":
        table = np.loadtxt(folder / "digits.csv.gz", delimiter=",")
        return table[:, :-1], table[:, -1].astype(np.int64), list(range(10))
    header, *lines = (folder / _WITH_HEADER[name]).read_text().splitlines()
    table = np.loadtxt(lines, delimiter=",")
    return table[:, :-1], table[:, -1].astype(np.int64), header.split(",")[2:]
