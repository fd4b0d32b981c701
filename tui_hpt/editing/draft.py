"""A preset while it is being edited. Every change is kept on disk at once, so that a hang-up loses nothing."""

from __future__ import annotations

import contextlib
import hashlib
import json
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tui_hpt.config import library, loading
from tui_hpt.config.library import Entry
from tui_hpt.config.preset import Preset
from tui_hpt.config.readiness import ready
from tui_hpt.errors import InputError
from tui_hpt.files import home, make_folder, write_atomically


class Conflict(InputError):
    """The file is no longer what the edits began from."""


class Draft:
    def __init__(self, entry: Entry) -> None:
        """Takes up the unsaved edits of this preset, if there are any."""
        self.entry = entry
        self.base = self.on_disk()
        """The file as the edits found it; None if there was none."""
        self.text = self.base or ""
        self.parent: str | None = None
        """The folder of the run that this is a branch of."""
        self._earlier: list[str] = []
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            kept = json.loads(_kept(entry).read_bytes())
            self.base, self.text, self.parent = kept["base"], kept["text"], kept["parent"]

    @staticmethod
    def new(name: str, text: str, parent: str | None = None, *, here: bool = False) -> Draft:
        """A preset with no file yet, under this name or the next free one: the user's, or in the current folder."""
        folder = Path.cwd() if here else library.user_folder()
        taken = {entry.name for entry in (*library.entries(), *unsaved())} | {one.stem for one in folder.glob("*.toml")}
        name = library.file_name(name)
        candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
        free = next(one for one in candidates if one not in taken)
        draft = Draft(Entry(folder / f"{free}.toml", "file" if here else "yours"))
        draft.parent = parent
        draft.write(text)
        return draft

    @staticmethod
    def to_edit(entry: Entry) -> Draft:
        """A W&B sweep file stays as it is: what is edited is a new preset that does the same."""
        if not loading.is_sweep(entry.path):
            return Draft(entry)
        return Draft.new(entry.name, loading.to_toml(loading.load(entry.path)), here=True)

    @property
    def dirty(self) -> bool:
        return self.text != self.base

    @property
    def changed_on_disk(self) -> bool:
        try:
            return self.on_disk() not in (self.base, None)
        except InputError:  # It was readable when the edits began.
            return True

    def on_disk(self) -> str | None:
        return loading.read_text(self.entry.path) if self.entry.path.exists() else None

    def table(self) -> loading.Table:
        return loading.parse(self.text, self.entry.path.name)

    def preset(self) -> Preset:
        return ready(loading.from_text(self.text, self.entry.path), self.entry.path.name)

    def mark(self) -> None:
        """`undo` comes back to here."""
        if self._earlier[-1:] != [self.text]:
            self._earlier.append(self.text)

    def undo(self) -> None:
        while self._earlier and self._earlier[-1] == self.text:
            self._earlier.pop()
        if self._earlier:
            self.write(self._earlier.pop())

    def write(self, text: str) -> None:
        self.text = text
        if not self.dirty:
            return self.discard()
        kept = {"path": str(self.entry.path), "origin": self.entry.origin, "base": self.base, "text": text}
        make_folder(_kept(self.entry).parent)
        return write_atomically(_kept(self.entry), json.dumps(kept | {"parent": self.parent}).encode(), durable=False)

    def set(self, place: Sequence[str], value: Any, start: str | None = None) -> None:
        """Change one value of the text, or of `start`, and keep its comments and order. None removes it."""
        if self.entry.origin != "file":  # Its folder is not where anybody keeps data.
            value = loading.anchored(place, value)
        self._edit(lambda table, item: loading.assign(table, place, value if value is None else item(value)), start)

    def add_variant(self) -> int:
        """Returns its place in the list."""
        import tomlkit

        def add(table: Any, item: Callable[[Any], Any]) -> None:
            variants = table.setdefault("method", {}).setdefault("variants", tomlkit.array().multiline(True))
            variants.append({"label": f"Variant {len(variants) + 1}"})

        self._edit(add)
        return len(self.table()["method"]["variants"]) - 1

    def _edit(self, change: Callable[[Any, Callable[[Any], Any]], None], start: str | None = None) -> None:
        """tomlkit loses some changes to tables that are scattered over a file, so the result is checked."""
        import tomlkit

        text = self.text if start is None else start
        wanted = loading.parse(text, self.entry.path.name)
        change(wanted, lambda value: value)
        with contextlib.suppress(ValueError, LookupError, tomlkit.exceptions.TOMLKitError):
            change(document := tomlkit.parse(text), loading.inline)
            if _leaves(tomllib.loads(edited := tomlkit.dumps(document))) == _leaves(wanted):
                return self.write(edited)
        raise InputError("The form cannot make that change in a file laid out like this. Press t to edit the text")

    def revert(self) -> None:
        self.mark()
        self.base = self.on_disk()
        self.write(self.base or "")

    def discard(self) -> None:
        _kept(self.entry).unlink(missing_ok=True)

    def save(self, name: str | None = None, *, overwrite: bool = False) -> None:
        """A shipped preset is saved as the user's copy. With `name`, the preset's own file stays as it is."""
        if name is not None:
            target = self._free(name)
        elif self.entry.origin == "shipped":
            target = Entry(library.user_folder() / self.entry.path.name, "yours")
        else:
            target = self.entry
        if not overwrite and (self.changed_on_disk if target == self.entry else target.path.exists()):
            how = "has changed on disk since you opened it" if target == self.entry else "exists already"
            raise Conflict(f"{target.path} {how}")
        _write(target, self.text)
        self.discard()
        self.entry, self.base = target, self.text

    def _free(self, name: str) -> Entry:
        if _kept(target := self.entry.sibling(name)).exists() and target != self.entry:
            raise InputError(f"A preset with unsaved edits is called {target.name}")
        return target

    def duplicate(self, name: str) -> Entry:
        target = self._free(name)
        _write(target, self.text)
        return target

    def rename(self, name: str) -> None:
        target = self._free(name)
        if self.entry.origin == "shipped":
            raise InputError("A shipped preset keeps its name. Duplicate it instead")
        if self.entry.path.exists():
            self.entry.path.rename(target.path)
        old, self.entry = _kept(self.entry), target
        self.write(self.text)
        old.unlink(missing_ok=True)


def delete(entry: Entry) -> None:
    """Of a shipped preset, only the unsaved edits go."""
    if entry.origin != "shipped":
        entry.path.unlink(missing_ok=True)
    _kept(entry).unlink(missing_ok=True)


def unsaved() -> list[Entry]:
    found = []
    for path in sorted((home() / "drafts").glob("*.json")):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            kept = json.loads(path.read_bytes())
            found.append(Entry(Path(kept["path"]), kept["origin"]))
    return found


def _leaves(table: loading.Table) -> str:
    return json.dumps({key: value for key, value in loading.flatten(table) if value != []}, sort_keys=True, default=str)


def _write(entry: Entry, text: str) -> None:
    make_folder(entry.path.parent)
    windows = entry.path.is_file() and b"\r\n" in entry.path.read_bytes()
    write_atomically(entry.path.resolve(), (text.replace("\n", "\r\n") if windows else text).encode())


def _kept(entry: Entry) -> Path:
    return home() / "drafts" / f"{hashlib.sha256(bytes(entry.path.absolute())).hexdigest()[:16]}.json"
