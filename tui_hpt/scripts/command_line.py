"""The words of one member's command, with its values in place."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from tui_hpt.config.command import NO_FLAGS, PLACEHOLDER, is_flag_and_value, with_only, words_of
from tui_hpt.config.hyperparameters import Params
from tui_hpt.config.nesting import dotted
from tui_hpt.config.preset import Preset
from tui_hpt.config.secrets import from_environment
from tui_hpt.scripts.arguments import Source

FLAGS, OVERRIDES = "--{name}={value}", "{name}={value}"
_FLAG = re.compile(r"(?P<flag>-[\w.-]+)=\{(?P<name>[\w.+-]+)\}")
_OVERRIDE = re.compile(r"(?P<key>\+{0,2}[A-Za-z_][\w./@-]*)=\{(?P<name>[\w.+-]+)\}")


class CommandLine:
    def __init__(self, preset: Preset, source: Source) -> None:
        self._preset, self._source = preset, source

    def values(self, params: Params) -> Params:
        """By dotted name, as the script gets them."""
        return dotted(self._preset.for_code(params))

    def unplaced(self, params: Params) -> Params:
        """The values that the command has no place for. They are added at its end, or go into `{config}`."""
        placed = self._preset.code.placeholders
        return {name: value for name, value in self.values(params).items() if name not in placed}

    def words(self, params: Params, ours: Mapping[str, Any]) -> list[str]:
        """`ours` has the values of `{seed}`, `{workdir}` and the like. A value that is absent takes its flag along."""
        code, values = self._preset.code, {**ours, **self.values(params)}
        words = self._fill(from_environment(code.words), values)
        if code.config and not code.flags:
            return words
        form = code.flags or (OVERRIDES if self._source.uses_hydra else FLAGS)
        if form == NO_FLAGS:
            return words
        for name in self.unplaced(params):
            named = form.replace("{name}", name).replace("{value}", f"{{{name}}}")
            words += self._fill(words_of(named), values)
        return words

    def _fill(self, template: list[str], values: Mapping[str, Any]) -> list[str]:
        words: list[str] = []
        template = with_only(template, values)
        for before, word in zip(["", *template], template, strict=False):
            if is_flag_and_value(before, word):
                words.pop()
                words += self._flag(before, values[word[1:-1]], is_joined=False)
            elif found := _FLAG.fullmatch(word):
                words += self._flag(found["flag"], values[found["name"]], is_joined=True)
            elif (found := _OVERRIDE.fullmatch(word)) and self._takes_overrides:
                words.append(f"{found['key']}={_for_hydra(values[found['name']])}")
            else:
                words.append(PLACEHOLDER.sub(lambda one: one[1] or _text(values[one["name"]]), word))
        return words

    @property
    def _takes_overrides(self) -> bool:
        """Before a program, as in `env LR={lr} ./train`, such a word sets a variable."""
        return self._preset.code.words[0].rpartition("/")[2] != "env" or self._source.uses_hydra

    def _flag(self, spelling: str, value: Any, *, is_joined: bool) -> list[str]:
        flag = self._source.flag(spelling)
        spelling = flag.spelling if flag else spelling
        if value is None:
            return []
        if flag and isinstance(value, bool) and flag.is_switch:
            return [spelling] if value else list(filter(None, [flag.opposite]))
        if flag and value is False and flag.is_bool_call:
            value = ""
        if flag and isinstance(value, list) and flag.list_style == "spread":
            return [spelling, *(_apart(item) for item in value)]
        items = value if flag and isinstance(value, list) and flag.list_style == "repeated" else [value]
        if is_joined:
            return [f"{spelling}={_text(item)}" for item in items]
        return [word for item in items for word in (spelling, _apart(item))]


def _text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")) if isinstance(value, list | dict) else str(value)


def _apart(value: Any) -> str:
    """As a word of its own. argparse would take `-1e-05` for a flag, though not `-0.00001`."""
    if isinstance(value, float) and value < 0 and "e" in repr(value):
        return format(Decimal(repr(value)), "f")
    return _text(value)


def _for_hydra(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_for_hydra(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    is_plain = re.fullmatch(r"[A-Za-z_/][\w./-]*", value) and value.lower() not in (
        "true",
        "false",
        "null",
        "inf",
        "nan",
    )
    return value if is_plain else "'" + re.sub(r"(\\*)('|$)", r"\1\1\2", value).replace("'", r"\'") + "'"
