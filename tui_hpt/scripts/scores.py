"""A launch's reports: each time that the script gives the metric, with the scores that go with it."""

import contextlib
import math
import re
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from tui_hpt.config.preset import Preset
from tui_hpt.errors import InputError, suggest
from tui_hpt.scripts.logged import WANDB_SOURCE, LogFiles
from tui_hpt.scripts.pairs import HELD_OUT, TRAINING, Pair, key_of, names_a_split, pairs_in, pairs_of
from tui_hpt.scripts.printed import Line, Screen

STREAMS = ("standard output", "standard error")
BAR = "a progress bar"
BAR_WAITS = 1.0
"""Seconds. A bar rounds its numbers, so any other source that gives the metric this soon after is preferred."""
FILES_EVERY = 0.25
MOST_NAMES, MOST_EXTRAS, LINES_FOR_NAMES = 200, 12, 20_000
_SHOWN = 160
_NO_UPDATES = re.compile(
    r"\b(global_step|steps?|iter|iteration|iter_num|updates?)['\"]?[ :=]+0+(?![\w.])", re.IGNORECASE
)
_NO_EPOCHS = re.compile(r"'epoch': '?0(\.0)?(?![\d.])")


@dataclass
class Report:
    valid: dict[str, float]
    train: dict[str, float]
    is_untrained: bool = False
    """Its line says that training has not begun, as `step 0` does."""


@dataclass
class Findings:
    """What all of a worker's launches have shown so far."""

    source: str | None = None
    """Where the metric is read. It is the same for all members, so that their scores compare."""
    names: dict[str, bool] = field(default_factory=dict)
    """Those of the numbers that were seen before the metric, and whether each looks like a score."""
    lines_searched: int = 0
    splits: dict[str, str] = field(default_factory=dict)
    """By named score, the word such as `val` that it was printed under."""
    first_line: str | None = None
    untrained_line: str | None = None
    """One with a score from before training, for a script that gives no other."""

    def offered(self) -> list[str]:
        """The scores of held-out data first, and then other scores. Other numbers only where there are few."""
        scores = sorted((name for name, is_score in self.names.items() if is_score), key=_is_held_out, reverse=True)
        others = [name for name, is_score in self.names.items() if not is_score]
        return (scores + others)[: max(12, len(scores))]

    @property
    def has_held_out_score(self) -> bool:
        return any(is_score and _is_held_out(name) for name, is_score in self.names.items())


