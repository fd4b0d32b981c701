"""From TOML text and `--set` assignments to a checked preset, and back."""

import copy
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tui_hpt.config.base import Refusal
from tui_hpt.config.data import READING_KEYS, form_of
from tui_hpt.config.explain import problems
from tui_hpt.config.methods import METHODS
from tui_hpt.config.nesting import mapped
from tui_hpt.config.preset import Preset
from tui_hpt.config.priors import NONE, is_prior
from tui_hpt.errors import InputError, suggest

MAX_BYTES = 1_000_000
MAX_NESTING = 20
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")
"""A dotted key of a hundred parts. Parsing one takes memory as the square of its length."""
SWEEP_SUFFIXES = (".yaml", ".yml")

Table = dict[str, Any]


class PresetError(InputError):
    def __init__(self, origin: str, faults: Iterable[tuple[str, str]]) -> None:
        self.faults = dict(faults)
        super().__init__("\n".join(f"{origin}: {key}: {reason}".strip() for key, reason in self.faults.items()))


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def parse(text: str, origin: str) -> Table:
    if len(text) > MAX_BYTES:
        raise InputError(f"{origin}: a preset may be up to {MAX_BYTES:,} characters long")
    if _LONG_KEY.search(text):
        raise _too_deep(origin)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{origin}: is not valid TOML: {error}") from None
    except RecursionError:
        raise _too_deep(origin) from None


def is_sweep(path: Path) -> bool:
    return path.suffix.lower() in SWEEP_SUFFIXES


def table_in(text: str, path: Path) -> Table:
    """The unchecked table that a preset's file, or a W&B sweep file, at `path` would hold."""
    if not is_sweep(path):
        return parse(text, str(path))
    from tui_hpt.config.sweeps.translation import table_of

    try:
        return table_of(text, path)
    except Refusal as refusal:
        raise PresetError(str(path), [(refusal.key, str(refusal))]) from None


def load(path: Path, assignments: Iterable[str] = ()) -> Preset:
    return from_text(read_text(path), path, assignments)


def from_text(text: str, path: Path, assignments: Iterable[str] = ()) -> Preset:
    """The preset that a file at `path` would hold. Its relative paths start at that file's folder."""
    return build(table_in(text, path), str(path), assignments, path.absolute().parent)


def build(table: Table, origin: str, assignments: Iterable[str] = (), folder: Path | None = None) -> Preset:
    """Check a table. Paths typed in `assignments` start at the current folder, as in any command."""
    if _depth(table) > MAX_NESTING:
        raise _too_deep(origin)
    table = copy.deepcopy(table)
    if folder:
        _anchor(table, folder)
    if assignments := list(assignments):
        origin += " with --set"
        for assignment in sorted(assignments, key=lambda text: not text.startswith("method.name")):
            assign(table, *_split(assignment))
        _anchor(table, Path.cwd())
    try:
        return Preset.model_validate(table)
    except ValidationError as error:
        raise PresetError(origin, problems(error, Preset)) from None


def for_one_table(assignments: Iterable[str], *, takes_model: bool = False) -> tuple[dict[str, Any], str | None]:
    """Check `--set` for a command that reads a table and has no preset. Returns `[data]`'s keys and `code.model`."""
    allowed = [f"data.{key}" for key in READING_KEYS] + (["code.model"] if takes_model else [])
    assignments = list(assignments)
    keys = [".".join(_split(assignment)[0]) for assignment in assignments]
    if unknown := [key for key in keys if key not in allowed]:
        raise InputError(f"--set {unknown[0]}: cannot be set here. {suggest(unknown[0], allowed)}")
    if not assignments:
        return {}, None
    preset = build({"data": {"source": "table.csv", "target": "any"}}, "the table's settings", assignments)
    return {key: getattr(preset.data, key) for key in READING_KEYS if f"data.{key}" in keys}, preset.code.model


def anchored(place: Sequence[str], value: Any) -> Any:
    """The value for this place in a preset, made absolute from the current folder if it is a path."""
    if len(place) != 2:
        return value
    _anchor(table := {place[0]: {place[1]: value}}, Path.cwd())
    return table[place[0]][place[1]]


def read_value(text: str) -> Any:
    """As TOML, or else as a string."""
    if _LONG_KEY.search(text):
        raise _too_deep("--set")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()
    if _depth(value) > MAX_NESTING:
        raise _too_deep("--set")
    # 08:00:00 is a time of day to TOML, but no setting takes one.
    return value if isinstance(value, str | int | float | list | dict) else text.strip()


