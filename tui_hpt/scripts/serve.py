"""The main thread of a worker process for scripts."""

import os
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

from tui_hpt.config.loading import build
from tui_hpt.engine import messages as m
from tui_hpt.engine.worker import serving
from tui_hpt.processes import adopt_orphans
from tui_hpt.scripts import devices
from tui_hpt.scripts.worker import ScriptWorker


def serve(connection: Connection) -> None:
    adopt_orphans()  # So that even a daemon that a script starts can be found and ended.
    serving.serve(connection, _first_command)


def _first_command(command: m.Command, tell: Callable[[str], None]) -> tuple[m.Reply, ScriptWorker | None]:
    if isinstance(command, m.Survey):
        return m.Reply(([card.number for card in devices.survey(command.allowed)], [])), None
    assert isinstance(command, m.Start)
    was_told_cards = "CUDA_VISIBLE_DEVICES" in os.environ
    serving.take_seat(command)
    tell("loading your code")
    worker = ScriptWorker(command, build(command.preset, "the run's preset"), was_told_cards=was_told_cards)
    return m.Reply(worker.ready), worker


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
