from pathlib import Path

import pytest
import torch
from support import small

from tui_hpt.data import sources
from tui_hpt.engine import devices
from tui_hpt.engine.local import LocalPopulation
from tui_hpt.engine.mlp import MlpBlueprint
from tui_hpt.engine.population import Member
from tui_hpt.engine.task import Task
from tui_hpt.errors import InputError


def population(each, resident=None, room=10**9):
    task = Task(small(), sources.load(small()), torch.device("cpu"), lambda params: 100)
    made = LocalPopulation(MlpBlueprint(task), Path("swap"), room, resident)
    made.add([Member(at, {"hidden": [6], "batch_size": 16} | params, at, 0) for at, params in enumerate(each)])
    return made


def train(made, step):
    for wave in made.waves(list(made.members)):
        sum(made.train(dict.fromkeys(wave, step)))
        made.evaluate()
    return [made.snapshot(member).state["stack"] for member in made.members]


@pytest.mark.parametrize("resident", [None, 1])
def test_copies_read_the_population_as_it_stood_and_share_no_memory(resident):
    made = population([{"lr": 0.01}, {"lr": 0.02}, {"lr": 0.03, "hidden": [3, 3]}], resident)
    before = train(made, 5)
    params = [member.params for member in made.members.values()]
    made.copy({0: (1, params[1]), 1: (2, params[2] | {"lr": 0.0}), 2: (0, params[0])})
    for member, donor in ((0, 1), (1, 2), (2, 0)):
        assert torch.equal(made.snapshot(member).state["stack"], before[donor])  # Adam's averages included

    made.copy({2: (1, params[2])})
    frozen, moving = train(made, 10)[1:]
    weights = len(frozen) // 3
    assert torch.equal(frozen[:weights], before[2][:weights]), "the new rate of 0 wins over the donor's"
    assert not torch.equal(moving[:weights], before[2][:weights])


def test_members_may_be_at_different_steps():
    made, together = population([{}, {}]), population([{}, {}])
    assert sum(made.train({0: 3, 1: 7})) == 10
    assert {member: score.step for member, score in made.evaluate().items()} == {0: 3, 1: 7}
    torch.testing.assert_close(train(made, 9), train(together, 9))


def test_a_dropped_member_costs_nothing():
    made = population([{}, {}, {}])
    train(made, 2)
    made.drop(1)
    assert sum(made.train({0: 4, 2: 4})) == 4
    assert list(made.evaluate()) == [0, 2]


def test_momentum_can_fall_to_exactly_zero_and_rise_again():
    made = population([{"optimizer": "sgd", "momentum": 0.5}] * 2)
    for step, momentum in ((3, 0.0), (6, 0.5), (9, 0.5)):
        assert all(state.isfinite().all() for state in train(made, step))
        made.retune(0, made.members[0].params | {"momentum": momentum})


def test_a_member_that_cannot_fit_is_refused_with_its_estimate():
    with pytest.raises(InputError, match=r"needs about 85\.9 GB"):
        population([{"hidden": [65536, 65536]}])


@pytest.mark.parametrize("name", ["cuda:63", *["mps"] * (not torch.backends.mps.is_available())])
def test_an_absent_device_is_an_error(name):
    with pytest.raises(InputError, match=name):
        devices.choose(name)
