"""PBT driven with scripted scores, and no training."""

import math

from support import small

from tui_hpt.config.clock import Clock
from tui_hpt.journal.events import Scores
from tui_hpt.journal.members import Members
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.pbt import Pbt
from tui_hpt.methods.ranking import Ranking


def play(score, *assignments, maximize=True, duration=lambda work: 1, loss=lambda work: 0, ends=lambda work: False):
    """Returns the method, with its table as `members` and the time that it took as `time`, and its replacements.

    Each member has a worker of its own. The metric `m` is `score(member, step)`, and the loss is `loss(work)`.
    """
    preset, ranking = small("pbt", "train.eval_every=1", *assignments), Ranking(maximize)
    method, members = Pbt(preset, Budget(preset, Clock(preset, 100), ranking), ranking), Members()
    members.score_column, members.requirements = "valid_m", preset.train.requirements
    method.members, method.time, made, under_way = members, 0, [], {}
    for event in method.founders():
        members.apply(event)
    while True:
        for one in method.suggest(members, 1):
            assert one.member not in members.busy
            members.busy.add(one.member)
            under_way.setdefault(method.time + duration(one), []).append(one)
        if not under_way:
            return method, made
        method.time = min(under_way)
        work = under_way.pop(method.time)
        numbers = [one.member for one in work]
        values = [value if math.isfinite(value := score(one.member, one.until)) else None for one in work]
        valid, ended = {"m": values, "loss": list(map(loss, work))}, [one.member for one in work if ends(one)]
        members.apply(Scores(numbers, [one.until for one in work], {}, valid, 0, 0, ended=ended))
        members.busy.difference_update(numbers)
        results = [members[number].last for number in numbers]
        method.budget.note(results)
        while decisions := method.on_results(members, results):
            for event in decisions:
                assert event.member not in members.busy
                assert members[event.donor].weights.shortfall <= members[event.member].weights.shortfall
            for event in decisions:
                members.apply(event)
            made += decisions
            results = []
