"""A worker carries out the runner's commands on one device, in the runner's process or in one of its own."""

import contextlib
import pickle
import socket
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tui_hpt import usercode
from tui_hpt.config.clock import Clock
from tui_hpt.config.data import SIZE_METRIC
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.preset import Preset
from tui_hpt.data.splits import Splits
from tui_hpt.engine import devices, storage
from tui_hpt.engine import messages as m
from tui_hpt.engine.block import Block
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.training.fit import FitRecorder
from tui_hpt.engine.training.kernels import keep_freed_memory, prepare_process
from tui_hpt.engine.training.task import Task
from tui_hpt.engine.worker import building
from tui_hpt.engine.worker.bundles import Bundler
from tui_hpt.engine.worker.determinism import Determinism
from tui_hpt.engine.worker.footprint import Footprint
from tui_hpt.engine.worker.packing import Packing, Room
from tui_hpt.engine.worker.population import Population
from tui_hpt.errors import InputError
from tui_hpt.files import link, sync
from tui_hpt.machine import default_threads
from tui_hpt.work import StateId, Tested, Work


class Worker:
    def __init__(self, start: m.Start, preset: Preset, read: Callable[[], Splits], slice_seconds: float) -> None:
        """`read` gives the data. A batch trains for `slice_seconds` at a time, between which it can be saved."""
        self._preset, self._folder, self._slice = preset, Path(start.folder), slice_seconds
        self._number = start.seat.number
        device, notes = devices.take(start.seat.device, [] if start.seat.cards else preset.compute.devices)
        prepare_process(start.seat.threads or default_threads(), preset.compute.precision)
        is_exposed = device.type == "cuda" and preset.kind != "mlp"  # The built-in MLP's kernels repeat as they are.
        self._determinism = Determinism() if is_exposed and preset.compute.deterministic else None
        self._task = task = None if preset.kind == "trainer" else Task(preset, read(), device, self._total_steps)
        if task and not start.seat.graphs:
            task.replays = False
        self._clock = Clock(preset, task.rows if task else None)
        self._horizon, self._batch, self._again = 0, 0, False
        self._blueprint = building.blueprint_for(preset, task, device, self._folder, self._total_steps)
        if self._determinism:
            self._determinism.listen()
        keep_freed_memory()  # Not sooner, since what reading the data has freed should go back.
        self._whole_room = building.room_for(preset, device, start.seat)
        self.packing = Packing(self._blueprint, self._room(start.seat.share))
        self._footprint = Footprint(device)
        self.population = Population(self._blueprint, self.packing, self._folder / f"swap-{self._number}")
        self._work: list[Work] = []
        self._counts_weights = preset.kind != "trainer" and SIZE_METRIC in preset.train.named_scores
        self._held: set[StateId] = set()
        self._last_exported: tuple[m.Saved, State] | None = None
        """The test usually follows, and a file of many members' states is slow to open."""
        self._told: set[int] = set()
        self._step_seconds: dict[Hashable, float] = {}
        self.ready = m.Ready(devices.describe(device), socket.gethostname(), building.metric(preset, task), notes)
        self.ready.card = devices.uuid(device.index) if device.type == "cuda" else None
        if task:
            self.ready.notes += task.splits.notes
            self.ready.rows, self.ready.valid_rows = task.rows, len(task.splits.valid)
            self.ready.baseline, self.ready.data_fingerprint = task.baseline(), task.splits.fingerprint

    def handle(self, command: m.Command) -> m.Reply:
        value: Any = None
        match command:
            case m.Train():
                value = self._begin(command)
            case m.Continue():
                value = self._train()
            case m.Plan():
                value = self._plan(command)
            case m.Measure():
                value = self._footprint.room_for(self.packing, self._whole_room.bytes)
                torch.cuda.empty_cache()  # For the workers that may join.
            case m.Save():
                value = self._save(command)
            case m.Test():
                value = self._test(command)
            case m.Export():
                value = self._export(command)
            case m.Close():
                self.close()
        lost, self.population.lost = self.population.lost, {}
        before, self._held = self._held, self.population.held()
        return m.Reply(value, self._held - before, before - self._held, lost)

    def close(self) -> None:
        self.population.close()
        if self._task:
            self._task.feed.close()

    def _total_steps(self, params: Params) -> int:
        return self._clock.steps(self._horizon, params)

    def _room(self, share: float) -> Room:
        return self._whole_room._replace(bytes=int(self._whole_room.bytes * share))

    def _plan(self, command: m.Plan) -> m.Planned:
        self._horizon, self.packing.room = command.horizon, self._room(command.share)
        self.packing.study(command.work)
        wave = self.packing.wave(command.work)
        if self._preset.kind == "mlp":  # Its sizes follow from the preset, which is then at fault.
            for one in command.work:
                if reason := self.packing.too_large(one.member):
                    raise InputError(reason)
        blocks = [[one.member for one in block] for block in wave]
        first_ticks = [block[0].step // self._clock.steps(1, block[0].params) for block in wave]
        behind = [block for block, at in zip(blocks, first_ticks, strict=True) if at == min(first_ticks)]
        disk = self.packing.disk_bytes()
        # Until one member has been measured, nobody knows how many fit.
        planned = m.Planned(blocks[:1] if command.in_turn else behind if disk else behind[:1], disk)
        planned.takes_turns = not self.packing.stacks(one.member for one in command.work)
        if self._preset.method.recruits:
            planned.stack = self.packing.usual_block_size(command.work)
        if self._preset.kind == "model":
            planned.reads = self._reads(command.work)
        return planned

    def _reads(self, work: list[Work]) -> m.Reads | None:
        """Only for members that have not been told of."""
        new = {one.member for one in work} - self._told
        self._told |= new
        return self._blueprint.reads() if new else None

    def _begin(self, command: m.Train) -> m.Trained:
        self._horizon, self._batch, self._last_exported = command.horizon, command.batch, None
        files: dict[str, Any] = {}
        given = {
            one.member: (self._read(source, files), source.step or one.step)
            for one in command.work
            if (source := command.sources.get(one.member))
        }
        # The member may be training elsewhere meanwhile, in its own workdir.
        workdir = f"again-{self._number}" if command.again else ""
        self.population.begin(command.batch, command.work, given, self._held - command.release, workdir)
        self._again, self._work = command.again, command.work
        return self._train()

    def _train(self) -> m.Trained:
        population, preset = self.population, self._preset
        if not population.train(self._slice):
            return m.Trained(population.member_steps())
        ranks = preset.method.ranks
        scores = population.evaluate(valid=ranks, train=ranks and preset.train.eval_train)
        if self._counts_weights:
            trainees = {trainee.id: trainee for block in population.training for trainee in block.members}
            for score in scores:
                score.valid.setdefault(SIZE_METRIC, self._blueprint.parameters(trainees[score.member]))
        if self._blueprint.take_measured():
            self.packing.study(self._work, afresh=True)
        trained = m.Trained(population.member_steps(), scores, population.failures)
        trained.notes, trained.most_at_once = self._notes(), population.most_at_once
        if preset.kind == "trainer" and scores and not self._again:
            trained.reads = self._reads(self._work)
        if preset.method.probes and not self._again:
            trained.rates = population.rates()
            probed = (block.members for block in population.training if block.members[0].id in trained.rates)
            trained.step_seconds = {one.id: self._time_step(members[0]) for members in probed for one in members}
        return trained

    def _notes(self) -> list[str]:
        notes = self._determinism.take_notes() if self._determinism else []
        if self.packing.has_cut_blocks:
            self.packing.has_cut_blocks = False
            notes.append(m.SMALLER_BLOCKS)
        return notes

    def _time_step(self, trainee: Trainee) -> float:
        """The time for a step of such a member, trained alone. One timing serves all that differ only in values."""
        if (key := self.packing.key(trainee.id)) not in self._step_seconds:
            times = []
            with contextlib.closing(self._blueprint.build([replace(trainee)], [None])) as block:
                for _ in range(4):  # The quickest of a few, since the first warms up and others may be disturbed.
                    start = time.monotonic()
                    steps = block.train(25, start + 0.025)
                    block.take_losses()  # Waits for the device.
                    times.append((time.monotonic() - start) / steps)
            self._step_seconds[key] = min(times)
        return self._step_seconds[key]

    def _save(self, command: m.Save) -> m.Stored:
        """States that wait on disk are linked."""
        population = self.population
        training, whole = population.training if command.under_way else [], population.held()
        under_way = [one for block in training for one in block.members if one.holds not in whole]
        saved: dict[StateId, m.Saved] = {}
        bundles = Bundler(self._folder, self._new_file)
        for name in (*command.states, *((one.id, self._batch) for one in under_way)):
            if waiting := population.file(name):
                saved[name] = m.Saved(self._new_file())
                link(waiting, self._folder / saved[name].file)
            elif (state := population.state(name)) is not None:
                saved[name] = bundles.add(name, state)
        bundles.write()
        if command.durable:
            for file in {one.file for one in saved.values()}:
                sync(self._folder / file)
        unfinished = {
            one.id: m.Saved(found.file, found.keys, one.step)
            for one in under_way
            if (found := saved.pop((one.id, self._batch), None))
        }
        return m.Stored(saved, unfinished)

    def _export(self, command: m.Export) -> str | None:
        trainee, state = self._best(command)
        if state is None:
            return None
        about = {"member": trainee.id, "step": trainee.step, "params": trainee.params}
        # Only the module itself knows its `state_dict`.
        with self._room_to_build(trainee) if self._preset.kind == "model" else contextlib.nullcontext():
            storage.save(self._blueprint.weights(trainee, state) | about, self._folder / (file := self._new_file()))
        sync(self._folder / file)
        return file

    def _test(self, command: m.Test) -> Tested | None:
        trainee, state = self._best(command)
        if state is None or not self._blueprint.has_test():
            return None
        with self._room_to_build(trainee):
            return self._test_block(self._blueprint.build([trainee], [state]))

    def _test_block(self, block: Block) -> Tested:
        task, tested = self._task, Tested()
        split = "valid" if task and not task.splits.test else "test"
        if task:
            recorder = FitRecorder(task.splits)
            with task.heard_by(recorder.hear):
                scores = block.evaluate(split)
            tested.fit = recorder.fit(split)
        else:
            scores = block.evaluate(split)
        with contextlib.suppress(usercode.UserError):
            block.close()
        tested.scores = scores[0] if scores and split == "test" else None
        return tested

    @contextlib.contextmanager
    def _room_to_build(self, trainee: Trainee) -> Iterator[None]:
        self.population.make_room()
        yield
        devices.reclaim(self._blueprint.bytes(trainee))

    def _best(self, command: m.Export) -> tuple[Trainee, State | None]:
        work, self._horizon = command.work, command.horizon
        trainee = Trainee(work.member, work.params, work.seed, work.data_seed, work.until, workdir="best")
        is_at_hand = command.state in self._held and self._preset.kind != "trainer"  # A trainer's may fail to save.
        if is_at_hand or not command.source:
            return trainee, self.population.state(command.state)
        if not self._last_exported or self._last_exported[0] != command.source:
            self._last_exported = command.source, self._read(command.source, {})
        return trainee, self._last_exported[1]

    def _read(self, source: m.Saved, files: dict[str, Any]) -> State:
        """`files` remembers those that have been opened."""
        if source.file not in files:
            files[source.file] = storage.load(self._folder / source.file)
        found = files[source.file]
        for key in source.keys:
            found = found[key]
        return found

    def _new_file(self) -> str:
        return m.new_file(self._folder)


def pack(splits: Splits, path: Path) -> bool:
    """Write data for workers on other hosts. A lazy Dataset cannot travel, so each of them opens it for itself."""
    if not splits.lazy:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(splits, pickle.HIGHEST_PROTOCOL))
    return not splits.lazy


def unpack(path: Path) -> Splits:
    """Only for a file that `pack` has just written for this very process."""
    return pickle.loads(path.read_bytes())
