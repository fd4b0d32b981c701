"""Write what the backend reports into the journal, and choose the winner."""

import math
from collections.abc import Callable

from tui_hpt.backend.base import Lost, Scored
from tui_hpt.config.secrets import environment_values, hidden
from tui_hpt.journal import events as ev
from tui_hpt.journal.members import UNTRAINED, Result
from tui_hpt.methods.base import Method
from tui_hpt.methods.judges import judge_for
from tui_hpt.runner.checks import EarlyChecks
from tui_hpt.runner.record import Record
from tui_hpt.runner.twins import Twins
from tui_hpt.work import Score


class Scribe:
    def __init__(self, record: Record, method: Method, log: Callable[[list[int], str], None]) -> None:
        """`log` adds text to some members' logs."""
        self._record, self._view, self._log = record, record.view, log
        self._judge, self._clock = judge_for(method), method.budget.clock
        headcount = (
            method.config.headcount(method.preset, self._clock.ticks)
            if method.config.recruits
            else len(record.view.members)
        )
        self.checks = EarlyChecks(record.view, headcount)
        self._twins = Twins(record.view)
        self._secrets = environment_values(record.view.stored_preset)
        self._winner = UNTRAINED
        self._barred = {one.id: one.row for one in self._view.members.values() if one.dropped and one.dropped.error}
        """By member, the row up to which its weights cannot be had, and so cannot win."""

    def hide(self, text: str) -> str:
        """Values from the environment are stored nowhere."""
        return hidden(text, self._secrets)

    def write_scores(self, scored: Scored, seconds: float) -> list[Result]:
        members, scores = self._view.members, scored.scores
        for score in scores:
            if not score.error and (lack := self.checks.missing_score(score)):
                score.error, score.train, score.valid = lack, {}, {}
                self._log([score.member], lack)
        sound = [score for score in scores if not score.error]
        self.checks.before_journalling(None if sound else self.hide(scores[0].error or ""))
        member_steps = self._view.member_steps + sum(one.step - members[one.member].weights.step for one in sound)
        event = ev.Scores(
            [score.member for score in scores],
            [score.step for score in scores],
            _columns([score.train for score in scores]),
            _columns([score.valid for score in scores]),
            seconds,
            member_steps,
            {score.member: self.hide(score.error) for score in scores if score.error},
            scored.batch,
            [score.member for score in sound if score.ended],
            round(scored.seconds, 4),
            scored.worker,
        )
        self._record.append([event, *self._probes(scored, sound)] if scored.rates else [event])
        self.checks.after_scores(event)
        for note in self._twins.notes(sound):
            self._record.append([ev.Note(note)])
        return [members[score.member].last for score in scores]

    def choose_winner(self, results: list[Result]) -> None:
        """Journal a new winner, if there is one among these results."""
        view = self._view
        if view.best:
            if self._winner.row != view.best_row:
                self._winner = view.members.result(view.best_row)
            results = [self._winner, *results]
        winner = self._judge.winner(view, [one for one in results if one.row > self._barred.get(one.member, -1)])
        if winner and winner.row != view.best_row:
            self._winner = winner
            self._record.append([ev.Best(winner.step, winner.member, view.scores_at(winner.row))])

    def write_loss(self, lost: Lost) -> None:
        """Idle members that hold the state fail now, and busy ones with their work. It cannot be the winner's."""
        members, error = self._view.members, self.hide(lost.error)
        self.checks.before_journalling(error)
        holders = (one for one in members.alive() if one.weights.state == lost.state and one.id not in members.busy)
        self._record.append([ev.Drop(one.weights.step, one.id, "failed", error=error) for one in holders])
        if members.result(self._view.best_row).state == lost.state:
            self._barred[lost.state[0]] = members[lost.state[0]].row
            self.choose_winner(members.results(range(len(members.history))))

    def _probes(self, scored: Scored, scores: list[Score]) -> list[ev.Event]:
        members, probed = self._view.members, [score for score in scores if score.member in scored.rates]
        layers: list[list[ev.Number]] = [[*scored.rates[score.member]] for score in probed]
        events: list[ev.Event] = [ev.Rates([one.member for one in probed], [one.step for one in probed], layers)]
        timed = {
            member.group: scored.step_seconds[member.id] * self._clock.steps(self._clock.epoch, member.params)
            for member in map(members.__getitem__, scored.step_seconds)
            if member.group not in self._view.timings
        }
        if timed:
            events.append(ev.Timing(list(timed), list(timed.values())))
        return events


def _columns(rows: list[dict[str, float]]) -> dict[str, list[ev.Number]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {
        name: [value if math.isfinite(value := row.get(name, math.nan)) else None for row in rows] for name in names
    }
