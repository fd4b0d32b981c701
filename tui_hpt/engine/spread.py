"""A population that is spread over workers, each of which holds a local one. States move between them directly."""

import contextlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import ray

from tui_hpt.config.hyperparameters import Params
from tui_hpt.engine import storage
from tui_hpt.engine.block import refuse
from tui_hpt.engine.cluster import Cluster, fetch
from tui_hpt.engine.local import LocalPopulation as Local
from tui_hpt.engine.population import Member, Population, Score, Snapshot, State, WorkerLost
from tui_hpt.engine.shelf import Shelf

_Arguments = ParamSpec("_Arguments")
_Method = Callable[Concatenate[Local, _Arguments], object]

_OWN_FILE = 4_000_000
"""Bytes from which a state goes to disk as it arrives, so that the runner never holds many."""


class _Remote(Snapshot):
    """Its state stays in the worker's object store until a checkpoint wants it."""

    def __init__(self, member: Member, reference: Any) -> None:
        self.member, self.reference = member, reference

    @cached_property
    def state(self) -> State:  # type: ignore[override]
        return fetch(self.reference)


class SpreadPopulation(Population):
    def __init__(self, cluster: Cluster, scratch: Path, horizon: Callable[[], int]) -> None:
        self.members = {}
        self._cluster, self._actors, self._scratch, self._horizon = cluster, cluster.actors, scratch, horizon
        self._owners: dict[int, int] = {}
        self._targets: dict[int, dict[int, int]] = {}
        self._training: dict[Any, int] = {}
        """The calls under way, and their workers."""
        self._unfinished: set[int] = set()
        self._sent: list[Any] = []
        """Calls that nobody waits for. Their errors surface with the next answer."""
        self._objections: dict[int, list[list[str]]] = {}
        self._speeds = [0.0] * len(self._actors)

    def add(self, members: Sequence[Member]) -> None:
        self._enrol(members, {})
        shares = self._by_worker(member.id for member in members)
        self._reported({at: self._report(at, Local.add, self._of(share)) for at, share in shares.items()})

    def waves(self, members: Sequence[int]) -> list[list[int]]:
        each = self._get([self._call(at, Local.waves, share) for at, share in self._by_worker(members).items()])
        return [sorted(member for wave in waves for member in wave) for waves in zip_longest(*each, fillvalue=[])]

    def train(self, targets: Mapping[int, int]) -> Iterator[int]:
        self._balance(list(targets))
        self._targets = {at: {one: targets[one] for one in share} for at, share in self._by_worker(targets).items()}
        self._unfinished = set(self._targets)
        yield 0
        while self._unfinished:
            for at in self._unfinished - set(self._training.values()):
                self._training[self._actors[at].train.remote(self._targets[at])] = at
            yield self._collect(ray.wait(list(self._training), timeout=0.2)[0])

    def settle(self) -> int:
        return self._collect(list(self._training))

    def evaluate(self, *, valid: bool = True, train: bool = False) -> dict[int, Score]:
        calls = {at: self._report(at, Local.evaluate, valid=valid, train=train) for at in self._targets}
        return dict(sorted(pair for scores in self._reported(calls) for pair in scores.items()))

    def copy(self, copies: Mapping[int, tuple[int, Params]]) -> None:
        shares = self._by_worker(copies)
        guests = {
            at: {copies[one][0] for one in share if self._owners[copies[one][0]] != at} for at, share in shares.items()
        }
        # An actor takes its calls in order, so each donor is read before anything on its worker is replaced.
        donors = {
            donor: self._call(self._owners[donor], Local.snapshot, donor) for donor in set().union(*guests.values())
        }
        self._reported(
            {
                at: self._actors[at].copy.remote({one: copies[one] for one in share}, *map(donors.get, guests[at]))
                for at, share in shares.items()
            }
        )

    def retune(self, member: int, params: Params) -> None:
        self.members[member].params = params
        self._sent.append(self._call(self._owners[member], Local.retune, member, params))

    def drop(self, member: int) -> None:
        del self.members[member]
        self._sent.append(self._call(self._owners.pop(member), Local.drop, member))

    def snapshot(self, member: int) -> Snapshot:
        return _Remote(replace(self.members[member]), self._actors[self._owners[member]].state.remote(member))

    def test(self, snapshot: Snapshot) -> dict[str, float] | None:
        return self._on_snapshot(Local.test, snapshot)

    def weights(self, snapshot: Snapshot) -> dict[str, Any]:
        return self._on_snapshot(Local.weights, snapshot)

    def rates(self) -> dict[int, list[float]]:
        each = self._get([self._call(at, Local.rates) for at in self._targets])
        return dict(sorted(pair for rates in each for pair in rates.items()))

    def kind(self, member: int) -> Hashable:
        return fetch(self._call(self._owners[member], Local.kind, member))

    def step_seconds(self, member: Member) -> float:
        return fetch(self._call(self._owners[member.id], Local.step_seconds, member))

    def disk_bytes(self) -> int:
        return sum(self._get([self._call(at, Local.disk_bytes) for at in range(len(self._actors))]))

    def workers(self) -> list[tuple[str, str, int, float]]:
        shares = self._by_worker(self.members)
        return [
            (machine["host"], machine["place"], len(shares.get(at, ())), self._speeds[at])
            for at, machine in enumerate(self._cluster.machines)
        ]

    def save(self, folder: Path) -> None:
        """In the form that a local population saves, so that a run resumes with any number of workers."""
        # Members may have failed since their last scores.
        self._reported({at: self._report(at, Local.settle) for at in self._by_worker(self.members)})
        with contextlib.closing(Shelf(self._scratch)) as shelf:
            for turn in zip_longest(*self._by_worker(self.members).values()):
                members = [member for member in turn if member is not None]
                states = self._get([self._actors[self._owners[member]].state.remote(member) for member in members])
                for member, state in zip(members, states, strict=True):
                    if state:
                        shelf.put(member, state, on_disk=storage.size(state) > _OWN_FILE)
            shelf.save(folder, self.members.values(), {}, owners=self._owners, workers=len(self._actors))

    def load(self, folder: Path) -> None:
        with contextlib.closing(Shelf(self._scratch)) as shelf:
            members, more = shelf.load(folder)
            # Who shares a block decides how sums round, so members go back to the workers that they had.
            self._enrol(members, more["owners"] if more.get("workers") == len(self._actors) else {})
            for member in members:
                self._get(
                    [self._call(self._owners[member.id], Local.adopt, Snapshot(member, shelf.get(member.id) or {}))]
                )

    def close(self) -> None:
        with contextlib.closing(self._cluster), contextlib.suppress(WorkerLost):
            closing = [actor.close.remote() for actor in self._actors]
            ray.wait(closing, num_returns=len(closing), timeout=10)

    def _enrol(self, members: Sequence[Member], owners: Mapping[int, int]) -> None:
        """Dealing members out in turn gives each worker the same mix of shapes."""
        self._sent += [actor.set_horizon.remote(self._horizon()) for actor in self._actors]
        for member in members:
            self.members[member.id] = member
            self._owners[member.id] = owners.get(member.id, member.id % len(self._actors))

    def _balance(self, members: list[int]) -> None:
        """Once members have been stopped, move others to the workers that would stand idle, if they fit there."""
        shares: list[list[int]] = [[] for _ in self._actors]
        for member in members:
            shares[self._owners[member]].append(member)
        while len(most := max(shares, key=len)) - len(least := min(shares, key=len)) > 1:
            source, target = self._owners[most[-1]], shares.index(least)
            (_, [need]), (room, _) = self._get(
                [self._call(source, Local.spare, most[-1:]), self._call(target, Local.spare, least)]
            )
            if need > room:
                return
            least.append(member := most.pop())
            self._owners[member] = target
            self._sent.append(self._call(target, Local.adopt, self._call(source, Local.snapshot, member)))
            self._sent.append(self._call(source, Local.drop, member))

    def _collect(self, calls: list[Any]) -> int:
        total = 0
        for call in calls:
            at, [(reached, seconds, done)] = self._training.pop(call), self._get([call])
            steps = sum(step - self.members[member].step for member, step in reached.items())
            for member, step in reached.items():
                self.members[member].step = step
            self._speeds[at] = steps / seconds if steps else self._speeds[at]
            self._unfinished -= {at} if done else set()
            total += steps
        return total

    def _reported(self, calls: Mapping[int, Any]) -> list[Any]:
        results = []
        for at, (result, members, objections) in zip(calls, self._get(list(calls.values())), strict=True):
            results.append(result)
            self._objections[at] = objections
            for member in members:
                vars(self.members[member.id]).update(vars(member))
        # A name that any one worker's members read does matter.
        for stage in zip(*self._objections.values(), strict=False):
            refuse(set.intersection(*map(set, stage)))
        return results

    def _on_snapshot(self, method: _Method[[Snapshot]], snapshot: Snapshot) -> Any:
        state = snapshot.reference if isinstance(snapshot, _Remote) else snapshot.state
        return fetch(self._actors[0].on_snapshot.remote(method, snapshot.member, state))

    def _call(self, at: int, method: _Method[_Arguments], *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Any:
        """Have a worker's population do something. Returns a reference to the result."""
        return self._actors[at].call.remote(method, *args, **kwargs)

    def _report(self, at: int, method: _Method[_Arguments], *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Any:
        """The same, for `_reported` to read."""
        return self._actors[at].report.remote(method, *args, **kwargs)

    def _get(self, calls: list[Any]) -> list[Any]:
        sent, self._sent = self._sent, []
        return fetch(sent + calls)[len(sent) :]

    def _by_worker(self, members: Iterable[int]) -> dict[int, list[int]]:
        shares: dict[int, list[int]] = {}
        for member in members:
            shares.setdefault(self._owners[member], []).append(member)
        return shares

    def _of(self, numbers: list[int]) -> list[Member]:
        return [self.members[number] for number in numbers]
