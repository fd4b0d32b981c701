"""A name stands for one state, whatever is steered or stopped meanwhile."""

from pathlib import Path

from support import small

from tui_hpt.config.clock import Clock
from tui_hpt.data.reading import DataReader
from tui_hpt.engine import messages as m
from tui_hpt.engine.worker.worker import Worker
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import Members
from tui_hpt.methods.budget import Budget
from tui_hpt.methods.ranking import Ranking
from tui_hpt.work import Work


def scored(*steps):
    members = Members()
    for member in range(len(steps)):
        members.apply(ev.Add(member, {}, member, 0))
    members.apply(ev.Scores([*members], [*steps], {}, {"score": [1.0] * len(steps)}, 0, 0))
    return members


def test_a_worker_does_not_offer_a_state_that_it_is_still_training(monkeypatch):
    monkeypatch.setattr("tui_hpt.engine.worker.worker.prepare_process", lambda *_: None)  # It would change this thread.
    preset = small("train")
    worker = Worker(
        m.Start(preset.stored(), str(Path.cwd()), m.Seat()), preset, lambda: DataReader(preset).result(print), 0
    )
    work = Work(0, preset.space.complete({}), 0, 0, None, 0, 500)
    reply = worker.handle(m.Train(7, [work], 500, {}, set(), True))
    assert reply.value.scores is None and not reply.gained
    while reply.value.scores is None:
        reply = worker.handle(m.Continue())
    assert reply.gained == {(0, 7)}


def test_a_method_copies_what_a_steered_donor_held_before_the_round():
    members = scored(2, 2, 2, 2)
    for member, donor, reason in ((0, 1, "steered"), (0, 2, "truncation"), (3, 0, "truncation")):
        members.apply(ev.Replace(2, member, donor, reason, {}, {}, 1.0, 1.0))
    assert [member.weights.member for member in members.values()] == [2, 1, 2, 1]


def test_a_round_ends_when_a_smaller_budget_has_left_members_at_different_steps():
    preset = small("pbt", "train.steps=30")
    assert Budget(preset, Clock(preset, None), Ranking(True)).in_rounds(scored(30, 40)) == []
