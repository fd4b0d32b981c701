"""Scores in the files under a member's workdir: `metrics.csv`, TensorBoard's, and those of the stand-in for wandb."""

import contextlib
import csv
import io
import json
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from tui_hpt.scripts.pairs import HELD_OUT, TRAINING

WANDB_LOG = "wandb-log.jsonl"
WANDB_SOURCE = "wandb.log"
MOST_FILES = 5000
"""That are looked through, in a workdir that also holds data."""
Row = dict[str, Any]


class LogFiles:
    def __init__(self, workdir: Path) -> None:
        """What the files hold by now is from an earlier launch, and is passed over."""
        self._workdir = workdir
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._rows: dict[Path, list[Row]] = {}
        """Of each table, since Lightning writes the whole file again when a column appears."""
        self._offsets: dict[Path, int] = {}
        self.needs_tensorboard = False
        """There are TensorBoard files, and nothing to read them with."""
        list(self.new_rows())

    def new_rows(self) -> Iterator[tuple[str, Row]]:
        """Each with the kind of file that it is from."""
        for path in sorted(islice(self._workdir.rglob("*"), MOST_FILES)):
            with contextlib.suppress(OSError):  # The script may remove a file at any time.
                if path.name == "metrics.csv" and self._has_changed(path):
                    yield from (("metrics.csv", row) for row in self._table_rows(path))
                elif path.name == WANDB_LOG and self._has_changed(path):
                    yield from ((WANDB_SOURCE, row) for row in self._json_rows(path))
                elif ".tfevents." in path.name and self._has_changed(path):
                    yield from (("TensorBoard's files", row) for row in self._event_rows(path))

    def _has_changed(self, path: Path) -> bool:
        found, before = path.stat(), self._stamps.get(path)
        self._stamps[path] = found.st_size, found.st_mtime_ns
        return self._stamps[path] != before

    def _table_rows(self, path: Path) -> list[Row]:
        text, known = path.read_text("utf-8-sig", errors="replace"), self._rows.get(path, [])
        rows: list[Row] = []
        with contextlib.suppress(csv.Error):
            for row in csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1])):
                rows.append({name: cell for name, cell in row.items() if name and cell})
        if rows == known[: len(rows)]:  # It is being written again.
            return []
        self._rows[path] = rows
        return rows[len(known) :] if rows[: len(known)] == known else rows

    def _unread(self, path: Path) -> bytes:
        with path.open("rb") as file:
            file.seek(self._offsets.setdefault(path, 0))
            return file.read()

    def _json_rows(self, path: Path) -> Iterator[Row]:
        for line in self._unread(path).split(b"\n")[:-1]:
            self._offsets[path] += len(line) + 1
            with contextlib.suppress(ValueError):
                yield dict(json.loads(line))

    def _event_rows(self, path: Path) -> Iterator[Row]:
        """A record is its length, a checksum, an event and another checksum."""
        try:
            from google.protobuf.message import DecodeError
            from tensorboardX.proto.event_pb2 import Event
        except ImportError:
            self.needs_tensorboard = True
            return
        # Keras has a folder for each split, with the same names in both.
        split = f"{path.parent.name}_" if path.parent.name in TRAINING | HELD_OUT else ""
        unread = memoryview(self._unread(path))
        while len(unread) >= 12 and len(unread) >= (end := 16 + struct.unpack_from("<Q", unread)[0]):
            record, unread = bytes(unread[12 : end - 4]), unread[end:]
            self._offsets[path] += end
            with contextlib.suppress(DecodeError):
                for value in Event.FromString(record).summary.value:
                    if (number := _scalar(value)) is not None:
                        yield {split + value.tag: number}


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor, float32 = value.tensor, 1
    if tensor.dtype == float32 and len(tensor.tensor_content) == 4:
        return float(struct.unpack("<f", tensor.tensor_content)[0])
    numbers = [*tensor.float_val, *tensor.double_val]
    return numbers[0] if len(numbers) == 1 else None
