"""The preset form as a table: each field's value, and beside it its fault, its default or a picture of its prior."""

import itertools
import math

from tui_hpt.config.form import Field
from tui_hpt.config.loading import as_typed
from tui_hpt.config.priors import Prior
from tui_hpt.views.parts import Cell, Column, Styled, Table

KEY_WIDTH, VALUE_WIDTH = 16, 29
_BARS = "▁▂▃▄▅▆▇█"
_PICTURE = 12


def form_table(fields: list[Field], faults: dict[str, str]) -> Table:
    placed = place_faults(fields, faults)

    def key(field: Field) -> Cell:
        if field.heading:
            return Styled(_cut(f"[{field.place[-1]}]", KEY_WIDTH), "strong")
        indent = "  " * (field.is_hyperparameter and len(field.place) > 2)
        return Styled(_cut(f" {indent}{field.place[-1]}", KEY_WIDTH), "bad" if field.key in placed else "plain")

    def value(field: Field) -> Cell:
        return Styled(
            _cut(field.typed, VALUE_WIDTH), "dim" if field.value is None else "shade1" if field.prior else "plain"
        )

    def beside(field: Field) -> Cell:
        if field.key in placed:
            return Styled(f"! {placed[field.key]}", "bad")
        if prior := field.prior:
            return Styled(picture(prior), "shade1")
        if field.default in (None, "", [], {}):
            return ""
        return Styled("default" + f" {as_typed(field.default)}" * (field.value is not None), "dim")

    columns = [
        Column("key".ljust(KEY_WIDTH), key, left=True),
        Column("value".ljust(VALUE_WIDTH), value, left=True),
        Column("", beside, left=True),
    ]
    return Table("Form", columns, fields, "The text is not valid TOML. Press t to mend it", lambda field: field.place)


def place_faults(fields: list[Field], faults: dict[str, str]) -> dict[str, str]:
    """Each fault by the key of the field that holds its place. One in no field goes to the first."""
    placed: dict[str, str] = {}
    keys = [field.key for field in fields]
    for key, reason in faults.items() if fields else ():
        holder = max((one for one in keys if f"{key}.".startswith(f"{one}.")), key=len, default=keys[0])
        placed.setdefault(holder, reason if holder == key else f"{key.removeprefix(holder + '.')}: {reason}")
    return placed


def picture(prior: Prior) -> str:
    """Where its draws fall, on a linear axis between its bounds."""
    if prior.options:
        return f"{' '.join('▆' * min(8, len(prior.options)))} {len(prior.options)} choices"
    places = [prior.low + (prior.high - prior.low) * (at + 0.5) / _PICTURE for at in range(_PICTURE)]
    if prior.kind == "normal":
        density = [math.exp(-(((place - prior.mean) / prior.std) ** 2) / 2) for place in places]
    elif prior.q or prior.kind in ("beta", "lognormal"):
        edges = [prior.flatten(prior.low + (prior.high - prior.low) * at / _PICTURE) for at in range(_PICTURE + 1)]
        density = [above - below for below, above in itertools.pairwise(edges)]
    else:
        density = [1 / place if prior.log else 1 for place in places]
    bars = "".join(_BARS[round(6 * one / max(density))] for one in density)
    return f"{prior.low:.3g} {bars} {prior.high:.3g}"


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
