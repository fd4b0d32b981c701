"""Numbers and users' words as they are shown, the same in the console, the CLI and reports."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))} | {9: "    "}
_CONTROLS_BUT_NEWLINE = _CONTROLS | {10: "\n"}
_FRACTIONS = {"accuracy", "error", "balanced_accuracy"}
_RATES = {"lr", "learning_rate"}
MISSING = "-"
FORMULA, SIGNED_NUMBER = r"\s*[-+=@]", r"\s*[-+][$€£¥]?[0-9.,' ]*([eE][-+]?[0-9]+)?%?\s*"
_MOST_EXTRA = 9
"""Values that are alike even with this many more digits differ only by rounding."""


def plain(text: str, *, multiline: bool = False) -> str:
    """Spell out control characters, so that no name or message can command the terminal."""
    return text.translate(_CONTROLS_BUT_NEWLINE if multiline else _CONTROLS)


def printable(text: str) -> str:
    """For text that is edited: only tabs and line ends stay, and other control characters become TOML's escapes."""
    return text.translate({code: f"\\u{code:04x}" for code in _CONTROLS if code not in (9, 10)})


def as_cell(text: str) -> str:
    """For CSV. A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if re.match(FORMULA, text) and not re.fullmatch(SIGNED_NUMBER, text) else text


def number(value: float | None, extra: int = 0) -> str:
    """Here and below, `extra` asks for that many digits more than usual. A `Format` works out how many."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value and not 1e-3 <= abs(value) < 1e9:
        return f"{value:.{2 + extra}e}"
    whole_digits = len(str(int(abs(value))))
    return f"{value:.{max(0, 5 + extra - whole_digits)}f}"


def is_share(metric: str) -> bool:
    return metric in _FRACTIONS


def score(metric: str, value: float | None, extra: int = 0) -> str:
    if value is not None and is_share(metric) and 0 <= value <= 1:
        return f"{value:.{2 + extra}%}"
    if value is not None and metric == "parameters" and value % 1 == 0:
        return f"{value:,.0f}"
    return number(value, extra)


def setting(name: str, value: Any, extra: int = 0) -> str:
    """A hyperparameter's value. Rates are in scientific notation."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.{2 + extra}e}" if name in _RATES else number(value, extra)
    if isinstance(value, list):
        return f"[{', '.join(setting(name, item, extra) for item in value)}]"
    return str(value)


def brief(name: str, value: Any, extra: int = 0) -> str:
    """The same with fewer digits, where many share a line."""
    if not isinstance(value, float):
        return setting(name, value, extra)
    if name in _RATES:
        return f"{value:.{1 + extra}e}".replace("e-0", "e-").replace("e+00", "")
    return f"{value:.{3 + extra}g}"


class Format:
    """Prints values that stand side by side with one number of digits, enough to tell them apart.

    `show` prints a value with some extra digits. Their number never falls, so that a column keeps its width.
    """

    def __init__(self, show: Callable[[Any, int], str], values: Iterable[Any] = ()) -> None:
        self._show = show
        self.extra = 0
        self.tell_apart(values)

    def __call__(self, value: Any) -> str:
        return self._show(value, self.extra)

    def tell_apart(self, values: Iterable[Any]) -> None:
        """Add digits until no two different values print alike."""
        distinct = {self._in_full(value): value for value in values}.values()
        while len(set(map(self, distinct))) < len(distinct):
            self.extra += 1

    def single_out(self, value: Any, others: Iterable[Any]) -> None:
        """Add digits until `value` prints unlike all that differ from it. Those may still print like each other."""
        in_full = self._in_full(value)
        different = [other for other in others if self._in_full(other) != in_full]
        while self(value) in map(self, different):
            self.extra += 1

    def _in_full(self, value: Any) -> str:
        return self._show(value, _MOST_EXTRA)


def score_format(metric: str, values: Iterable[float | None] = ()) -> Format:
    return Format(partial(score, metric), values)


def setting_format(name: str, values: Iterable[Any] = ()) -> Format:
    return Format(partial(setting, name), values)


def duration(seconds: float) -> str:
    whole = round(seconds)
    for size, unit, part, part_unit in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if whole >= size:
            return f"{whole // size}{unit}{whole % size // part:02d}{part_unit}"
    return f"{whole}s" if whole or not seconds else "<1s"


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def whole(at: float) -> float:
    """Without its `.0`, if that is all its fraction."""
    return int(at) if at == int(at) else at
