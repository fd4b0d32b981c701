"""The named numbers in a line that a script has printed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tui_hpt.config.goals import usual_direction

TRAINING = frozenset({"train", "training"})
HELD_OUT = frozenset({"val", "valid", "validation", "validating", "eval", "evaluation", "dev", "test", "testing"})
_SPLITS = TRAINING | HELD_OUT
_QUALIFIERS = frozenset({"best", "min", "max", "lowest", "highest", "previous", "prev", "final", "ema", "std"})
"""With one of these before it, a name means another score."""
_VAGUE = frozenset({"score", "rate", "reward", "return", "error", "value", "time"})
"""These say little without the word before them."""

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b)"
_TOKEN = re.compile(
    rf"""
    (?P<sign>[:=]|[ ](?=[-+.\d])) \s* (?:(?:[\w.]+\(|[\["'])\s*)* (?P<number>{_NUMBER})
        (?:/(?P<of>\d+)(?![\d.]))? (?![\d:]|\.\d|-\d)
    | (?P<word>[^\W\d][\w@]*(?:[/.-][\w@]+)*)
    | (?P<stop>[^\s"'])
    """,
    re.VERBOSE,
)


def key_of(name: str) -> str:
    """The same for `val_loss`, `Val loss` and `val/loss`."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


class Pair(NamedTuple):
    words: tuple[str, ...]
    """The keys of those that lead up to the number."""
    split: str
    """The last word such as `train` or `val` in the line so far, if there is one."""
    value: float

    @property
    def name(self) -> str:
        """What to call it, as in a list of the scores that a script prints."""
        words = self.words[-2:] if self.words[-1] in _VAGUE else self.words[-1:]
        leading = [word for word in self.words[: -len(words)] if word in _QUALIFIERS]
        own = "_".join(words)
        return "_".join([*leading, own] if not self.split or names_a_split(own) else [*leading, self.split, own])

    def answers_to(self, key: str) -> bool:
        for start in range(len(self.words)):
            if key in (ending := "_".join(self.words[start:]), f"{self.split}_{ending}"):
                return _QUALIFIERS.isdisjoint(self.words[:start])
        return key == self.name

    @property
    def looks_like_a_score(self) -> bool:
        return usual_direction(self.name) is not None


def pairs_in(line: str) -> list[Pair]:
    pairs: list[Pair] = []
    words: list[str] = []
    split = ""
    for token in _TOKEN.finditer(line):
        if token["word"]:
            words = [*words[-3:], key_of(token["word"]) or "_"]
            split = words[-1] if words[-1] in _SPLITS else split
            continue
        if token["number"] and words and words[-1] not in _SPLITS:
            value = float(token["number"]) / (int(token["of"] or 1) or 1)
            pairs.append(Pair(tuple(words), "" if names_a_split(words[-1]) else split, value))
        words = []
    return pairs


def pairs_of(values: Mapping[str, object]) -> list[Pair]:
    """From a row of a log file. What is not a number is left out."""
    pairs = []
    for name, value in values.items():
        if re.fullmatch(_NUMBER, str(value).strip()) and key_of(name):
            pairs.append(Pair((key_of(name),), "", float(str(value))))
    return pairs


def names_a_split(key: str) -> bool:
    return not _SPLITS.isdisjoint(key.split("_"))
