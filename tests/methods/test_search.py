"""The search's decisions, on made-up scores."""

import math
import sys
from collections import Counter
from random import Random

import pytest
from search_support import PLANE, bowl, preset_of, simulate

from tui_hpt.config.base import Refusal
from tui_hpt.config.loading import build
from tui_hpt.config.space import identity
from tui_hpt.journal import events as ev

TWO_OBJECTIVES = {"metric": ["score", "cost"], "direction": ["max", "min"]}


def noisy(params, step):
    if params["x"] > 0.9:
        return math.nan
    scores = {"score": bowl(params, step) + Random(f"{params}{step}").gauss(0, 0.01), "cost": params["y"]}
    return scores | {"done": params["y"] < 0.1 and step == 2}


def values(run, name):
    return [member.params[name] for member in run.members.values()]


def steps_spent(run):
    return sum(member.last.step for member in run.members.values())


@pytest.mark.parametrize(
    ("settings", "stack"),
    [
        ({"trials": 40}, 1),
        ({"member_steps": 150}, 1),
        ({"trials": 60}, 8),
        ({"member_steps": 300, "steps": 200}, 4),
        ({"member_steps": 150, "pause": False}, 1),
        ({"trials": 48, "pause": False}, 8),
        ({"trials": 25, "sampler": "tpe"}, 1),
        ({"trials": 25, "sampler": "random"}, 1),
        ({"trials": 25, "train": TWO_OBJECTIVES | {"require": ["cost >= 0.3"]}}, 1),
    ],
)
def test_a_restart_after_every_result_changes_nothing(settings, stack):
    whole = simulate(preset_of(**settings), noisy, stack=stack)
    broken = simulate(preset_of(**settings), noisy, stack=stack, restart_every=1)
    assert whole.events == broken.events


def test_it_finds_the_optimum_for_a_small_share_of_the_steps():
    run = simulate(preset_of(trials=60))
    best = run.members[run.best.member]
    assert math.dist(best.params.values(), (0.3, 0.7)) < 0.06
    assert best.at == 27
    assert steps_spent(run) < 60 * 27 / 5


@pytest.mark.parametrize("sampler", ["auto", "tpe"])
def test_a_model_draws_better_values_than_the_priors_do(sampler):
    run = simulate(preset_of(trials=50, steps=1, sampler=sampler))
    scores = run.members.history["score"]
    assert scores[30:].mean() > scores[:10].mean() + 0.05


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize(
    "budget",
    [
        {"trials": 1},
        {"trials": 2},
        {"trials": 10},
        {"member_steps": 27},
        {"member_steps": 40},
        {"train": {"max_time": 45}},
    ],
)
def test_a_small_budget_still_trains_a_member_to_the_end(budget, workers):
    if budget == {"member_steps": 27}:
        workers = 1
    run = simulate(preset_of(workers=workers, **budget))
    assert run.members.history["at"].max() == 27


@pytest.mark.parametrize(("workers", "stack"), [(1, 1), (8, 1), (2, 8)])
@pytest.mark.parametrize("member_steps", [1, 5, 100, 333])
def test_member_steps_are_used_and_never_exceeded(member_steps, workers, stack):
    run = simulate(preset_of(member_steps=member_steps, workers=workers), noisy, stack=stack)
    assert steps_spent(run) == member_steps


def test_member_steps_that_reach_no_score_are_refused():
    with pytest.raises(Refusal, match="takes 9 steps"):
        simulate(preset_of(member_steps=8, train={"eval_every": 9}))


def test_more_trials_go_on_from_what_was_learnt():
    run = simulate(preset_of(trials=20))
    before = run.best.score
    run.preset = preset_of(trials=60)
    assert len(run.run().members) == 60
    assert run.best.score > before
    assert run.best.at == 27


def test_a_higher_limit_lets_the_best_member_go_on():
    run = simulate(preset_of(trials=20))
    winner = run.best.member
    run.preset = preset_of(trials=20, steps=60)
    assert run.run().members[winner].at == 60


@pytest.mark.parametrize(("score", "share"), [(noisy, 1 / 5), (lambda params, step: 1.0, 1 / 2)])
def test_few_members_keep_their_state(score, share):
    run = simulate(preset_of(trials=300, sampler="random"), score)
    assert run.most_alive <= 12
    assert steps_spent(run) < 300 * 27 * share


