"""The main thread of a worker process that trains with torch."""

import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from tui_hpt.config.loading import build
from tui_hpt.data import sources
from tui_hpt.data.splits import Splits
from tui_hpt.engine import devices
from tui_hpt.engine import messages as m
from tui_hpt.engine.worker import serving, worker

SLICE = 0.5
"""Seconds of training between chances to pause, stop or save."""


def serve(connection: Connection) -> None:
    serving.serve(connection, _first_command)


def _first_command(command: m.Command, tell: Callable[[str], None]) -> tuple[m.Reply, worker.Worker | None]:
    if isinstance(command, m.Survey):
        cards, notes = devices.survey(command.device, command.allowed)
        return m.Reply(([card.number for card in cards], notes)), None
    start = command.start if isinstance(command, m.Pack) else command
    assert isinstance(start, m.Start)
    serving.take_seat(start)
    if start.seat.threads:
        devices.limit_other_threads(start.seat.threads)
    preset = build(start.preset, "the run's preset")

    def read() -> Splits:
        if start.packed_data:
            return worker.unpack(Path(start.folder, start.packed_data))
        tell("reading the data")
        return sources.load(preset, tell)

    if isinstance(command, m.Pack):
        return m.Reply(worker.pack(read(), Path(start.folder, command.file))), None
    if preset.has_own_code:
        tell("loading your code")
    made = worker.Worker(start, preset, read, SLICE)
    return m.Reply(made.ready), made


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
