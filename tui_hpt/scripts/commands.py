"""Members that are runs of `code.command`: what those that run once and those that pause have in common."""

import math
import os
import time
from abc import abstractmethod
from pathlib import Path

from tui_hpt import codecopy
from tui_hpt.config import config_files
from tui_hpt.config.preset import Preset
from tui_hpt.engine import messages as m
from tui_hpt.errors import NO_METRIC, Failure, InputError, MetricNeeded
from tui_hpt.scripts import for_wandb
from tui_hpt.scripts.arguments import Source, is_ever_read, read_source
from tui_hpt.scripts.collisions import Collisions
from tui_hpt.scripts.command_line import CommandLine
from tui_hpt.scripts.launch import COLUMNS, Command, Launch
from tui_hpt.scripts.members import ScriptMembers
from tui_hpt.scripts.scores import Findings, ScoreReader
from tui_hpt.scripts.warm import WarmParent
from tui_hpt.text import duration
from tui_hpt.work import Score, StateId, Work

SLICE = 0.25
"""Seconds between chances to pause or stop."""
NAMES_WAIT = 1.0
"""Without a metric, a script runs for this long after its first score of held-out data, in case more follow."""
METRIC_WAIT = 60.0
"""Seconds without the metric after which the names that did appear are shown."""
PROMPT_OUTPUT = {"PYTHONUNBUFFERED": "1", "TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": str(COLUMNS)}
"""Unless rich takes its output for a terminal, it draws a progress bar only once, when the script ends."""


class CommandMembers(ScriptMembers):
    def __init__(self, preset: Preset, metric: str | None, run_folder: Path, worker: int) -> None:
        """With no `metric`, the first member only shows which there are."""
        self._preset, self._metric, self._run_folder = preset, metric, run_folder
        code = preset.code
        self._folder = code.folder or str(Path.cwd())
        source = read_source(codecopy.source(code.script)) if code.script else Source()
        self._line = CommandLine(preset, source)
        self._environment = os.environ | PROMPT_OUTPUT
        if code.wandb:
            self._environment |= for_wandb.shared_environment()
        self._parent = WarmParent(self._folder, self._environment, run_folder / "code", warm=code.warm)
        self._collisions = Collisions(self._folder, run_folder / "swap-launches", worker)
        self._findings = Findings()
        self._launch: Launch | None = None
        self._notes, self._launched = _unread_flags(preset, source, run_folder / "code"), list[str]()
        self._work: Work
        self._state: StateId | None = None
        """That of the work under way or, while the script runs on, of the last."""
        self._waited, self._names_since = 0.0, 0.0

    def go_on(self) -> m.Trained:
        began = time.monotonic()
        while not (outcome := self._outcome() or self._trouble()) and (left := began + SLICE - time.monotonic()) > 0:
            assert self._launch
            self._launch.follow(min(left, 0.05))
        self._waited += time.monotonic() - began
        work, trained = self._work, m.Trained(0, [])
        match outcome:
            case Score():
                trained.member_steps, trained.scores = outcome.step - work.step, [outcome]
                line = self._findings.first_line or self._findings.untrained_line
                self._notes.append(f"{m.READS_FROM} {self._findings.source}, first in: {line}")
            case Failure():
                self._stop()
                trained.failures, self._state = {work.member: outcome}, None
            case "finished":
                trained.finished, self._state = [work.member], None
            case _:
                assert self._launch
                trained.scores, trained.quiet = None, time.monotonic() - self._launch.last_output
        trained.notes, trained.command, self._notes, self._launched = self._notes, self._launched, [], []
        return trained

    def pause(self) -> None:
        if self._launch:
            self._launch.pause()

    def close(self) -> None:
        self.release(set())
        self._parent.close()

    @abstractmethod
    def _outcome(self) -> Score | Failure | str | None:
        """What has come of the work, if anything has yet. `finished` is an end with no further score."""

    @abstractmethod
    def _prepare(self, workdir: Path) -> None:
        """Put the folder as the script is to find it."""

    def _start(self, work: Work, workdir: Path) -> None:
        self._stop()
        ours = {"seed": work.seed, "workdir": str(workdir), "until": work.until}
        if self._preset.code.config:
            ours["config"] = str(self._write_config(work))
        self._launched, own_environment = self._line.words(work.params, ours), {}
        if self._preset.code.wandb:
            own_environment = for_wandb.own_environment(self._preset, work.params, workdir)
            json_path = self._run_folder / "configs" / f"member-{work.member}-args.json"
            self._launched = for_wandb.with_macros_filled(self._launched, self._preset, work.params, json_path)
        command = Command(self._launched, self._folder, self._environment, own_environment)
        self._collisions.launching()

        def prepare() -> ScoreReader:
            self._prepare(workdir)
            return ScoreReader(self._preset, self._metric, workdir, self._findings)

        self._launch = Launch(command, self._parent, prepare)

    def _stop(self) -> None:
        if launch := self._launch:
            self._launch = None
            launch.stop()
            self._notes += self._collisions.ended()

    def _write_config(self, work: Work) -> Path:
        """From the run's own copy of the file. It stays, so that the member's command can be run again."""
        code, original = self._preset.code, Path(str(self._preset.code.config))
        text = codecopy.source(original).decode("utf-8-sig")
        path = self._run_folder / "configs" / f"member-{work.member}{original.suffix}"
        path.parent.mkdir(exist_ok=True)
        try:
            values = {} if code.flags else self._line.unplaced(work.params)
            path.write_text(config_files.with_values(text, original.suffix, values), "utf-8")
        except ValueError as error:
            raise InputError(f"code.config: {original}: {error}") from None
        return path

    def _without_score(self) -> Failure:
        """For a script that has ended well before its first."""
        assert self._launch
        if not self._metric:
            raise self._metric_needed()
        return Failure(f"train.metric: {NO_METRIC} '{self._metric}'. {self._launch.reader.why_none()}")

    @property
    def _is_overdue(self) -> bool:
        return self._waited > (self._preset.train.timeout or math.inf)

    def _trouble(self) -> Failure | None:
        findings, timeout = self._findings, self._preset.train.timeout
        if not self._metric and findings.has_held_out_score:
            self._names_since = self._names_since or time.monotonic()
            if time.monotonic() > self._names_since + NAMES_WAIT:
                raise self._metric_needed()
        if self._metric and not findings.source and self._waited > METRIC_WAIT and findings.names:
            self._notes.append(f"{m.NO_SCORE_YET}: the script has given {', '.join(findings.offered())}")
        if timeout and self._is_overdue:
            return Failure(f"It gave no score within train.timeout, which is {duration(timeout)}", "timeout")
        return None

    def _metric_needed(self) -> InputError:
        assert self._launch
        names, why_none = self._findings.offered(), self._launch.reader.why_none()
        self._stop()
        return MetricNeeded(names) if names else InputError(f"The script reports no score. {why_none}")


def _unread_flags(preset: Preset, source: Source, copy: Path) -> list[str]:
    """A note on each searched flag that the script defines, and that none of the project's code names again."""
    flags = {name: flag for name in preset.varied if (flag := source.flag(name))}
    texts = [path.read_bytes() for path in copy.rglob("*.py")] if flags else []
    return [
        f"{name} seems to change nothing, since no code reads the flag {flag.spelling} that the script defines"
        for name, flag in flags.items()
        if not is_ever_read(flag, texts)
    ]