class ScoreReader:
    def __init__(self, preset: Preset, metric: str | None, workdir: Path, findings: Findings) -> None:
        """With no `metric`, it only collects names."""
        self._metric, self._findings = metric, findings
        self._keys = {name: key_of(name) for name in (*filter(None, [metric]), *preset.train.named_scores)}
        self._objectives = {metric, *preset.train.metrics}
        self._pattern = re.compile(preset.code.pattern) if preset.code.pattern else None
        self._reads_only_wandb = preset.code.wandb and not self._pattern
        """What such a script prints is mostly rounded, and would come first."""
        endings = (re.escape(key.rpartition("_")[2]).encode() for key in self._keys.values())
        is_plain = all(key.isascii() for key in self._keys.values()) and not self._pattern
        self._wanted = re.compile(b"|".join(endings), re.IGNORECASE) if is_plain and self._keys else None
        self._screens = {stream: Screen() for stream in STREAMS}
        self._files, self._files_read = LogFiles(workdir), 0.0
        self._sightings: dict[str, deque[tuple[Report, str]]] = {}
        """Of the metric, by source, each with its line."""
        self._last_seen: dict[str, tuple[float, str]] = {}
        self._first_seen = math.inf
        self._others: dict[str, list[float]] = {name: [] for name in self._keys if name != metric}
        self._other_sources: dict[str, str] = {}
        self._taken, self._is_closed = 0, False

    def feed(self, stream: str, printed: bytes) -> None:
        if self._reads_only_wandb:
            return
        findings = self._findings
        wants_names = not findings.source and findings.lines_searched < LINES_FOR_NAMES
        for line in self._screens[stream].feed(printed, None if wants_names or not self._keys else self._wanted):
            self._read_line(stream, line)

    def close(self) -> None:
        """The script has ended, and all that it printed has been fed."""
        for stream, screen in self._screens.items():
            for line in screen.close():
                self._read_line(stream, line)
        self._is_closed, self._files_read = True, 0.0

    @property
    def backlog(self) -> int:
        return len(self._sightings.get(self._findings.source or "", ()))

    def take(self) -> Report | None:
        """The next report, once each named score has come for it or is not going to."""
        self._read_files()
        if not (waiting := self._sightings.get(self._source() or "")):
            return None
        is_whole = all(len(values) > self._taken for values in self._others.values())
        if not (is_whole or self._is_closed or len(waiting) > 1):
            return None
        report, shown = waiting.popleft()
        if report.is_untrained:
            self._findings.untrained_line = shown
        else:
            self._findings.first_line = self._findings.first_line or shown
        is_last = self._is_closed and not waiting
        for name, values in self._others.items():
            if values:
                report.valid[name] = values[-1 if is_last else min(self._taken, len(values) - 1)]
            elif not is_last and name not in self._objectives:
                report.valid[name] = math.nan  # A requirement may be measured only at the end.
        self._taken += 1
        return report

    def why_none(self) -> str:
        """For a script that has ended without the metric."""
        names, metric = self._findings.offered(), self._metric or ""
        if self._pattern:
            hint = "No line matches code.pattern"
        elif names:
            nearest = suggest(metric, names)
            hint = f"It gave: {', '.join(names)}" + (f". {nearest}" if nearest.startswith("Did") else "")
        elif self._reads_only_wandb:
            hint = "It passed no number to wandb.log. To read a score that it prints, set code.pattern"
        else:
            hint = "It gave no named number. Have it print a line such as val_loss=0.41, or set code.pattern"
        if self._files.needs_tensorboard and not self._reads_only_wandb:
            hint += ". To read its TensorBoard files: pip install tensorboardX"
        return hint

    def _source(self) -> str | None:
        findings = self._findings
        if not findings.source and self._sightings:
            # A summary at the end does not replace a bar that has shown each epoch.
            least = len(self._sightings.get(BAR, ())) - 1
            better = [source for source, seen in self._sightings.items() if source != BAR and len(seen) >= least]
            if better or self._is_closed or time.monotonic() > self._first_seen + BAR_WAITS:
                findings.source = better[0] if better else BAR
        return findings.source

    def _read_files(self) -> None:
        is_printed = self._findings.source in STREAMS and len(self._other_sources) == len(self._others)
        if not is_printed and time.monotonic() > self._files_read + FILES_EVERY:
            for source, row in self._files.new_rows():
                if self._reads_only_wandb and source != WANDB_SOURCE:
                    continue
                self._read(source, pairs_of(row), ", ".join(f"{name}={value}" for name, value in row.items()))
            self._files_read = time.monotonic()

    def _read_line(self, stream: str, line: Line) -> None:
        self._findings.lines_searched += 1
        pairs = pairs_in(line.text)
        if self._pattern and self._metric:
            pairs = [pair for pair in pairs if not pair.answers_to(self._keys[self._metric])]
            if found := self._pattern.search(line.shown):
                with contextlib.suppress(ValueError, TypeError):
                    pairs.append(Pair((self._keys[self._metric],), "", float(found[1])))
        self._read(BAR if line.is_bar else stream, pairs, line.shown)

    def _read(self, source: str, pairs: list[Pair], shown: str) -> None:
        findings = self._findings
        if not findings.source and len(findings.names) < MOST_NAMES:
            for pair in pairs:
                findings.names.setdefault(pair.name, pair.looks_like_a_score)
        named = {name: found for name in self._keys if (found := self._find(name, pairs))}
        for name in named.keys() & self._others.keys():
            if self._other_sources.setdefault(name, source) == source:
                self._others[name].append(named[name].value)
        if self._metric not in named or (findings.source or source) != source:
            return
        value, shape = named[self._metric].value, re.sub(r"[\d.\s]+", "", shown)
        is_first = source not in self._last_seen
        last_value, last_shape = self._last_seen.get(source, (None, shape))
        if value == last_value and source != WANDB_SOURCE and (source == BAR or shape != last_shape):
            return  # It is said once more, as in "saving the model with val_loss 0.41".
        self._last_seen[source], self._first_seen = (value, shape), min(self._first_seen, time.monotonic())
        report = _report(self._metric, value, [pair for pair in pairs if pair not in named.values()])
        report.is_untrained = is_first and _is_before_training(shown)
        self._sightings.setdefault(source, deque()).append((report, _excerpt(shown)))

    def _find(self, name: str, pairs: list[Pair]) -> Pair | None:
        """A name such as `loss` may stand for `val loss`, but not for that and for `train loss` too."""
        key, found = self._keys[name], [pair for pair in pairs if pair.answers_to(self._keys[name])]
        if not names_a_split(key):
            for pair in found:
                if (earlier := self._findings.splits.setdefault(name, pair.split)) != pair.split:
                    both = " and ".join(one.name for one in (pair._replace(split=earlier), pair))
                    raise InputError(f"The script prints '{name}' in two meanings, {both}. Name the one that is meant")
        return found[0] if found else None


def _report(metric: str, value: float, others: list[Pair]) -> Report:
    """Other scores of the same line are kept too."""
    report = Report({metric: value}, {})
    for pair in [pair for pair in others if pair.looks_like_a_score][:MOST_EXTRAS]:
        split, _, rest = pair.name.partition("_")
        if split in TRAINING:
            report.train.setdefault(rest, pair.value)
        elif _is_held_out(metric) and not _is_held_out(pair.name):  # As Keras has `loss` beside `val_loss`.
            report.train.setdefault(pair.name, pair.value)
        else:
            report.valid.setdefault(pair.name, pair.value)
    return report


def _is_before_training(line: str) -> bool:
    """Many scripts call their first epoch 0, but Transformers, which logs a runtime, counts finished ones."""
    if "_runtime'" in line:
        return bool(_NO_EPOCHS.search(line))
    return "epoch" not in line.lower() and bool(_NO_UPDATES.search(line))


def _is_held_out(name: str) -> bool:
    return not HELD_OUT.isdisjoint(key_of(name).split("_"))


def _excerpt(line: str) -> str:
    return line if len(line) <= _SHOWN else f"{line[: _SHOWN // 2]} … {line[-_SHOWN // 2 :]}"
