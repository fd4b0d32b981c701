"""Numbers and users' words as they are shown, the same in the console, the CLI and reports."""

import math
from collections.abc import Mapping
from typing import Any

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))} | {9: "    "}
_CONTROLS_BUT_NEWLINE = _CONTROLS | {10: "\n"}
_FRACTIONS = {"accuracy", "error", "balanced_accuracy"}
_RATES = {"lr", "learning_rate"}
MISSING = "-"


def plain(text: str, *, multiline: bool = False) -> str:
    """Spell out control characters, so that no name or message can command the terminal."""
    return text.translate(_CONTROLS_BUT_NEWLINE if multiline else _CONTROLS)


def printable(text: str) -> str:
    """For text that is edited: only tabs and line ends stay, and other control characters become TOML's escapes."""
    return text.translate({code: f"\\u{code:04x}" for code in _CONTROLS if code not in (9, 10)})


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    if value and not 1e-3 <= abs(value) < 1e5:
        return f"{value:.2e}"
    return f"{value:.{max(0, 5 - len(str(int(abs(value)))))}f}"


def score(metric: str, value: float | None) -> str:
    if value is not None and metric in _FRACTIONS and 0 <= value <= 1:
        return f"{value:.2%}"
    return number(value)


def scores(values: Mapping[str, float | None]) -> str:
    return ", ".join(f"{metric} {score(metric, value)}" for metric, value in values.items())


def setting(name: str, value: Any) -> str:
    """A hyperparameter's value. Rates are in scientific notation."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.2e}" if name in _RATES else number(value)
    if isinstance(value, list):
        return f"[{', '.join(setting(name, item) for item in value)}]"
    return str(value)


def brief(name: str, value: Any) -> str:
    """The same with fewer digits, where many share a line."""
    if not isinstance(value, float):
        return setting(name, value)
    return f"{value:.1e}".replace("e-0", "e-").replace("e+00", "") if name in _RATES else f"{value:.3g}"


def settings(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {setting(name, value)}" for name, value in params.items())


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
