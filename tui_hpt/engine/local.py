"""A population on one device: it groups members into blocks, and swaps those that do not fit."""

import contextlib
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tui_hpt import usercode
from tui_hpt.config.hyperparameters import Params
from tui_hpt.engine.block import Block, Blueprint, refuse
from tui_hpt.engine.population import Member, Population, Score, Snapshot, State
from tui_hpt.engine.shelf import Shelf
from tui_hpt.errors import InputError
from tui_hpt.text import size

SLICE = 0.1
"""Seconds of training between chances to pause, stop or save."""


class LocalPopulation(Population):
    def __init__(self, blueprint: Blueprint, scratch: Path, room: int, resident: int | None = None) -> None:
        """`room` is the device memory for members, in bytes. `resident` caps their number as well."""
        self.members = {}
        self._blueprint, self._room, self._resident = blueprint, room, resident
        self._shelf = Shelf(scratch)
        self._keys: dict[int, Hashable] = {}
        self._needs: dict[int, int] = {}
        self._block_sizes: dict[Hashable, int] = {}
        self._places: dict[int, tuple[Block, int]] = {}
        self._training: list[Block] = []
        self._targets: dict[int, int] = {}
        self._unscored: set[int] = set()
        self.object: Callable[[list[str]], None] = refuse
        """Hears the blueprint's objections. A worker passes them on, since it has seen only some of the members."""

    def add(self, members: Sequence[Member]) -> None:
        for member in members:
            self.members[member.id] = member
            self._set_params(member, member.params)
            if self._needs[member.id] > self._room:
                raise InputError(
                    f"Member {member.id} needs about {size(self._needs[member.id])} to train, and the device has "
                    f"{size(self._room)} for members. Make the model or the batch smaller"
                )
        if not any(member.step for member in members):
            self.object(self._blueprint.objections(members))
            self._unscored |= {member.id for member in members}

    def adopt(self, snapshot: Snapshot) -> None:
        """Take over a member from another population."""
        member = self.members[snapshot.member.id] = snapshot.member
        self._set_params(member, member.params)
        if snapshot.state:
            self._shelf.put(member.id, snapshot.state, on_disk=self._swapping)

    def spare(self, members: Sequence[int]) -> tuple[int, list[int]]:
        """The room that is left beside these members, and what each of them needs."""
        needs = [self._needs[member] for member in members]
        return (self._room - sum(needs) if self._fits(len(members) + 1, 0) else 0), needs

    def waves(self, members: Sequence[int]) -> list[list[int]]:
        # Waves are made of whole blocks, so that no member's arithmetic depends on how much memory there is.
        waves: list[list[int]] = []
        used = 0
        for group in self._groups(members, self._keys.__getitem__):
            need = self._needs[group[0].id] * len(group)
            if not waves or not self._fits(len(waves[-1]) + len(group), used + need):
                waves.append([])
                used = 0
            waves[-1] += [member.id for member in group]
            used += need
        return waves

    def train(self, targets: Mapping[int, int]) -> Iterator[int]:
        self._targets = dict(targets)
        self._arrange()
        yield 0
        for block in self._training:
            first = block.members[0]
            with self._failing(block):
                while first.step < targets[first.id]:
                    steps = block.train(targets[first.id] - first.step, time.monotonic() + SLICE)
                    for member in block.members:
                        member.step += steps
                    yield steps * len(block.members)

    def evaluate(self, *, valid: bool = True, train: bool = False) -> dict[int, Score]:
        scores = {}
        for block in self._training:
            with self._failing(block):
                losses = block.take_losses()
                on_valid = block.evaluate("valid") if valid else None
                on_train = block.evaluate("train") if train else None
                for index, member in enumerate(block.members):
                    score = scores[member.id] = Score(member.step, valid=on_valid[index] if on_valid else {})
                    if on_train:
                        score.train = on_train[index]
                    elif losses and member.step > member.scored:
                        score.train = {"loss": losses[index] / (member.step - member.scored)}
                    member.scored = member.step
        if scores and self._unscored:
            self._unscored -= self._targets.keys()
            if not self._unscored:
                self.object(self._blueprint.objections_once_trained())
        failed = {
            one: Score(step, error=self.members[one].error) for one, step in self._targets.items() if one not in scores
        }
        return dict(sorted((scores | failed).items()))

    def copy(self, copies: Mapping[int, tuple[int, Params]], guests: Sequence[Snapshot] = ()) -> None:
        """`guests` are the donors from other populations."""
        # Donors go on the shelf under spare numbers first, since a donor may itself be replaced.
        donors = {donor: replace(self.members[donor]) for donor, _ in copies.values() if donor in self.members}
        swapping = self._swapping
        for donor in donors:
            if donor in self._places:
                block, index = self._places[donor]
                self._shelf.put(~donor, block.state(index), on_disk=swapping)
            else:
                self._shelf.share(donor, ~donor)
        for guest in guests:
            donors[guest.member.id] = guest.member
            self._shelf.put(~guest.member.id, guest.state, on_disk=swapping)
        for number, (donor, params) in copies.items():
            member, source = self.members[number], donors[donor]
            if number in self._places and member.step != source.step:
                self._dissolve(self._places[number][0])
            self._set_params(member, params)
            member.step, member.scored, member.error = source.step, source.scored, None
            if number in self._places:
                block, index = self._places[number]
                with self._failing(block), usercode.blamed():
                    block.load(index, self._shelf.get(~donor) or {})
            else:
                self._shelf.share(~donor, number)
        for donor in donors:
            self._shelf.discard(~donor)

    def retune(self, member: int, params: Params) -> None:
        self._set_params(self.members[member], params)

    def drop(self, member: int) -> None:
        del self.members[member], self._keys[member], self._needs[member]
        self._unscored.discard(member)
        if member in self._places:
            self._dissolve(self._places[member][0])
        self._shelf.discard(member)

    def snapshot(self, member: int) -> Snapshot:
        return Snapshot(replace(self.members[member]), self._state(member) or {})

    def test(self, snapshot: Snapshot) -> dict[str, float] | None:
        block = self._blueprint.build([replace(snapshot.member)], [snapshot.state])
        scores = block.evaluate("test")
        block.close()
        return scores[0] if scores else None

    def weights(self, snapshot: Snapshot) -> dict[str, Any]:
        return self._blueprint.weights(snapshot.member, snapshot.state)

    def rates(self) -> dict[int, list[float]]:
        rates: dict[int, list[float]] = {}
        for block in (block for block in self._training if block.probes):
            states = [block.state(index) for index in range(len(block.members))]
            with self._failing(block):
                rates.update(zip((member.id for member in block.members), block.rates(), strict=False))
                for index, state in enumerate(states):
                    block.load(index, state)
        return dict(sorted(rates.items()))

    def kind(self, member: int) -> Hashable:
        return self._keys[member]

    def step_seconds(self, member: Member) -> float:
        block = self._blueprint.build([replace(member)], [None])
        times = []
        for _ in range(4):  # The quickest of a few, since the first warms up and others may be disturbed.
            start = time.monotonic()
            steps = block.train(25, start + SLICE / 4)
            block.take_losses()  # Waits for the device.
            times.append((time.monotonic() - start) / steps)
        block.close()
        return min(times)

    def disk_bytes(self) -> int:
        # Two checkpoints stand while a third is written, and the best member is kept twice besides.
        sizes = [self._blueprint.stored_bytes(member) for member in self.members.values()]
        return (4 if self._swapping else 3) * sum(sizes) + 3 * max(sizes, default=0)

    def save(self, folder: Path) -> None:
        self._shelf.save(folder, self.members.values(), {member: self._state(member) for member in self._places})

    def load(self, folder: Path) -> None:
        self.add(self._shelf.load(folder)[0])

    def close(self) -> None:
        for block in dict.fromkeys(block for block, _ in self._places.values()):
            _close(block)
        self._places, self._training = {}, []
        self._shelf.close()

    def _set_params(self, member: Member, params: Params) -> None:
        member.params = params
        key = self._blueprint.key(member)
        if member.id in self._places and key != self._keys[member.id]:
            self._dissolve(self._places[member.id][0])
        if key != self._keys.get(member.id):
            self._keys[member.id], self._needs[member.id] = key, self._blueprint.bytes(member)
            self._block_sizes[key] = self._blueprint.block_size(member)
        if member.id in self._places:
            self._places[member.id][0].retune()

    @property
    def _swapping(self) -> bool:
        return not self._fits(len(self._needs), sum(self._needs.values()))

    def _fits(self, count: int, need: int) -> bool:
        return need <= self._room and count <= (self._resident or count)

    def _state(self, member: int) -> State | None:
        if member not in self._places:
            return self._shelf.get(member)
        block, index = self._places[member]
        return block.state(index)

    def _groups(self, members: Iterable[int], key: Callable[[int], Hashable]) -> list[list[Member]]:
        """Who shares a block. Cutting from the front keeps that the same when a resume finds some blocks done."""
        alike: dict[Hashable, list[Member]] = {}
        for member in sorted(members):
            alike.setdefault(key(member), []).append(self.members[member])
        groups = []
        for group in alike.values():
            fitting = self._room // max(1, self._needs[group[0].id])
            most = max(1, min(self._block_sizes[self._keys[group[0].id]], fitting, self._resident or fitting))
            groups += [group[start : start + most] for start in range(0, len(group), most)]
        return sorted(groups, key=lambda group: group[0].id)

    @contextlib.contextmanager
    def _failing(self, block: Block) -> Iterator[None]:
        """An error in the user's code fails the members of this block, and no others."""
        try:
            yield
        except usercode.UserError as error:
            for member in block.members:
                member.error = str(error)
            self._dissolve(block)

    def _arrange(self) -> None:
        for placed_block in dict.fromkeys(self._places[one][0] for one in self._targets if one in self._places):
            if placed_block.is_outdated():
                self._dissolve(placed_block)
        targets = {member: step for member, step in self._targets.items() if not self.members[member].error}
        groups = self._groups(targets, lambda one: (self._keys[one], self.members[one].step, targets[one]))
        standing = {_numbers(block.members): block for block in dict.fromkeys(b for b, _ in self._places.values())}
        if missing := [group for group in groups if _numbers(group) not in standing]:
            needs = [self._needs[member] for member in self._places.keys() | targets.keys()]
            crowded = not self._fits(len(needs), sum(needs))
            for numbers in standing.keys() - map(_numbers, groups):
                if crowded or not targets.keys().isdisjoint(numbers):
                    self._dissolve(standing[numbers])
            for group in missing:
                if not (block := self._build(group)):
                    continue
                for index, member in enumerate(block.members):
                    self._places[member.id] = block, index
                    self._shelf.discard(member.id)
        placed = (self._places[member.id][0] for group in groups for member in group if not member.error)
        self._training = list(dict.fromkeys(placed))

    def _build(self, group: list[Member]) -> Block | None:
        while group := [member for member in group if not member.error]:
            try:
                return self._blueprint.build(group, [self._shelf.get(member.id) for member in group])
            except usercode.UserError as error:
                for member in group:
                    member.error = str(error) if error.member in (None, member.id) else None
        return None

    def _dissolve(self, block: Block) -> None:
        to_disk = self._swapping
        for index, member in enumerate(block.members):
            if member.id in self.members and not member.error:
                self._shelf.put(member.id, block.state(index), on_disk=to_disk)
            del self._places[member.id]
        self._training = [other for other in self._training if other is not block]
        _close(block)


def _close(block: Block) -> None:
    try:
        block.close()
    except usercode.UserError as error:  # Its work is done and safe, so the log is enough.
        print(error, file=sys.stderr)


def _numbers(members: Iterable[Member]) -> tuple[int, ...]:
    return tuple(member.id for member in members)
