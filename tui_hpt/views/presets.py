"""The list of presets."""

from tui_hpt.config import library
from tui_hpt.views.parts import Column, Styled, Table


def presets_table(extra: library.Entry | None = None) -> Table:
    """Its rows are entries. `extra` is a file that the user named."""
    entries = library.entries()
    if extra and extra not in entries:
        entries.insert(0, extra)
    headlines = {entry: entry.headline() for entry in entries}
    columns = [
        Column("preset", lambda entry: Styled(entry.name, "strong"), left=True),
        Column("method", lambda entry: headlines[entry][0], left=True),
        Column("from", lambda entry: Styled(entry.origin, "dim"), left=True),
        Column("description", lambda entry: headlines[entry][1], left=True),
    ]
    return Table("Presets", columns, entries)
