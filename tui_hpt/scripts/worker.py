"""A worker that runs scripts. It takes the same commands as one that trains with torch."""

import os
import socket
from pathlib import Path
from typing import Any

from tui_hpt.config.preset import Preset
from tui_hpt.engine import messages as m
from tui_hpt.files import link, sync
from tui_hpt.machine import default_threads
from tui_hpt.scripts import devices, snapshots
from tui_hpt.scripts.members import ScriptMembers
from tui_hpt.scripts.objective import ObjectiveMembers
from tui_hpt.scripts.once import RunOnce
from tui_hpt.scripts.resumable import Resumable
from tui_hpt.work import StateId, Work

UNNAMED = "score"


class ScriptWorker:
    def __init__(self, start: m.Start, preset: Preset, *, was_told_cards: bool) -> None:
        self._preset, self._folder, seat = preset, Path(start.folder), start.seat
        device = devices.take(preset, seat, was_told=was_told_cards)
        if seat.threads:
            os.environ["OMP_NUM_THREADS"] = str(seat.threads)
        is_named = preset.train.metrics or preset.code.pattern or preset.code.objective
        metric = next(iter(preset.train.metrics), UNNAMED)
        self._members: ScriptMembers
        if preset.code.objective:
            self._members = ObjectiveMembers(preset, metric)
        else:
            kind = Resumable if preset.can_pause else RunOnce
            self._members = kind(preset, metric if is_named else None, self._folder, seat.number)
        self._held: set[StateId] = set()
        machine = {"device": device, "threads": seat.threads or default_threads()}
        self.ready = m.Ready(machine, socket.gethostname(), metric, [])

    def handle(self, command: m.Command) -> m.Reply:
        value: Any = None
        match command:
            case m.Train(work=[work]):
                self._members.begin(command, work, self._held - command.release)
                value = self._members.go_on()
            case m.Continue():
                value = self._members.go_on()
            case m.Plan():
                value = m.Planned([[work.member] for work in self._next_work(command)], disk=0)
            case m.Release():
                self._members.release(self._held - command.states)
            case m.Pause():
                self._members.pause()
            case m.Save():
                value = self._save(command)
            case m.Test():
                value = None
            case m.Export():
                value = self._export(command)
            case m.Close():
                self._members.close()
        before, self._held = self._held, self._members.held()
        return m.Reply(value, self._held - before, before - self._held)

    def _next_work(self, command: m.Plan) -> list[Work]:
        work = sorted(command.work, key=lambda one: one.member)
        hindmost = min(one.step for one in work)
        return work[:1] if command.in_turn else [one for one in work if one.step == hindmost]

    def _save(self, command: m.Save) -> m.Stored:
        saved = {}
        for state in self._members.files().keys() & command.states:
            saved[state] = m.Saved(m.new_file(self._folder))
            link(self._members.files()[state], self._folder / saved[state].file)
            if command.durable:
                sync(self._folder / saved[state].file)
        return m.Stored(saved, {})

    def _export(self, command: m.Export) -> str | None:
        source = self._folder / command.source.file if command.source else self._members.files().get(command.state)
        if not source:
            return None
        work, file = command.work, m.new_file(self._folder)
        snapshots.relabel(
            source, self._folder / file, {"member": work.member, "step": work.until, "params": work.params}
        )
        sync(self._folder / file)
        return file
