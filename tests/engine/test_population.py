import math
from pathlib import Path

import pytest
import torch
from support import finish, small

from tui_hpt.data import sources
from tui_hpt.engine.mlp.blueprint import MlpBlueprint
from tui_hpt.engine.training.task import Task
from tui_hpt.engine.worker.packing import Packing, Room
from tui_hpt.engine.worker.population import Population
from tui_hpt.errors import InputError
from tui_hpt.work import Work


class Members:
    """A population, and the little of the runner that it takes to drive one."""

    def __init__(self, each, resident=None):
        blueprint = MlpBlueprint(Task(small(), sources.load(small()), torch.device("cpu"), lambda params: 100))
        self.packing = Packing(blueprint, Room(10**9, 10**9, resident))
        self.population = Population(blueprint, self.packing, Path("swap"))
        self.params = {at: {"hidden": [6], "batch_size": 16} | params for at, params in enumerate(each)}
        self.holds, self.batch = dict.fromkeys(self.params, (None, 0)), 0

    def train(self, targets):
        """Returns the member-steps that it took."""
        waiting = [Work(at, self.params[at], at, 0, *self.holds[at], until) for at, until in targets.items()]
        steps = 0
        while waiting:
            self.packing.study(waiting)
            work = [one for block in self.packing.wave(waiting) for one in block]
            waiting, self.batch = [one for one in waiting if one not in work], self.batch + 1
            keep = {state for at, (state, _) in self.holds.items() if at not in [one.member for one in work]}
            self.population.begin(self.batch, work, {}, keep)
            assert self.population.train(math.inf)
            steps += self.population.member_steps()
            self.holds |= {one.member: ((one.member, self.batch), one.step) for one in self.population.evaluate()}
        return steps

    def states_at(self, step):
        self.train(dict.fromkeys(self.holds, step))
        return [self.population.state(state)["stack"] for state, _ in self.holds.values()]


@pytest.mark.parametrize("resident", [None, 1])
def test_copies_read_the_population_as_it_stood_and_share_no_memory(resident):
    made = Members([{"lr": 0.01}, {"lr": 0.02}, {"lr": 0.03, "hidden": [3, 3]}], resident)
    before, donors = made.states_at(5), {0: 1, 1: 2, 2: 0}
    made.holds = {member: made.holds[donor] for member, donor in donors.items()}
    made.params = {member: made.params[donor] | {"lr": 0.0} for member, donor in donors.items()}
    for member, state in enumerate(made.states_at(10)):
        weights = len(state) // 3
        assert torch.equal(state[:weights], before[donors[member]][:weights]), "the new rate wins over the donor's"

    made.holds[2], made.params[2] = made.holds[1], made.params[1] | {"lr": 0.03}
    frozen, moving = made.states_at(15)[1:]
    weights = len(frozen) // 3
    assert torch.equal(frozen[:weights], before[2][:weights])
    assert not torch.equal(moving[:weights], before[2][:weights])


def test_a_copy_takes_the_optimizers_state_too():
    made, alone = Members([{}, {}]), Members([{}])
    made.states_at(5)
    made.holds[1] = made.holds[0]
    torch.testing.assert_close(made.states_at(10)[1], (alone.states_at(5) and alone.states_at(10))[0])


def test_members_may_be_at_different_steps():
    made, together = Members([{}, {}]), Members([{}, {}])
    assert made.train({0: 3, 1: 7}) == 10
    torch.testing.assert_close(made.states_at(9), together.states_at(9))


def test_a_dropped_member_costs_nothing():
    made = Members([{}, {}, {}])
    made.states_at(2)
    del made.holds[1]
    assert made.train({0: 4, 2: 4}) == 4
    assert made.population.held() == {state for state, _ in made.holds.values()}


def test_momentum_can_fall_to_exactly_zero_and_rise_again():
    made = Members([{"optimizer": "sgd", "momentum": 0.5}] * 2)
    for step, momentum in ((3, 0.0), (6, 0.5), (9, 0.5)):
        assert all(state.isfinite().all() for state in made.states_at(step))
        made.params[0] = made.params[0] | {"momentum": momentum}


def test_a_member_that_cannot_fit_is_refused_with_its_estimate():
    with pytest.raises(InputError, match=r"needs about \d+\.\d GB"):
        finish(small("train", "params.hidden=[65536, 65536, 65536, 65536, 65536, 65536, 65536, 65536]"))
