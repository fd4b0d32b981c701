"""Find presets by name: the shipped ones, and the user's own."""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tui_hpt.config.loading import is_sweep, read_text, table_in
from tui_hpt.errors import InputError, suggest
from tui_hpt.files import home

DEFAULT = "digits-pbt"
_PRESET_SIGN = r"(?m)^\s*\[(params|method|code)\]"
_SWEEP_SIGN = r"""(?m)^method *: *["']?(grid|random|bayes)\b"""

_PACKAGE = Path(__file__).parent.parent
# Inside the package in a wheel, beside it in a checkout.
SHIPPED = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"


@dataclass(frozen=True)
class Entry:
    path: Path
    origin: str = field(compare=False)
    """shipped, yours, or file for any other."""

    @property
    def name(self) -> str:
        return self.path.stem

    def sibling(self, name: str) -> "Entry":
        """A free place for a preset of this name: in the same folder, so that relative paths keep their meaning."""
        name = name.strip().removesuffix(".toml")
        if name != file_name(name):
            raise InputError(f"A preset's name is a file's name, of up to 100 characters. Try '{file_name(name)}'")
        folder, origin = (self.path.parent, "file") if self.origin == "file" else (user_folder(), "yours")
        if (path := folder / f"{name}.toml").exists():
            raise InputError(f"{path} exists already")
        return Entry(path, origin)

    def headline(self) -> tuple[str, str]:
        """The method and the description, read without checking the rest."""
        try:
            table = table_in(read_text(self.path), Path(self.path.name))
        except InputError as error:
            return "?", str(error)
        method = table.get("method", {})
        name = method.get("name", "train") if isinstance(method, dict) else "?"
        return str(name), str(table.get("description", ""))


def user_folder() -> Path:
    return home() / "presets"


def file_name(name: str) -> str:
    return re.sub(r"[^\w .+,()-]", "-", name).lstrip(" .-")[:100] or "preset"


def nearby() -> list[Entry]:
    """The presets and sweep files in the current folder. Other TOML and YAML files are told apart by their keys."""
    found = []
    with contextlib.suppress(OSError):
        paths = (path for path in Path.cwd().iterdir() if path.suffix == ".toml" or is_sweep(path))
        for path in sorted(filter(Path.is_file, paths))[:200]:
            with contextlib.suppress(InputError):
                if re.search(_SWEEP_SIGN if is_sweep(path) else _PRESET_SIGN, read_text(path)):
                    found.append(Entry(path, "file"))
    return found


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
            return Entry(Path(path).absolute(), "file")
    if reference.endswith(".toml") or is_sweep(Path(reference)) or os.sep in reference:
        raise InputError(f"{reference}: no such file")
    raise InputError(f"No preset is called '{reference}'. {suggest(reference, named)}")