@pytest.mark.parametrize("workers", [1, 4])
def test_members_that_cannot_pause_train_without_a_break(workers):
    run = simulate(preset_of(trials=60, pause=False, workers=workers), noisy)
    seconds = {number: [] for number in run.members}
    for event in run.events:
        if isinstance(event, ev.Scores):
            seconds[event.members[0]].append(event.seconds)
    assert all(times[-1] - times[0] == len(times) - 1 for times in seconds.values())
    assert run.members[run.best.member].at == 27
    assert steps_spent(run) < 60 * 27 / 3


def script_preset(**method):
    table = {"code": {"command": "python train.py"}, "params": PLANE, "train": {"metric": "score", "direction": "max"}}
    return build(table | {"method": {"name": "search"} | method}, "test")


def test_scripts_of_unknown_length_are_stopped_early():
    run = simulate(script_preset(trials=60), length=27)
    assert run.members[run.best.member].done
    assert math.dist(run.members[run.best.member].params.values(), (0.3, 0.7)) < 0.1
    assert steps_spent(run) < 60 * 27 / 3


@pytest.mark.parametrize("length", [1, 3])
def test_a_script_is_not_cut_at_its_last_score(length):
    run = simulate(script_preset(trials=30), length=length)
    assert {member.dropped.reason for member in run.members.values() if member.at == length} == {"ended"}


def test_scripts_with_one_score_draw_what_members_of_one_step_do():
    scripts, trainers = simulate(script_preset(trials=30), length=1), simulate(preset_of(trials=30, steps=1))
    assert values(scripts, "x") == values(trainers, "x")


@pytest.mark.parametrize("length", [1, 12])
def test_a_restart_changes_nothing_where_scripts_end_after_their_last_score(length):
    whole = simulate(script_preset(trials=40), length=length)
    assert whole.events == simulate(script_preset(trials=40), length=length, restart_every=1).events


def test_a_curve_that_levels_off_below_the_leader_is_stopped_between_rungs():
    def score(params, step):
        return 0.5 * min(step, 2) if params["x"] else step / 4

    settings = {"params": {"x": "choices([0, 1])"}, "steps": 50, "start": [{"x": 0}]}
    run = simulate(preset_of(trials=1, **settings), score)
    run.preset = preset_of(trials=2, **settings)
    loser = run.run().members[1]
    assert (loser.dropped.reason, loser.at) == ("cut", 6)


def test_a_late_rise_that_all_curves_share_stops_no_better_member():
    run = simulate(preset_of(trials=60), lambda params, step: bowl(params, 1) + (step > 20))
    assert math.dist(run.members[run.best.member].params.values(), (0.3, 0.7)) < 0.05


@pytest.mark.parametrize("length", [lambda params: 1, lambda params: 1 + round(20 * params["x"])])
def test_members_may_end_by_themselves_long_before_the_limit(length):
    def score(params, step):
        return {"score": bowl(params, step), "done": step >= length(params)}

    run = simulate(preset_of(trials=60, steps=10**6), score)
    assert run.members[run.best.member].done
    assert math.dist(run.members[run.best.member].params.values(), (0.3, 0.7)) < 0.1
    assert steps_spent(run) < 60 * 6


@pytest.mark.parametrize("sampler", ["auto", "tpe", "random"])
@pytest.mark.parametrize(("workers", "stack"), [(1, 1), (5, 1), (2, 8)])
def test_a_finite_space_is_used_up_without_a_repeat(sampler, workers, stack):
    params = {
        "kind": "choices(['a', 'b', [1]])",
        "size": "loguniform(1, 12, discrete=True)",
        "on": "choices([true, false])",
    }
    preset = preset_of(params, when={"size": "kind != 'a'"}, trials=100, steps=3, sampler=sampler, workers=workers)
    run = simulate(preset, lambda params, step: params.get("size", 5) + params["on"], stack=stack)
    assert Counter(identity(one.params) for one in run.members.values()) == Counter(map(identity, preset.space.grid()))


def test_it_begins_with_the_given_values():
    run = simulate(preset_of(trials=5, start=[{"x": 0.25, "y": 0.5}, {"x": 1}]))
    assert values(run, "x")[:2] == [0.25, 1]


@pytest.mark.parametrize("direction", ["max", "min"])
def test_it_learns_from_inherited_trials(direction):
    rng, sign = Random(0), 1 if direction == "max" else -1
    drawn = [{"x": rng.random(), "y": rng.random()} for _ in range(40)]
    inherited = [ev.Trial(params, sign * bowl(params, 1), length=1) for params in drawn]
    inherited.append(ev.Trial({"x": 1.0, "y": 0.0}, 0, diverged=True))
    preset = preset_of(trials=6, steps=1, train={"direction": direction})
    run = simulate(preset, lambda params, step: sign * bowl(params, step), inherited=inherited)
    assert min(math.dist(one.params.values(), (0.3, 0.7)) for one in run.members.values()) < 0.05


