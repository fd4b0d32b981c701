"""The machine's processors, memory and GPUs, as sentences and tables."""

import getpass
import os
import socket

import psutil

from tui_hpt import text
from tui_hpt.cards import Gpu
from tui_hpt.journal.lock import is_live, read_heartbeat
from tui_hpt.journal.runs import all_runs
from tui_hpt.views.parts import Cell, Column, Styled, Table, meter


def host_lines() -> list[list[Cell]]:
    load, memory = psutil.cpu_percent(), psutil.virtual_memory()
    used, cores = memory.total - memory.available, text.counted(psutil.cpu_count() or 1, "core")
    return [
        [Styled(socket.gethostname(), "strong")],
        ["CPU    ", *meter(load / 100, 20), f" {load:3.0f}% of {cores}"],
        ["Memory ", *meter(used / memory.total, 20), f" {text.size(used)} of {text.size(memory.total)}"],
    ]


def cards(gpus: list[Gpu]) -> Table:
    def state(gpu: Gpu) -> Cell:
        return Styled("idle", "good") if gpu.idle and not gpu.processes else Styled("in use", "shade2")

    columns = [
        Column("GPU", lambda gpu: str(gpu.index), lambda gpu: gpu.index),
        Column("name", lambda gpu: gpu.name, left=True),
        Column("state", state, left=True),
        Column("load", lambda gpu: text.MISSING if gpu.load is None else f"{gpu.load:3}%", lambda gpu: gpu.load),
        Column("memory", lambda gpu: f"{_size(gpu.used)} of {_size(gpu.total)}", lambda gpu: gpu.used),
        Column("users", lambda gpu: ", ".join(dict.fromkeys(one.user for one in gpu.processes)), left=True),
    ]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    title = "GPUs, numbered as by nvidia-smi"
    if visible is not None:
        title += f"; runs see CUDA_VISIBLE_DEVICES={visible}"
    return Table(title, columns, gpus, identity=lambda gpu: gpu.uuid)


def processes(gpus: list[Gpu]) -> Table:
    me = getpass.getuser()
    columns = [
        Column("GPU", lambda row: str(row[0]), lambda row: row[0]),
        Column("pid", lambda row: str(row[1].pid), lambda row: row[1].pid),
        Column("user", lambda row: Styled(row[1].user, "good" if row[1].user == me else "plain"), left=True),
        Column("memory", lambda row: _size(row[1].memory), lambda row: row[1].memory),
        Column("program", lambda row: row[1].name, left=True),
    ]
    rows = [(gpu.index, process) for gpu in gpus for process in gpu.processes]
    return Table("Processes on the GPUs", columns, rows, "None", lambda row: (row[0], row[1].pid))


def workers() -> Table:
    """Of every live run."""
    pulses = {run.id: read_heartbeat(run) for run in all_runs() if is_live(run)}
    rows = [
        (run, at, *one) for run, heartbeat in pulses.items() if heartbeat for at, one in enumerate(heartbeat.workers)
    ]

    def column(at: int, name: str) -> Column:
        form = ",.0f" if at == 5 else ""
        return Column(name, lambda row: format(row[at], form), lambda row: row[at], left=at in (0, 2, 3))

    names = ("run", "worker", "host", "device", "members", "member-steps/s")
    return Table("Workers", [column(*one) for one in enumerate(names)], rows, identity=lambda row: row[:2])


def _size(count: int | None) -> str:
    return text.MISSING if count is None else text.size(count)
