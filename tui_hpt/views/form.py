"""The preset form as a table: each field's value, and beside it its fault, its default or a picture of its prior."""

import itertools

from tui_hpt.config.loading import as_typed
from tui_hpt.config.priors import Prior
from tui_hpt.editing.form import Field
from tui_hpt.views.parts import Cell, Column, Styled, Table

KEY_WIDTH, VALUE_WIDTH = 16, 29
_BARS = "▁▂▃▄▅▆▇█"
_PICTURE = 12


def form_table(fields: list[Field], faults: dict[str, str], title: str) -> Table:
    placed = place_faults(fields, faults)

    def key(field: Field) -> Cell:
        if field.heading:
            return Styled(_cut(f"[{field.place[-1]}]", KEY_WIDTH), "strong")
        indent = "  " if field.is_hyperparameter and len(field.place) > 2 else ""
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
        return Styled("default" if field.value is None else f"default {as_typed(field.default)}", "dim")

    columns = [
        Column("key".ljust(KEY_WIDTH), key, left=True),
        Column("value".ljust(VALUE_WIDTH), value, left=True),
        Column("", beside, left=True),
    ]
    return Table(title, columns, fields, "The text is not valid TOML. Press t to mend it", lambda field: field.place)


def place_faults(fields: list[Field], faults: dict[str, str]) -> dict[str, str]:
    """Each fault by the key of the field that holds its place. One in no field goes to the first."""
    if not fields:
        return {}
    placed: dict[str, str] = {}
    keys = [field.key for field in fields]
    for key, reason in faults.items():
        holder = max((one for one in keys if f"{key}.".startswith(f"{one}.")), key=len, default=keys[0])
        placed.setdefault(holder, reason if holder == key else f"{key.removeprefix(holder + '.')}: {reason}")
    return placed


def picture(prior: Prior) -> str:
    """Where its draws fall between its bounds, on a logarithmic axis if that is the prior's own."""
    if prior.options:
        return f"{' '.join('▅' * min(8, len(prior.options)))} {len(prior.options)} choices"
    low, high = prior.raw_bounds
    edges = [low + (high - low) * at / _PICTURE for at in range(_PICTURE + 1)]
    shares = [prior.flatten(10**edge if prior.log else edge) for edge in edges]
    density = [above - below for below, above in itertools.pairwise(shares)]
    bars = "".join(_BARS[round(4 * one / (max(density) or 1))] for one in density)
    return f"{prior.low:.3g} {bars} {prior.high:.3g}{' log' if prior.log else ''}"


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
