"""Which cells are missing, and which are numbers as people write them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

MISSING = ("NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>")
"""Besides a blank."""
_NO_NUMBER = {word.lower() for word in MISSING} | {"", "none", "nil", "missing", "n.a.", "nat"}
_NO_NUMBER |= {"-", "--", "–", "—", ".", "..", "inf", "-inf", "infinity", "-infinity"}
"""Missing among numbers. Among labels, `None` or `-` may be a label like any other."""

CURRENCIES = "$€£¥"
_DRESSING = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?)(?P<currency>[{CURRENCIES}]?)\s*"
    r"(?P<digits>[-+]?[\d.,' ]*\d\.?(?:[eE][-+]?\d+)?)\s*(?P<unit>(?:[^\d\s().,-][^\d\s()-]{0,5})?)(?(open)\))"
)
_TYPOGRAPHY = str.maketrans("−\u00a0\u202f\u2009’", "-   '")
_FORMS = {
    point: re.compile(rf"[-+]?([1-9]\d{{0,2}}([{group}' ]\d{{3}})+|\d*)(\{point}\d*)?([eE][-+]?\d+)?")
    for point, group in (".,", ",.")
}
PLAIN = {point: re.compile(rf"-?\d+(\{point}\d+)?([eE][-+]?\d+)?") for point in ".,"}
CODE = re.compile(r"'?(0\d+|\d{16,})")
"""Digits that a number would not keep: a leading zero, or more than a float holds."""
FEW_LABELS = 20
_LOOKED_AT = 2000


class Numbers(NamedTuple):
    values: list[float] | None
    """None if the column is not of numbers, or has a problem."""
    unit: str = ""
    problem: str | None = None


def is_no_number(text: str, missing: Collection[str] = ()) -> bool:
    return text.strip().lower() in _NO_NUMBER or text.strip() in missing


def number(text: str, point: str) -> tuple[float, str] | None:
    """A cell's value and its unit, with `point` as the decimal mark: `1 234,5 kg`, `$3.50`, `(12)`, `5%`, `1.2k`."""
    if PLAIN[point].fullmatch(text):
        return float(text.replace(",", ".")), ""
    dressed = len(text) < 60 and _DRESSING.fullmatch(text.translate(_TYPOGRAPHY).strip().removeprefix("'"))
    if not dressed or not _FORMS[point].fullmatch(dressed["digits"]):
        return None
    value = float(re.sub(rf"[^-+\deE\{point}]", "", dressed["digits"]).replace(",", "."))
    value = -value if dressed["open"] or dressed["sign"] == "-" else value
    if dressed["unit"] == "k":
        return value * 1000, dressed["currency"]
    return value / 100 if dressed["unit"] == "%" else value, dressed["currency"] + dressed["unit"]


def looks_like_a_number(text: str) -> bool:
    return bool(number(text, ".") or number(text, ","))


def units_agree(units: Collection[str]) -> bool:
    """People leave a currency sign out. Any other unit may be a factor, as M is, and must be on every number."""
    named = {unit for unit in units if unit}
    return len({*units}) < 2 or (len(named) == 1 and named <= {*CURRENCIES})


