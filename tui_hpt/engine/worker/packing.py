"""Which members share a block, and which blocks fit on the device together."""

import math
import statistics
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from tui_hpt.config.hyperparameters import Params
from tui_hpt.engine.block import Blueprint
from tui_hpt.engine.trainee import Trainee
from tui_hpt.text import size
from tui_hpt.work import Work


class Room(NamedTuple):
    """What a worker's device offers."""

    bytes: int
    """For its members, which others' use of the device makes smaller."""
    capacity: int
    """All the device's bytes."""
    members: int | None = None


class _Traits(NamedTuple):
    params: Params
    key: Hashable
    need: int
    """Bytes of the device's memory; 0 while that is unknown."""
    working: int
    """Further bytes, while its block trains."""
    block_size: int
    stored: int


class Packing:
    def __init__(self, blueprint: Blueprint, room: Room) -> None:
        self._blueprint, self.room = blueprint, room
        self._traits: dict[int, _Traits] = {}
        self._total_need = 0
        self._hungriest = 0, 1
        """The working bytes and the block size of the member whose block takes the most while it trains."""
        self.has_cut_blocks = False
        """For want of memory, a block has been made smaller than the blueprint's rule says."""

    def study(self, work: Iterable[Work], *, afresh: bool = False) -> None:
        """Learn what these members are like with their present values."""
        for one in work:
            known = None if afresh else self._traits.get(one.member)
            if known and known.need and known.params == one.params:
                continue
            blueprint, trainee = self._blueprint, Trainee(one.member, one.params, one.seed, one.data_seed)
            key = blueprint.key(trainee)
            if known and known.need and known.key == key:
                self._traits[one.member] = _Traits(one.params, *known[1:])
                continue
            need, working = blueprint.bytes(trainee), blueprint.working_bytes(trainee)
            block_size, stored = max(1, blueprint.block_size(trainee)), blueprint.stored_bytes(trainee)
            self.forget(one.member)
            self._traits[one.member] = _Traits(one.params, key, need, working, block_size, stored)
            self._total_need += need
            self._hungriest = max(self._hungriest, (working, block_size), key=math.prod)

    def forget(self, member: int) -> None:
        if known := self._traits.pop(member, None):
            self._total_need -= known.need

    def need(self, members: Iterable[int]) -> int:
        return sum(self._traits[member].need for member in members if member in self._traits)

    def largest_peak(self) -> int:
        """The most that one of the members takes while it trains."""
        return max((traits.need for traits in self._traits.values()), default=0) + self._hungriest[0]

    def stacks(self, members: Iterable[int]) -> bool:
        """Whether any of them would share a block with its like."""
        return any(self._traits[member].block_size > 1 for member in members)

    def key(self, member: int) -> Hashable:
        return self._traits[member].key

    def too_large(self, member: int) -> str | None:
        """Only what the whole device could never hold. Anything less is tried, as is a member that it has measured."""
        if (need := self._traits[member].need) <= self.room.capacity or self._blueprint.measures:
            return None
        return (
            f"Member {member} needs about {size(need)} to train, and the device has {size(self.room.capacity)}. "
            "Make the model or the batch smaller"
        )

    def fits(self, members: Collection[int] | None = None) -> bool:
        """Whether these members, or all, can be on the device at once."""
        if members is None:
            return self._has_room(len(self._traits), self._total_need)
        return self._has_room(len(members), self.need(members))

    def fits_another(self, members: Collection[int]) -> bool:
        """Whether there is room beside these members for one more like the largest."""
        largest = max((self.need([member]) for member in members), default=0)
        return self._has_room(len(members) + 1, self.need(members) + largest)

    def blocks(self, work: Iterable[Work], stage: Callable[[Work], Hashable]) -> list[list[Work]]:
        """Members of one kind at one stage share. Cutting from the front keeps that the same when some are done."""
        alike: dict[Hashable, list[Work]] = {}
        for one in sorted(work, key=lambda one: one.member):
            alike.setdefault((self._traits[one.member].key, stage(one)), []).append(one)
        blocks = []
        for group in alike.values():
            most = self._block_size(group[0].member)
            by_rule = min(len(group), self._traits[group[0].member].block_size, self.room.members or len(group))
            self.has_cut_blocks |= most < by_rule
            blocks += [group[start : start + most] for start in range(0, len(group), most)]
        return sorted(blocks, key=lambda block: block[0].member)

    def usual_block_size(self, work: Iterable[Work]) -> int:
        return statistics.median_high(self._block_size(one.member) for one in work)

    def wave(self, work: Sequence[Work]) -> list[list[Work]]:
        """The first blocks that fit together. They are whole, so that no member's arithmetic depends on the others."""
        wave: list[list[Work]] = []
        count = need = 0
        for block in self.blocks(work, lambda one: (one.step, one.until)):
            count, need = count + len(block), need + len(block) * self._traits[block[0].member].need
            if wave and not self._has_room(count, need):
                break
            wave.append(block)
        return wave

    def disk_bytes(self) -> int:
        # Two checkpoints stand while a third is written, and the best member is kept twice besides.
        sizes = [traits.stored for traits in self._traits.values()]
        return (3 if self.fits() else 4) * sum(sizes) + 3 * max(sizes, default=0)

    def _block_size(self, member: int) -> int:
        traits = self._traits[member]
        fitting = self.room.bytes // max(1, traits.need + traits.working)
        return max(1, min(traits.block_size, fitting, self.room.members or fitting))

    def _has_room(self, count: int, need: int) -> bool:
        """One block trains at a time, so all share the room to work in."""
        working, block_size = self._hungriest
        return need + working * min(count, block_size) <= self.room.bytes and count <= (self.room.members or count)
