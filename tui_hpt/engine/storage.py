"""States on disk. Reading one never runs code."""

import pickle
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import torch

from tui_hpt.errors import Problem


class Damaged(Problem):
    pass


class _Sink:
    """torch reports a full disk as a puzzle about positions in a zip file, so keep the real error."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            return self.file.write(data)
        except OSError as error:
            self.error = error
            raise

    def flush(self) -> None:
        self.file.flush()


def save(value: Any, path: Path) -> None:
    with path.open("xb") as file:
        sink: Any = _Sink(file)
        try:
            torch.save(value, sink)
        except RuntimeError as error:
            raise sink.error or error from None


def verify(path: Path) -> None:
    """torch does not check the checksums that it writes, so a flipped bit would load as a weight."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:
                return
    except Exception as error:  # Damage to the zip's own records shows as almost any error.
        raise Damaged(f"{path} is damaged or missing: {error}") from None
    raise Damaged(f"{path} is damaged: a checksum is wrong")


def load(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise Damaged(f"{path} holds more than tensors and plain data, so it was not loaded") from None