def test_inherited_configurations_come_last():
    inherited = [ev.Trial({"x": x}, x) for x in range(12)]
    preset = preset_of({"x": "uniform(0, 14, discrete=True)"}, trials=4, steps=1)
    run = simulate(preset, lambda params, step: params["x"], inherited=inherited)
    assert sorted(values(run, "x")[:3]) == [12, 13, 14]


def test_it_does_not_keep_drawing_values_that_were_stopped():
    points = [tuple(one.params.values()) for one in simulate(preset_of(trials=60)).members.values()]
    poor = [point for point in points if math.dist(point, (0.3, 0.7)) > 0.25]
    assert max(sum(math.dist(one, other) < 0.05 for other in poor) for one in poor) <= 3


def test_it_keeps_away_from_failures():
    run = simulate(preset_of(trials=50, steps=1), lambda p, step: math.nan if p["x"] > 0.5 else bowl(p, step))
    assert sum(x > 0.5 for x in values(run, "x")[20:]) <= 5


@pytest.mark.parametrize("train", [{}, TWO_OBJECTIVES | {"require": ["cost < 1"]}])
@pytest.mark.parametrize("score", [math.nan, 0.0, 1e308])
def test_scores_that_tell_nothing_do_no_harm(score, train):
    def scores(params, step):
        return {"score": math.copysign(score, params["x"] - 0.5), "cost": 1.0}

    run = simulate(preset_of(trials=25, train=train), scores)
    assert len(set(values(run, "x"))) > 8
    assert run.method.outcome(run.members) == ("diverged" if math.isnan(score) else "budget")


def test_members_that_start_together_differ():
    run = simulate(preset_of(trials=48, steps=1, workers=8))
    points = list(zip(values(run, "x"), values(run, "y"), strict=True))[18:26]
    assert min(math.dist(one, other) for one in points for other in points if one is not other) > 0.01


@pytest.mark.parametrize("steps", [1, 27])
def test_it_finds_the_best_that_meets_a_requirement(steps):
    preset = preset_of(trials=60, steps=steps, train={"require": ["cost <= 0.2"]})
    run = simulate(preset, lambda params, step: {"score": bowl(params, step), "cost": params["y"]})
    met = [one for one in run.members.values() if not one.last.shortfall and one.at == steps]
    assert min(math.dist(one.params.values(), (0.3, 0.2)) for one in met) < 0.06


@pytest.mark.parametrize("steps", [1, 27])
def test_with_two_objectives_it_covers_the_front(steps):
    """The front is y = 0, along which x trades one objective for the other."""

    def scores(params, step):
        return {"score": params["x"] - params["y"] - 0.1 / step, "cost": params["x"] ** 2 + params["y"]}

    run = simulate(preset_of(trials=70, steps=steps, train=TWO_OBJECTIVES), scores)
    on_front = [one.params["x"] for one in run.members.values() if one.params["y"] < 0.02 and one.at == steps]
    assert {min(int(4 * x), 3) for x in on_front} == {0, 1, 2, 3}


def test_members_that_stack_train_in_blocks():
    run = simulate(preset_of(trials=200), stack=100)
    assert steps_spent(run) / len(run.blocks) > 6
    assert run.best.at == 27


def test_members_of_many_shapes_are_asked_for_one_by_one():
    preset = preset_of(trials=60)
    preset = preset.model_copy(update={"code": preset.code.model_copy(update={"mutable": []})})
    assert set(map(len, simulate(preset, stack=100).blocks)) == {1}


def test_tpe_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "tui_hpt.methods.search.tpe", raising=False)
    with pytest.raises(Refusal, match=r"hpt-tui\[tpe\]"):
        simulate(preset_of(PLANE, trials=5, sampler="tpe"))


@pytest.mark.parametrize("pause", [True, False])
def test_first_scores_that_are_all_equal_stop_nobody_for_their_number(pause):
    def from_before_training(params, step):
        return -1.0 if step == 1 else bowl(params, step)

    members = simulate(preset_of(trials=40, pause=pause), from_before_training).members
    assert sum(member.last.step > 1 for member in members.values()) >= 38
    assert max(member.last.score for member in members.values()) > -0.02