def assign(table: Any, path: Sequence[str], value: Any) -> None:
    """Set a place in a table or a tomlkit document; `None` removes it."""
    key, (*parents, last) = ".".join(path), path
    if len(parents) > MAX_NESTING:
        raise _too_deep("--set")
    try:
        for part in parents:
            table = table[int(part)] if isinstance(table, list) else table.setdefault(part, {})
        place: Any = int(last) if isinstance(table, list) else last
        if value is not None:
            table[place] = value
        elif isinstance(table, list) or place in table:
            del table[place]
    except (ValueError, IndexError, TypeError, AttributeError):
        raise InputError(f"{key}: the preset has no such place") from None
    if value is not None and key in ("train.steps", "train.epochs"):
        table.pop("epochs" if last == "steps" else "steps", None)
    if key == "method.name" and str(value) in METHODS:
        others = {name for model in METHODS.values() for name in model.model_fields}
        for name in table.keys() & (others - METHODS[value].model_fields.keys()):
            del table[name]


def flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def differences(first: Preset, second: Preset) -> list[str]:
    """The dotted keys at which two presets differ."""
    old, new = dict(flatten(first.stored())), dict(flatten(second.stored()))
    return [key for key in old | new if old.get(key) != new.get(key)]


def to_toml(preset: Preset) -> str:
    """The preset as a person would write it, with the defaults left out."""
    import tomlkit

    table = preset.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    table["method"] = {"name": preset.method.name} | table.get("method", {})
    table = mapped(table, lambda _, value: NONE if value is None else value)
    return tomlkit.dumps({name: value for name, value in table.items() if value != {}})


def as_typed(value: Any) -> str:
    """The text that `read_value` turns into this value."""
    return value if isinstance(value, str) and value and read_value(value) == value else inline(value).as_string()


def inline(value: Any) -> Any:
    """A value as a TOML item on one line."""
    import tomlkit

    holder = tomlkit.array()
    holder.append(value)
    return holder.item(0)


def _split(assignment: str) -> tuple[list[str], Any]:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as train.steps=2000")
    return key.strip().split("."), read_value(text) if text.strip() else None


def _anchor(table: Table, folder: Path) -> None:
    """Make the paths absolute, so that a run resumes from any folder."""

    def anchor(holder: Any, keys: Iterable[str], is_path: Callable[[str], object] = bool) -> None:
        if not isinstance(holder, dict):
            return
        for key in keys:
            if isinstance(value := holder.get(key), str) and is_path(value) and not re.search(r"://|^\$\{env:", value):
                holder[key] = _absolute(value, folder)

    anchor(table.get("data"), ["path", "valid_file", "test_file"])
    anchor(table.get("data"), ["source"], lambda source: form_of(source) in ("table", "npz", "function"))
    anchor(code := table.get("code"), ["model", "trainer", "loss", "metric", "objective"], lambda name: ".py:" in name)
    if isinstance(code, dict) and code.get("command"):
        code.setdefault("folder", str(folder))
    anchor(code, ["config", "folder"])
    anchor(table.get("method"), ["code", "sampler"], lambda name: ".py:" in name)
    variants = table["method"].get("variants") if isinstance(table.get("method"), dict) else None
    holders = [table, *variants] if isinstance(variants, list) else [table]
    for holder in holders:
        params = holder.get("params") if isinstance(holder, dict) else None
        anchor(params, ["optimizer"], lambda name: ".py:" in name and not is_prior(name))
        if isinstance(params, dict) and is_prior(prior := params.get("optimizer")):
            params["optimizer"] = re.sub(
                r"""(['"])([^'"]+\.py:\w+)\1""", lambda name: repr(_absolute(name[2], folder)), str(prior)
            )


def _absolute(path: str, folder: Path) -> str:
    try:
        return os.path.normpath(folder / Path(path).expanduser())
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(f"'{path}' is not a usable path: {error}") from None


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level and depth <= MAX_NESTING:
        depth += 1
        level = [
            item
            for parent in level
            if isinstance(parent, dict | list)
            for item in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return depth


def _too_deep(origin: str) -> InputError:
    return InputError(f"{origin}: tables and lists may be nested up to {MAX_NESTING} deep")
