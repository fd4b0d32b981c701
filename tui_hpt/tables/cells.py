"""What a column's cells are: missing, numbers as people write them, or labels."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>")
_MISSING = {word.lower() for word in MISSING}
_NO_NUMBER = _MISSING | {"none", "-", "--", "–", "—", ".", "..", "nil", "missing", "n.a.", "inf", "-inf", "infinity"}
"""Missing among numbers. Among labels, `None` or `-` may be a label like any other."""

_DRESSING = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?)[$€£¥]?\s*(?P<digits>[-+]?[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?)"
    r"\s*(?P<unit>[^\d\s()-]{0,6})(?(open)\))"
)
_TYPOGRAPHY = str.maketrans("−\u00a0\u202f\u2009’", "-   '")
_FORMS = {
    point: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{group}' ]\d{{3}})+|\d*)(\{point}\d*)?([eE][-+]?\d+)?")
    for point, group in (".,", ",.")
}
PLAIN = {point: re.compile(rf"-?\d+(\{point}\d+)?([eE][-+]?\d+)?") for point in ".,"}


def is_missing(text: str, *, among_numbers: bool = False) -> bool:
    return text.strip().lower() in (_NO_NUMBER if among_numbers else _MISSING)


def number(text: str, point: str) -> tuple[float, str] | None:
    """A cell's value and its unit, with `point` as the decimal mark: `1 234,5 kg`, `$3.50`, `(12)`, `5%`."""
    if PLAIN[point].fullmatch(text):
        return float(text.replace(",", ".")), ""
    dressed = len(text) < 60 and _DRESSING.fullmatch(text.translate(_TYPOGRAPHY).strip().removeprefix("'"))
    if not dressed or not _FORMS[point].fullmatch(dressed["digits"]):
        return None
    value = float(re.sub(rf"[^-+\deE\{point}]", "", dressed["digits"]).replace(",", "."))
    value = -value if dressed["open"] or dressed["sign"] == "-" else value
    return value / 100 if dressed["unit"] == "%" else value, dressed["unit"].strip("$€£¥%")


def decimal_votes(texts: Sequence[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt of. `1,234` could be either."""
    readings = [(number(text, "."), number(text, ",")) for text in texts if not is_missing(text, among_numbers=True)]
    if 2 * sum(any(pair) for pair in readings) < len(readings):
        return set()
    return {"." if dot else "," for dot, comma in readings if (dot is None) != (comma is None)}


def numbers(texts: Sequence[str], counts: Sequence[int], point: str | None) -> tuple[list[float] | None, str | None]:
    """A column's distinct cells as numbers, or None if it is not of numbers, and what is wrong with it.

    `point` is the decimal mark that the user has named, or that the file's other columns agree on.
    """
    present = [at for at, text in enumerate(texts) if not is_missing(text, among_numbers=True)]
    votes = decimal_votes([texts[at] for at in present[:2000]])
    mark = next(iter(votes)) if len(votes) == 1 else point or "."
    read = {at: number(texts[at], mark) for at in present}
    units: Counter[str] = Counter()
    for at, found in read.items():
        if found:
            units[found[1]] += counts[at]
    unit, rows = units.most_common(1)[0] if units else ("", 0)
    if present and 2 * rows <= sum(counts[at] for at in present) and len(votes) < 2:
        return None, None
    if odd := [texts[at] for at, found in read.items() if not found or found[1] not in (unit, "")]:
        return None, f"is mostly numbers, but holds {odd[0][:40]!r}. Mend such cells"
    if not votes and not point and (unsure := next((texts[at] for at in present if "," in texts[at]), None)):
        return None, f'holds {unsure!r}, where the comma may mark decimals or thousands. Set data.decimal to "," or "."'
    values = (found[0] if (found := read.get(at)) else math.nan for at in range(len(texts)))
    return [value if math.isfinite(value) else math.nan for value in values], None


def label_key(text: str) -> str:
    """Spellings that differ in spaces, padding, letter case or a final stop are one label, but `a` is not `A`."""
    text = unicodedata.normalize("NFKC", _tidy(text))
    return text.casefold().removesuffix(".") if len(text) > 1 else text


def labels(texts: Sequence[str], counts: Sequence[int]) -> list[str | None]:
    """Each cell's label, in its commonest spelling."""
    keys = {text: label_key(text) for text in texts}
    commonest: dict[str, str] = {}
    for _, text in sorted(zip(counts, texts, strict=True), key=lambda pair: (-pair[0], pair[1])):
        commonest.setdefault(keys[text], unicodedata.normalize("NFC", _tidy(text)))
    return [None if is_missing(_tidy(text)) else commonest[keys[text]] for text in texts]


def _tidy(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())
