"""Spacing, grace and restarts, and what `train.require` and members that end do to PBT."""

import math
import shutil
from pathlib import Path

import pytest
from pbt_support import play
from support import ROOT, assert_survives_kills, events, exported, finish, resume, small, summary, table

from tui_hpt.config import library, loading
from tui_hpt.journal.runs import Run

TRUNCATION = "method.exploit=truncation"
MODES = pytest.mark.parametrize("mode", ["method.asynchronous=false", "method.asynchronous=true"])


def by_number(member, step):
    return member


@MODES
def test_spaced_comparisons_draw_closer_towards_the_end(mode):
    _, made = play(by_number, mode, TRUNCATION, "method.spacing=0.25", "train.steps=41")
    assert [event.step for event in made] == [1, 11, 19, 25, 29, 32, 35, 37, 38, 39, 40]


def test_a_diverged_member_does_not_wait_for_a_comparison():
    _, made = play(lambda member, step: math.nan if (member, step) == (3, 3) else 0, "method.spacing=0.5")
    assert [(event.step, event.member, event.reason) for event in made] == [(3, 3, "diverged")]


def test_spacing_gives_way_before_patience_ends_the_run():
    method, made = play(by_number, TRUNCATION, "method.spacing=0.5", "train.steps=1000", "train.patience=8")
    assert [event.step for event in made] == [1, 5, 6, 7, 8, 9]
    assert method.outcome(method.members) == "patience"


def test_an_extension_is_spaced_over_the_new_budget():
    run = resume(finish(small("pbt", TRUNCATION, "method.spacing=0.5", "train.steps=12")), "train.steps=68")
    assert [event["step"] for event in events(run, "replace")] == [4, 8, 36, 52, 60, 64]


@MODES
def test_by_default_no_score_counts_twice_against_a_member(mode):
    _, made = play(by_number, mode, "method.population=2", "method.window=5")
    assert [event.step for event in made] == [5, 10, 15, 20]


@pytest.mark.parametrize(("grace", "steps"), [("", range(1, 24)), (3, range(1, 24, 3))])
def test_truncation_gives_grace_only_when_asked(grace, steps):
    _, made = play(by_number, TRUNCATION, f"method.grace={grace}")
    assert [event.step for event in made] == list(steps)


def test_a_run_of_the_first_release_goes_on_without_grace():
    run = Run(Path(shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "run", "stored")).resolve())
    last_step = summary(run)["step"]
    later = [event for event in events(resume(run, "train.steps=80"), "replace") if event["step"] >= last_step]
    places = {(event["member"], event["step"]) for event in later}
    assert any((member, step + 2) in places for member, step in places), "one is replaced two rounds running"


@MODES
def test_a_stalled_population_restarts_its_worse_half_and_leaves_it_time(mode):
    options = mode, TRUNCATION, "method.population=8", "method.fraction=0.1", "method.restart_after=6"
    _, made = play(lambda member, step: member + min(step, 10), *options)
    restarts = [event for event in made if event.reason == "restart"]
    assert [(event.step, event.member) for event in restarts] == [(step, one) for step in (16, 22) for one in range(4)]
    assert {event.donor for event in restarts} <= {6, 7}
    assert [event for event in made if event.step >= 16] == restarts


def test_a_restart_brings_back_rates_that_had_sunk_to_the_floor():
    """The two take turns at copying and halving each other's rate."""
    options = TRUNCATION, "method.population=2", "method.start=[{lr = 0.2}, {lr = 0.2}]", "train.steps=40"
    halving = "method.explore=multiply", "method.factors=[0.5]", "method.restart_after=5"
    _, made = play(lambda member, step: min(step, 12) + 0.1 * ((member + step) % 2), *options, *halving)
    first = [event.reason for event in made].index("restart")
    assert made[first - 1].params["lr"] == pytest.approx(1e-4)
    assert made[first].params["lr"] > 3e-4


def test_a_schedule_with_restarts_replays_to_the_winners_score():
    options = "train.steps=80", "method.restart_after=1", "train.min_delta=0.2", "method.noise_share=0.3"
    run = finish(loading.load(ROOT / "examples" / "toy" / "preset.toml", options))
    assert "restart" in {event["reason"] for event in events(run, "replace")}
    Path("best.toml").write_text(exported(run, "preset"))
    assert summary(finish(loading.load(Path("best.toml"))))["best"]["valid"] == summary(run)["best"]["valid"]


@pytest.mark.slow
def test_twenty_kills_change_nothing():
    preset = table("pbt")
    preset["train"] |= {"steps": 40, "min_delta": 0.1}
    preset["method"] |= {"exploit": "truncation", "spacing": 0.2, "grace": 2, "restart_after": 3}
    assert {event["reason"] for event in events(finish(loading.build(preset, "test")), "replace")} == {
        "truncation",
        "restart",
    }
    assert_survives_kills(preset)


@MODES
def test_welch_copies_no_donor_that_is_further_from_the_requirements(mode):
    _, made = play(by_number, mode, "train.require=['loss <= 0.5']", loss=lambda work: work.member)
    assert all(event.donor < event.member for event in made)
    assert {event.donor for event in made if event.reason == "require"} == {0}


@MODES
@pytest.mark.parametrize("exploit", ["welch", "truncation", "tournament"])
def test_the_population_goes_on_without_members_that_have_ended(mode, exploit):
    method, made = play(by_number, mode, f"method.exploit={exploit}", ends=lambda one: one.until == 20 - 5 * one.member)
    assert all(event.step < 20 - 5 * max(event.member, event.donor) for event in made)
    assert (method.outcome(method.members), method.members.alive()) == ("budget", [])


@pytest.mark.slow
def test_digits_pbt_beats_random_search_and_its_rates_do_not_collapse():
    def run(*assignments):
        return summary(finish(loading.load(library.find("digits-pbt").path, ["train.steps=2000", *assignments])))

    ours, control = run(), run("method.name=random")
    assert ours["best"]["valid"]["accuracy"] > control["best"]["valid"]["accuracy"]
    assert ours["best"]["step"] > 1000
    assert min(stretch["params"]["lr"] for stretch in ours["result"]["schedule"]) > 1e-4
