"""Which spellings are one label. A label keeps its text, unless another spelling is plainly a slip."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tui_hpt.tables.cells import MISSING
from tui_hpt.tables.options import Options

_ALSO_NAMES = ("NA", "na")
"""They mean "not available", but also North America, Namibia or sodium."""
_SHORT_WORDS = {"no", "ok", "on", "off", "all"}
_STRAY_SHARE = 0.2


class Labels(NamedTuple):
    labels: list[str | None]
    """For each cell; None where it is missing."""
    doubt: str | None
    """Where spellings that were kept apart may be one label."""


def tidy(text: str) -> str:
    """Spaces, padding and the way that an accent is stored never make another label."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", " ").split()))


def labels(texts: Sequence[str], counts: Sequence[int], options: Options, *, declared: bool) -> Labels:
    """Read a column's distinct cells. If the user has `declared` them labels, `NA` is one and nothing is in doubt."""
    tidied = [tidy(text) for text in texts]
    rows: Counter[str] = Counter()
    for text, count in zip(tidied, counts, strict=True):
        rows[text] += count
    label_of: dict[str, str | None] = dict.fromkeys(_missing(rows, options, declared=declared))
    doubt = None
    for spellings in _by_key(text for text in rows if text not in label_of).values():
        if len(spellings) == 1:
            continue
        usual, *others = sorted(spellings, key=lambda text: (-rows[text], text))
        strays = sum(rows[other] for other in others)
        is_slip = strays <= max(1, _STRAY_SHARE * (strays + rows[usual])) and _are_one_word(spellings)
        if options.ignore_case or (is_slip and options.ignore_case is None):
            label_of |= dict.fromkeys(others, usual)
        elif options.ignore_case is None and not declared:
            doubt = f"holds {usual!r} and {others[0]!r}, which may be one label or two. Set data.ignore_case to say so"
    return Labels([label_of.get(text, text) for text in tidied], doubt)


def is_missing(text: str, options: Options) -> bool:
    return not text or text in (MISSING if options.missing is None else options.missing)


def match(texts: Iterable[str], known: Sequence[str], options: Options) -> list[int]:
    """Each tidy text's place among labels that are known from another file, or -1.

    Another spelling counts only where it points to one of them alone.
    """
    places = {label: place for place, label in enumerate(known)}
    alike = _by_key(known)
    resaved = defaultdict(list)
    for label in known:
        for text in _resaved(label):
            resaved[text].append(label)

    def place_of(text: str) -> int:
        if text in places:
            return places[text]
        candidates = resaved.get(text) or alike.get(_key(text), [])
        if len(candidates) != 1:
            return -1
        may_differ = _are_one_word([text, *candidates]) if options.ignore_case is None else options.ignore_case
        return places[candidates[0]] if may_differ or text in resaved else -1

    return [place_of(text) for text in texts]


def _missing(rows: Mapping[str, int], options: Options, *, declared: bool) -> list[str]:
    found = [text for text in rows if is_missing(text, options)]
    others = [text for text in found if text not in _ALSO_NAMES]
    # Where gaps are marked in another way, NA says something else.
    return others if options.missing is None and (declared or others) else found


def _key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def _by_key(texts: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[_key(text)].append(text)
    return groups


def _are_one_word(spellings: Sequence[str]) -> bool:
    """Letter case carries meaning in short codes such as `Aa` or `Co`, and inside a word, as in `AaBb`."""
    if len({text.removesuffix(".") for text in spellings}) == 1:
        return True
    key = _key(spellings[0])
    is_word = len({*filter(str.isalpha, key)}) >= 3 or key in _SHORT_WORDS
    cased = [text for text in spellings if text not in (text.lower(), text.upper(), text.capitalize(), text.title())]
    return is_word and len(cased) < 2


def _resaved(label: str) -> set[str]:
    """What a spreadsheet or pandas makes of a label that looks like a number: `007` becomes `7` or `7.0`."""
    if not re.fullmatch(r"-?\d{1,15}(\.\d{1,9})?", label):
        return set()
    return {repr(float(label)), repr(float(label)).removesuffix(".0")}
