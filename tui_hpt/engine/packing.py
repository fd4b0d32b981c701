"""Which members share a block, and which blocks fit on the device together."""

import statistics
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from tui_hpt.config.hyperparameters import Params
from tui_hpt.engine.block import Blueprint
from tui_hpt.engine.trainee import Trainee
from tui_hpt.text import size
from tui_hpt.work import Work


class _Traits(NamedTuple):
    params: Params
    key: Hashable
    need: int
    """Bytes of the device's memory; 0 while that is unknown."""
    block_size: int
    stored: int


class Packing:
    def __init__(self, blueprint: Blueprint, room: int, resident: int | None) -> None:
        """`room` is the device memory for members, in bytes. `resident` caps their number as well."""
        self._blueprint, self._room, self._resident = blueprint, room, resident
        self._traits: dict[int, _Traits] = {}
        self._total_need = 0

    def study(self, work: Iterable[Work]) -> None:
        """Learn what these members are like with their present values."""
        for one in work:
            known = self._traits.get(one.member)
            if known and known.need and known.params == one.params:
                continue
            blueprint, trainee = self._blueprint, Trainee(one.member, one.params, one.seed, one.data_seed)
            key = blueprint.key(trainee)
            if known and known.need and known.key == key:
                self._traits[one.member] = _Traits(one.params, *known[1:])
            else:
                sizes = blueprint.bytes(trainee), blueprint.block_size(trainee), blueprint.stored_bytes(trainee)
                self.forget(one.member)
                self._traits[one.member] = _Traits(one.params, key, *sizes)
                self._total_need += sizes[0]

    def forget(self, member: int) -> None:
        if known := self._traits.pop(member, None):
            self._total_need -= known.need

    def key(self, member: int) -> Hashable:
        return self._traits[member].key

    def too_large(self, member: int) -> str | None:
        if (need := self._traits[member].need) <= self._room:
            return None
        return (
            f"Member {member} needs about {size(need)} to train, and the device has {size(self._room)} for members. "
            "Make the model or the batch smaller"
        )

    def fits(self, members: Collection[int] | None = None) -> bool:
        """Whether these members, or all, can be on the device at once."""
        if members is None:
            return self._has_room(len(self._traits), self._total_need)
        need = sum(self._traits[member].need for member in members if member in self._traits)
        return self._has_room(len(members), need)

    def blocks(self, work: Iterable[Work], stage: Callable[[Work], Hashable]) -> list[list[Work]]:
        """Members of one kind at one stage share. Cutting from the front keeps that the same when some are done."""
        alike: dict[Hashable, list[Work]] = {}
        for one in sorted(work, key=lambda one: one.member):
            alike.setdefault((self._traits[one.member].key, stage(one)), []).append(one)
        blocks = []
        for group in alike.values():
            most = self._block_size(group[0].member)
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
        fitting = self._room // max(1, traits.need)
        return max(1, min(traits.block_size, fitting, self._resident or fitting))

    def _has_room(self, count: int, need: int) -> bool:
        return need <= self._room and count <= (self._resident or count)
