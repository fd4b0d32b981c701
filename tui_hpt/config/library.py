"""Find presets by name: the shipped ones, and the user's own."""

import os
from dataclasses import dataclass
from pathlib import Path

from tui_hpt.config.loading import parse, read_text
from tui_hpt.errors import InputError, suggest
from tui_hpt.files import home

DEFAULT = "digits-pbt"

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout.
SHIPPED = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"


@dataclass(frozen=True)
class Entry:
    path: Path
    origin: str

    @property
    def name(self) -> str:
        return self.path.stem

    def headline(self) -> tuple[str, str]:
        """The method and the description, read without checking the rest."""
        try:
            table = parse(read_text(self.path), self.path.name)
        except InputError as error:
            return "?", str(error)
        method = table.get("method", {})
        name = method.get("name", "train") if isinstance(method, dict) else "?"
        return str(name), str(table.get("description", ""))


def user_folder() -> Path:
    return home() / "presets"


def entries() -> list[Entry]:
    """Every preset by name. The user's copy hides a shipped one of the same name."""
    found = {
        path.stem: Entry(path, origin)
        for origin, folder in (("shipped", SHIPPED), ("yours", user_folder()))
        for path in folder.glob("*.toml")
    }
    return [found[name] for name in sorted(found)]


def find(reference: str) -> Entry:
    """A preset by its name or its path."""
    named = {entry.name: entry for entry in entries()}
    if reference in named:
        return named[reference]
    for path in (reference, reference + ".toml"):
        if os.path.exists(path) and not os.path.isdir(path):  # noqa: PTH110, PTH112 (these never raise)
            return Entry(Path(path), "file")
    if reference.endswith(".toml") or os.sep in reference:
        raise InputError(f"{reference}: no such file")
    raise InputError(f"No preset is called '{reference}'. {suggest(reference, named)}")
