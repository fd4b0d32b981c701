"""The list of presets."""

from tui_hpt.config import library
from tui_hpt.editing import draft
from tui_hpt.views.parts import Column, Styled, Table


def presets_table(named: library.Entry | None = None) -> Table:
    """Its rows are entries. `named` is a file that the user named."""
    edited, known = draft.unsaved(), library.entries()
    given = [named] if named and named.path.exists() else []
    others = [entry for entry in (*given, *library.nearby(), *edited) if entry not in known]
    entries = [*dict.fromkeys(others), *known]
    headlines = {entry: entry.headline() if entry.path.exists() else ("", "Not saved yet") for entry in entries}

    def origin(entry: library.Entry) -> Styled:
        return Styled("unsaved", "bad") if entry in edited else Styled(entry.origin, "dim")

    columns = [
        Column("preset", lambda entry: Styled(entry.name, "strong"), left=True),
        Column("method", lambda entry: headlines[entry][0], left=True),
        Column("from", origin, left=True),
        Column("description", lambda entry: headlines[entry][1], left=True),
    ]
    return Table("Presets", columns, entries)
