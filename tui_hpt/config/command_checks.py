"""The rules that tie a command to the rest of its preset."""

from __future__ import annotations

import re

from tui_hpt.config.base import Refusal
from tui_hpt.config.command import NO_FLAGS, OUR_NAMES, placeholders
from tui_hpt.config.methods.base import MethodConfig
from tui_hpt.config.setup import Setup
from tui_hpt.errors import suggest


def check_command(preset: Setup, method: MethodConfig) -> None:
    code, placed = preset.code, preset.code.placeholders
    names = {name for space in method.spaces(preset) for name in space.names} | set(method.varied(preset))
    for name in placed:
        if name not in names and name not in OUR_NAMES:
            hint = suggest(name, [*names, *OUR_NAMES])
            raise Refusal("code.command", f"{{{name}}} is not under [params]. {hint} For such text, double the braces")
    for name in names & {"workdir", "until", "config"}:
        if name in placed and (name != "config" or code.config):
            raise Refusal(f"params.{name}", f"needs another name, since {{{name}}} in a command is ours")
    if bool(code.config) != ("config" in placed and "config" not in names):
        if code.config:
            raise Refusal("code.config", "would be ignored: put {config} in the command, where the file's name goes")
        raise Refusal("code.config", "is missing: name the file of which {config} is a copy")
    if code.config and not code.config.lower().endswith((".json", ".yaml", ".yml", ".toml")):
        raise Refusal("code.config", "should be a .json, .yaml, .yml or .toml file")
    if "until" in placed and "workdir" not in placed:
        raise Refusal("code.command", "has {until}, so it needs {workdir} too: the folder to save to and go on from")
    if "until" in placed and not preset.train.steps and method.name != "halving":
        raise Refusal("train.steps", "is missing: with {until}, say how many scores a full training reports")
    if code.flags == NO_FLAGS and not code.wandb and (unplaced := names - {*placed}):
        raise Refusal(f"params.{min(unplaced)}", "would never reach the command, which has no place for it")
    if code.flags and code.flags != NO_FLAGS and set(placeholders([code.flags])) != {"name", "value"}:
        raise Refusal("code.flags", 'should have {name} and {value}, as in "--{name}={value}"')
    if code.pattern:
        _check_pattern(code.pattern)
        if not (preset.train.metrics or preset.train.directions):
            raise Refusal("train.direction", 'is missing: say "max" or "min"')


def _check_pattern(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise Refusal("code.pattern", f"is not a regular expression: {error}") from None
    if not groups:
        raise Refusal("code.pattern", "needs brackets around the score, as in 'RESULT (\\S+)'")
