"""The members on one device: it brings their states into blocks, trains and scores them, and keeps what is wanted."""

import contextlib
import time
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tui_hpt import usercode
from tui_hpt.engine import devices
from tui_hpt.engine.block import Block, Blueprint
from tui_hpt.engine.trainee import State, Trainee
from tui_hpt.engine.worker.packing import Packing
from tui_hpt.engine.worker.state_store import StateStore
from tui_hpt.errors import Failure
from tui_hpt.work import Score, StateId, Work


class _Slot(NamedTuple):
    """A member's place in a block."""

    block: Block
    place: int
    trainee: Trainee
    kind: Hashable
    """Work of another kind needs another block."""


class Population:
    def __init__(self, blueprint: Blueprint, packing: Packing, scratch: Path) -> None:
        self._blueprint, self._packing, self._store = blueprint, packing, StateStore(scratch)
        self._slots: dict[int, _Slot] = {}
        self._live: set[StateId] = set()
        """The states that are in blocks, but for those that are still being trained."""
        self._work: dict[int, Work] = {}
        self.training: list[Block] = []
        """The blocks of the batch that is under way, or has just been scored."""
        self.failures: dict[int, Failure] = {}
        """Of that batch's members."""
        self.lost: dict[StateId, Failure] = {}
        """States that the user's code would not give up."""
        self.most_at_once = 0
        """Members on the device."""

    def held(self) -> set[StateId]:
        return self._live.union(self._store.states)

    def state(self, name: StateId) -> State | None:
        """None if it is lost."""
        if name in self._store.states:
            return self._store.get(name)
        slot = self._slots.get(name[0])
        if not slot or slot.trainee.holds != name:
            return None
        try:
            return slot.block.state(slot.place)
        except usercode.UserError as error:
            self.lost[name] = error.failure
            return None

    def file(self, name: StateId) -> Path | None:
        """Where a state waits on disk, if it does."""
        state = self._store.states.get(name)
        return state if isinstance(state, Path) else None

    def begin(
        self,
        batch: int,
        work: list[Work],
        given: Mapping[int, tuple[State, int]],
        keep: set[StateId],
        workdir: str = "",
    ) -> None:
        """Set up a batch. `given` has the state and the step of members that do not start from a state held here.

        Of the states held so far, only those in `keep` stay. `workdir` starts the names of other folders for trainers.
        """
        self._packing.study(work)
        self._work, self.failures = {one.member: one for one in work}, {}
        for member in self._work:
            if reason := self._packing.too_large(member):
                self.failures[member] = Failure(reason)
        steps = {one.member: given[one.member][1] if one.member in given else one.step for one in work}
        fitting = (one for one in work if one.member not in self.failures)
        groups = self._packing.blocks(fitting, lambda one: (steps[one.member], one.until))
        standing = [self._standing(group, workdir) for group in groups]
        starts = {one.start_from for one in work if one.start_from and one.member not in given}
        devices.reclaim(self._make_way({block for block in standing if block}, keep, starts))
        self.most_at_once = max(self.most_at_once, len(self._slots) + sum(one not in self._slots for one in self._work))

        self.training = []
        for group, block in zip(groups, standing, strict=True):
            if block:
                self._refill(block, group, given, steps)
            else:
                self._build(group, given, steps, workdir)
        for block in self.training:
            for trainee in block.members:
                self._live.discard(trainee.holds)
                trainee.holds = trainee.id, batch
        self._store.keep_only(keep)

    def train(self, seconds: float) -> bool:
        """Take at least a step, and go on for about this long. Returns whether the batch has been trained."""
        deadline = time.monotonic() + seconds
        for block in self._unfinished():
            first = block.members[0]
            with self._failing(block):
                steps = block.train(self._work[first.id].until - first.step, deadline)
                for trainee in block.members:
                    trainee.step += steps
            if time.monotonic() >= deadline:
                break
        if self._unfinished():
            return False
        self._live.update(trainee.holds for block in self.training for trainee in block.members if trainee.holds)
        return True

    def member_steps(self) -> int:
        return sum(one.step - self._work[one.id].step for block in self.training for one in block.members)

    def evaluate(self, *, valid: bool = True, train: bool = False) -> list[Score]:
        """Score the batch's members, but for those that fail. `train` scores the whole training split."""
        scores = []
        for block in self.training:
            with self._failing(block):
                losses = block.take_losses()
                on_valid = block.evaluate("valid") if valid else None
                on_train = block.evaluate("train") if train else None
                for index, trainee in enumerate(block.members):
                    steps = trainee.step - self._work[trainee.id].step
                    mean_loss = {"loss": losses[index] / steps} if losses else {}
                    own = on_train[index] if on_train else mean_loss
                    scored = on_valid[index] if on_valid else {}
                    scores.append(Score(trainee.id, trainee.step, own, scored, ended=block.has_ended))
        return scores

    def rates(self) -> dict[int, list[float]]:
        """Each layer's effective learning rate at the next step, for the members just scored. Changes nothing."""
        rates: dict[int, list[float]] = {}
        for block in (block for block in self.training if block.probes):
            with self._failing(block):
                states = [block.state(index) for index in range(len(block.members))]
                rates.update(zip((trainee.id for trainee in block.members), block.rates(), strict=False))
                for index, state in enumerate(states):
                    block.load(index, state)
        return rates

    def make_room(self) -> None:
        """For one more member, which is built to be tested or exported. A batch that is under way stays."""
        if not self._packing.fits_another(self._slots.keys()):
            devices.reclaim(self._make_way_for_another())

    def close(self) -> None:
        for block in self._blocks():
            self._remove(block)
        self._store.close()

    def _blocks(self) -> list[Block]:
        return [slot.block for slot in self._slots.values() if not slot.place]

    def _unfinished(self) -> list[Block]:
        return [block for block in self.training if block.members[0].step < self._work[block.members[0].id].until]

    def _standing(self, group: list[Work], workdir: str) -> Block | None:
        """The block that these very members are in, if it can serve again."""
        slot = self._slots.get(group[0].member)
        if not slot or slot.kind != (self._packing.key(group[0].member), workdir):
            return None
        block = slot.block
        # Only a new block gives a member its first weights.
        same = [trainee.id for trainee in block.members] == [one.member for one in group if one.start_from]
        return block if same and len(group) == len(block.members) and not block.is_outdated() else None

    def _make_way(self, staying: set[Block], keep: set[StateId], starts: set[StateId]) -> int:
        """Shelve the states that this batch will overwrite or copy, and take apart the blocks that are in its way.

        Returns the bytes that those took.
        """
        copied = {one.start_from for one in self._work.values() if one.start_from and one.start_from[0] != one.member}
        concerned = {*self._work, *(member for member, _ in starts | (self._live - keep))}
        is_growing = sum(len(block.members) for block in staying) < len(self._work)
        crowded = is_growing and not self._packing.fits(self._slots.keys() | self._work.keys())
        members = self._slots.keys() if crowded else self._slots.keys() & concerned
        leaving = []
        for block in dict.fromkeys(self._slots[member].block for member in sorted(members)):
            states = {trainee.holds for trainee in block.members if trainee.holds}
            if block in staying:
                to_put_aside = (states & keep) | (states & copied & starts)
            elif crowded or not states <= keep or any(trainee.id in self._work for trainee in block.members):
                to_put_aside = (states & keep) | (states & starts)
                leaving.append(block)
            else:
                to_put_aside = states & starts
            self._put_aside(to_put_aside)
        freed = self._packing.need(trainee.id for block in leaving for trainee in block.members)
        for block in leaving:
            for trainee in block.members:
                if trainee.id not in self._work and trainee.holds not in keep:
                    self._packing.forget(trainee.id)
            self._remove(block)
        return freed

    def _make_way_for_another(self) -> int:
        leaving = [block for block in self._blocks() if self._live.issuperset(one.holds for one in block.members)]
        for block in leaving:
            self._put_aside({trainee.holds for trainee in block.members if trainee.holds})
            self._remove(block)
        return self._packing.need(trainee.id for block in leaving for trainee in block.members)

    def _put_aside(self, names: set[StateId]) -> None:
        for name in names - self._store.states.keys():
            if (state := self.state(name)) is not None:
                self._store.put(name, state, on_disk=not self._packing.fits())

    def _start_of(self, work: Work, given: Mapping[int, tuple[State, int]]) -> State | None:
        if work.member in given:
            return given[work.member][0]
        if work.start_from in self.lost:
            raise usercode.UserError(self.lost[work.start_from], work.member)
        return self._store.get(work.start_from) if work.start_from else None

    def _refill(
        self, block: Block, group: list[Work], given: Mapping[int, tuple[State, int]], steps: Mapping[int, int]
    ) -> None:
        """Copies and new values go into a block that stands, which is much quicker than building it again."""
        self.training.append(block)
        with self._failing(block):
            retuned = False
            for index, (trainee, one) in enumerate(zip(block.members, group, strict=True)):
                retuned |= trainee.params != one.params
                trainee.params, trainee.step = one.params, steps[one.member]
                if one.member in given or trainee.holds != one.start_from:
                    with usercode.blamed():
                        block.load(index, self._start_of(one, given) or {})
            if retuned:
                block.retune()

    def _build(
        self, group: list[Work], given: Mapping[int, tuple[State, int]], steps: Mapping[int, int], workdir: str
    ) -> None:
        while group := [one for one in group if one.member not in self.failures]:
            trainees = [Trainee(one.member, one.params, one.seed, one.data_seed, steps[one.member]) for one in group]
            if workdir:
                for trainee in trainees:
                    trainee.workdir = f"{workdir}-{trainee.id}"
            try:
                block = self._blueprint.build(trainees, [self._start_of(one, given) for one in group])
            except usercode.UserError as error:
                self._fail(trainees if error.member is None else [Trainee(error.member, {}, 0, 0)], error.failure)
            else:
                for index, trainee in enumerate(trainees):
                    self._slots[trainee.id] = _Slot(block, index, trainee, (self._packing.key(trainee.id), workdir))
                self.training.append(block)
                return

    @contextlib.contextmanager
    def _failing(self, block: Block) -> Iterator[None]:
        """An error in the user's code ends this block, and no other."""
        try:
            yield
        except usercode.UserError as error:
            self._fail(block.members, error.failure)
            self._remove(block)

    def _fail(self, trainees: list[Trainee], failure: Failure) -> None:
        for trainee in trainees:
            self.failures[trainee.id] = Failure(failure.text, failure.cause, shared=len(trainees) > 1)

    def _remove(self, block: Block) -> None:
        for trainee in block.members:
            del self._slots[trainee.id]
            self._live.discard(trainee.holds)
        self.training = [other for other in self.training if other is not block]
        with contextlib.suppress(usercode.UserError):  # Its work is done and safe, so the log is enough.
            block.close()