def decimal_votes(texts: Sequence[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt of. `1,234` could be either."""
    readings = [(number(text, "."), number(text, ",")) for text in texts if not is_no_number(text)]
    if 2 * sum(any(pair) for pair in readings) < len(readings) or _are_tuples(texts):
        return set()
    return {"." if dot else "," for dot, comma in readings if (dot is None) != (comma is None)}


def numbers(
    texts: Sequence[str], counts: Sequence[int], point: str | None, missing: Collection[str], *, insist: bool
) -> Numbers:
    """Read a column's distinct cells, of which `counts` has the rows.

    `point` is the file's decimal mark, if that is known. With `insist`, the user has said that these are numbers.
    """
    present = {text: count for text, count in zip(texts, counts, strict=True) if not is_no_number(text, missing)}
    sample = list(present)[:: 1 + len(present) // _LOOKED_AT]
    is_words = len(present) > _LOOKED_AT and not any(map(looks_like_a_number, sample))
    if not insist and (is_words or _are_tuples(sample)):
        return Numbers(None)
    votes = decimal_votes(sample)
    # A few cells such as `1,2` and `2,3` do not overrule the file's other columns.
    has_own_mark = len(votes) == 1 and (insist or not point or len(present) > FEW_LABELS)
    mark = next(iter(votes)) if has_own_mark else point or "."
    read = {text: found for text in present if (found := number(text, mark))}
    odd = [text for text in present if text not in read]
    units: Counter[str] = Counter()
    for text, (_, unit) in read.items():
        units[unit] += present[text]
    is_minority = 2 * units.total() <= sum(present.values()) and len(votes) < 2
    if present and not insist and (is_minority or _are_codes(present, odd)):
        return Numbers(None)
    problem = _problem(read, odd, insist=insist)
    if not insist and (problem or are_versions(present)) and _repeat_as_labels(present):
        return Numbers(None)
    if problem:
        return Numbers(None, problem=problem)
    if not votes and not point and (unsure := next((text for text in present if "," in text), None)):
        return Numbers(None, problem=decimal_doubt(unsure))
    values = (read[text][0] if text in read else math.nan for text in texts)
    return Numbers([value if math.isfinite(value) else math.nan for value in values], max(units, key=len, default=""))


def are_versions(texts: Collection[str]) -> bool:
    """Whether, among a few cells, two such as `2.1` and `2.10` would become one number."""
    fractions = {text.strip() for text in texts if re.fullmatch(r"\s*\d+\.\d*[1-9]\d*\s*", text)}
    return len(texts) <= FEW_LABELS and len({*map(float, fractions)}) < len(fractions)


def _repeat_as_labels(counts: dict[str, int]) -> bool:
    """As `1st`, `2nd` and `Crew` do, or `2`, `4` and `5more`. A slip among numbers happens once."""
    is_slip = any(count == 1 and not PLAIN["."].fullmatch(text) for text, count in counts.items())
    return len(counts) <= FEW_LABELS and sum(counts.values()) >= 3 * len(counts) and not is_slip


def decimal_doubt(text: str) -> str:
    mark = "comma" if "," in text else "point"
    return f'holds {text!r}, where the {mark} may mark decimals or thousands. Set data.decimal to "," or "."'


def _are_tuples(texts: Sequence[str]) -> bool:
    """Brackets mark an accountant's negative numbers only beside numbers that have none."""
    present = [text.strip() for text in texts if not is_no_number(text)]
    return bool(present) and all(text.startswith("(") for text in present)


def _are_codes(counts: dict[str, int], odd: list[str]) -> bool:
    """Whether cells that are mostly digits are names, and not amounts."""
    if any(re.search(r"\d[.,]\d", text) for text in counts if looks_like_a_number(text)):
        return False
    lettered = [text for text in odd if re.search(r"\d", text) and re.search(r"[^\W\d]", text)]
    if len(lettered) >= 3 and 20 * sum(counts[text] for text in lettered) >= sum(counts.values()):
        return True
    tidy = [text.strip() for text in counts]
    if (
        any(re.fullmatch(r"'?\d+[A-Z]", text) for text in tidy)
        and len({text[-1] for text in tidy} - {*"0123456789KMBGT"}) > 1
    ):
        return True  # Such as the seats 12A and 12C.
    codes = [text for text in tidy if CODE.fullmatch(text)]
    widths = {*map(len, tidy)}
    # Many short ones, such as the times 0530 and 1745, are amounts. Being of one width, they lose nothing as numbers.
    are_padded = len(widths) == 1 and (max(widths) > 4 or len(tidy) <= FEW_LABELS)
    return bool(codes) and (are_padded or max(map(len, codes)) >= 16)


def _problem(read: dict[str, tuple[float, str]], odd: list[str], *, insist: bool) -> str | None:
    if odd:
        return f"{'should be' if insist else 'is mostly'} numbers, but holds {odd[0][:40]!r}. Mend such cells"
    examples = {unit: text for text, (value, unit) in read.items() if value}
    if not units_agree(examples):
        first, second = [examples[unit] for unit in sorted(examples)[-2:]]
        return f"mixes units, as in {first!r} and {second!r}. Write all in one"
    padded = (text for text in read if text.strip().startswith("0") and CODE.fullmatch(text.strip()))
    if not insist and len({len(text.strip()) for text in read}) > 1 and (code := next(padded, None)):
        return f"holds {code!r}, which may be a code or a number. List it in data.numeric if these are amounts"
    return None
