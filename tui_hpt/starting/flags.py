"""A script's flags and the scores that it seems to print, read from its source. Nothing of it is run."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from tui_hpt.config.goals import HIGHER_IS_BETTER, LOWER_IS_BETTER, usual_direction
from tui_hpt.config.nesting import leaves
from tui_hpt.errors import InputError

LARGEST_SOURCE = 2_000_000
_SCORE = re.compile(
    rf"(?i)\b((?:val|valid|validation|eval|dev|test|train)[_/ ])?({LOWER_IS_BETTER}|{HIGHER_IS_BETTER})\b"
)


@dataclass(frozen=True, eq=False)
class Flag:
    word: str
    """As it is typed: `--lr`, or Hydra's `optim.lr`."""
    default: Any = None
    choices: tuple[Any, ...] = ()
    help: str = ""
    is_required: bool = False


@dataclass
class Source:
    flags: list[Flag]
    """Those that take a value."""
    scores: list[str]
    """The likeliest to be worth tuning first."""


def read(script: Path) -> Source:
    """It knows argparse, Click, Abseil and Hydra."""
    if script.stat().st_size > LARGEST_SOURCE:
        raise InputError(f"{script} is over {LARGEST_SOURCE // 10**6} MB, which is too large for a script")
    try:
        tree = ast.parse(script.read_bytes(), str(script))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{script} is not Python that can be read: {error}") from None
    calls = sorted((node for node in ast.walk(tree) if isinstance(node, ast.Call)), key=lambda call: call.lineno)
    flags = {flag.word: flag for call in calls for flag in _flags_of(call, script.parent)}
    return Source(list(flags.values()), _scores(calls))


def _literal(node: ast.expr) -> Any:
    """None unless it is written out."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return None


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _flags_of(call: ast.Call, folder: Path) -> Iterator[Flag]:
    name, given = _name_of(call), [_literal(argument) for argument in call.args]
    named = {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
    words = [word for word in given if isinstance(word, str) and re.fullmatch(r"--?[A-Za-z_][\w.-]*", word)]
    takes_no_value = named.get("is_flag") or ("action" in named and named["action"] != "store")
    if name in ("add_argument", "option") and words and not takes_no_value:
        choices = tuple(named["choices"]) if isinstance(named.get("choices"), list | tuple) else ()
        about = str(named.get("help") or "")
        yield Flag(max(words, key=len), named.get("default"), choices, about, bool(named.get("required")))
    elif re.fullmatch("DEFINE_(float|integer|string|enum)", name) and len(given) > 1 and isinstance(given[0], str):
        yield Flag(f"--{given[0]}", given[1], tuple(next((one for one in given[2:] if isinstance(one, list)), ())))
    elif name == "main" and isinstance(config := named.get("config_name"), str):
        yield from _hydra_flags(folder / str(named.get("config_path") or ".") / f"{config.removesuffix('.yaml')}.yaml")


def _hydra_flags(file: Path) -> Iterator[Flag]:
    if not file.is_file() or file.stat().st_size > LARGEST_SOURCE:
        return
    try:
        config = yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{file}: {error}") from None
    if not isinstance(config, dict):
        return
    for place, value in leaves(config):
        if place[0] not in ("defaults", "hydra") and isinstance(value, int | float | str):
            is_number = isinstance(value, str) and re.fullmatch(r"\d+e-?\d+", value)  # YAML 1.1 takes 1e-3 for text.
            yield Flag(".".join(map(str, place)), float(value) if is_number else value)


def _scores(calls: list[ast.Call]) -> list[str]:
    printing = (call for call in calls if re.search("print|log|info|write|scalar|postfix", _name_of(call)))
    nodes = (node for call in printing for node in ast.walk(call))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    found = dict.fromkeys(match[0].lower().replace(" ", "_") for text in texts for match in _SCORE.finditer(text))
    names = [name for name in found if usual_direction(name) is not None]
    return sorted(names, key=lambda name: (not name.startswith(("val", "eval", "dev")), name.startswith("train")))
