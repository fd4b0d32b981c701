"""The search in real runs."""

import numpy as np
import pytest
from search_support import PLANE, preset_of, simulate
from support import assert_survives_kills, events, finish, resume, small, summary, table, trials

from benchmarks.search import sleeper
from tui_hpt.config.loading import build
from tui_hpt.journal import log
from tui_hpt.journal.events import Scores


def test_members_start_and_go_on_stacked():
    run = finish(small("search", "method.trials=96"))
    batches = [event for event in log.events(run.journal) if isinstance(event, Scores)]
    assert max(len(batch.members) for batch in batches) == 16
    assert max(len(batch.members) for batch in batches if batch.steps[0] > 4) >= 4


@pytest.mark.slow
def test_kills_change_nothing_where_members_stack():
    assert_survives_kills(table("search") | {"method": {"name": "search", "trials": 48}})


def test_a_resume_adds_trials_and_keeps_the_earlier_ones():
    run = finish(small("search", "method.trials=12"))
    added = events(run, "add")
    resume(run, "method.trials=20")
    assert events(run, "add")[:12] == added
    assert summary(run)["result"]["trials"] == 20


def test_only_members_that_trained_to_the_end_are_complete():
    rows = trials(finish(small("search", "method.trials=20")))
    longest = str(max(int(row["steps"]) for row in rows))
    assert {row["status"] for row in rows if row["steps"] == longest} == {"complete"}
    assert {row["status"] for row in rows if row["steps"] != longest} == {"cut", "unfinished"}


def test_a_real_run_decides_as_the_simulation_does():
    def score(params, step):
        trainer = sleeper.Trainer(params, {})
        trainer.train(step, params)
        return trainer.evaluate()["score"]

    preset = preset_of(PLANE | {"seconds": 0}, member_steps=120)
    real = finish(build(preset.stored() | {"code": {"trainer": f"{sleeper.__file__}:Trainer"}}, "test"))
    simulated = simulate(preset, score).members.history
    for column in ("member", "step", "score"):
        np.testing.assert_array_equal(real.read().view.history[column], simulated[column])


@pytest.mark.parametrize(("given", "steps"), [("", [1, 3, 9, 18, 40]), ("[2, 8]", [2, 8, 40])])
def test_the_funnel_shows_the_rungs_that_the_search_has(given, steps):
    run = finish(small("search", "train.steps=40", "train.eval_every=1", f"method.rungs={given}"))
    assert [rung["step"] for rung in summary(run)["result"]["rungs"] if rung["step"] != 36] == steps
