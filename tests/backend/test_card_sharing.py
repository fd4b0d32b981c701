"""Workers that join a run's card, with the CPU as the card and its load made up."""

from pathlib import Path

import pytest
from support import finish, history, small, summary
from troubled_support import PBT, troubled

from tui_hpt import cards
from tui_hpt.backend import card_sharing
from tui_hpt.backend.crew import Crew, Worker
from tui_hpt.engine import messages as m

SLOW = "data.pause=0.03", "train.steps=30"


@pytest.fixture
def card(monkeypatch):
    """Each worker loads it by `load` percent, and it has room for `room`. `trained` gets the workers that have."""
    card = {"load": 30, "room": 8, "trained": set(), "crew": None}
    start, send, grow = Crew.start, Worker.send, card_sharing.CardSharing.grow

    def start_on_card(crew, *given):
        card["crew"] = crew
        ready = start(crew, *given)
        crew.workers[0].seat.cards = "0"
        return ready

    def spy(worker, command):
        if isinstance(command, m.Train):
            card["trained"].add(worker.seat.number)
        send(worker, command)

    monkeypatch.setattr(Crew, "start", start_on_card)
    monkeypatch.setattr(Worker, "send", spy)
    monkeypatch.setattr(cards, "load", lambda uuid: min(100, card["load"] * len(card["crew"].workers)))
    monkeypatch.setattr(card_sharing.CardSharing, "grow", lambda sharing, room_for: grow(sharing, card["room"]))
    monkeypatch.setattr(card_sharing, "READING_EVERY", 0)
    monkeypatch.setattr("tui_hpt.backend.queues.WORTH_MOVING", 0)
    return card


@pytest.mark.parametrize(("load", "room", "workers"), [(30, 8, 3), (30, 2, 2), (1, 8, 4), (60, 8, 1)])
@pytest.mark.slow
def test_as_many_workers_share_a_card_as_pay_fit_and_have_members(card, load, room, workers):
    card.update(load=load, room=room)
    run = finish(troubled(*PBT, *SLOW))
    assert len(card["crew"].workers) == workers and (len(card["trained"]) > 1) == (workers > 1)
    assert (f"{workers} workers now share it" in str(summary(run)["notes"])) == (workers > 1)
    assert history(run) == history(finish(troubled(*PBT, "train.steps=30", "compute.workers=1")))


@pytest.mark.parametrize("setting", ["compute.workers=1", "train.require=['latency_ms <= 20']"])
def test_a_card_is_not_shared_against_the_preset_or_where_members_are_timed(card, setting):
    preset = troubled(*SLOW, "train.steps=10", setting)
    Path("troubled.py").write_text(Path("troubled.py").read_text().replace('{"loss":', '{"latency_ms": 1, "loss":'))
    finish(preset)
    assert len(card["crew"].workers) + len(card["crew"].joining) == 1


@pytest.mark.usefixtures("own_code")
def test_members_that_stack_stay_with_one_worker(card):
    finish(small("random", "code.model=own.py:sequential", "train.steps=200"))
    assert len(card["crew"].workers) + len(card["crew"].joining) == 1


def test_a_worker_that_cannot_join_costs_the_run_nothing(card):
    preset = troubled(*SLOW)
    with Path("troubled.py").open("a") as file:
        file.write("assert first_time('imported'), 'the port is in use'\n")
    run = finish(preset)
    assert card["crew"].has_refused and card["trained"] == {0}
    assert summary(run)["status"] == "finished" and "share" not in str(summary(run)["notes"])


def test_half_of_the_workers_leave_when_memory_runs_out(card):
    card["load"] = 1
    run = finish(troubled(*SLOW, "train.steps=60", "data.trouble=memory", "data.once=true", "data.step=50"))
    assert Path("struck").exists() and len(card["trained"]) == 4 > len(card["crew"].workers)
    assert history(run) == history(finish(troubled("train.steps=60", "compute.workers=1")))


def test_a_search_uses_the_workers_that_join_and_recruits_no_more_than_they_can_train(card):
    search = "method.name=search", "method.trials=40", "params.lr=loguniform(0.01, 0.5)", "method.start="
    run = finish(troubled(*SLOW, "train.steps=12", *search))
    members = run.read().view.members
    assert len(card["trained"]) == 3 and len(members) == 40
    journal = run.journal.read_text()
    assert journal[: journal.rindex('"type":"add"')].count('"type":"scores"') >= 40 - 3
