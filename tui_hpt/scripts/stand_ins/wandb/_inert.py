"""What only W&B's pages would show, such as pictures and artifacts. It takes any call and keeps nothing."""

from __future__ import annotations

import io
from typing import IO, Any

from .errors import refused

LOCAL_FILES = "Have the script read the files from a local path"


class Inert:
    def __init__(self, *arguments: Any, **options: Any) -> None:
        vars(self).update(options)

    def __call__(self, *arguments: Any, **options: Any) -> Inert:
        return Inert()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Inert()


class Table(Inert):
    """Scripts read its rows back, so it keeps those."""

    def __init__(self, columns: Any = None, data: Any = None, *arguments: Any, **options: Any) -> None:
        self.columns = [] if columns is None else list(columns)
        self.data = [] if data is None else list(data)

    def add_data(self, *row: Any) -> None:
        self.data.append(list(row))


class Artifact(Inert):
    def __init__(self, name: str = "", type: str = "", *arguments: Any, **options: Any) -> None:
        self.name, self.type, self.metadata = name, type, options.get("metadata") or {}

    def new_file(self, name: str, mode: str = "w", encoding: str | None = None) -> IO[Any]:
        return io.BytesIO() if "b" in mode else io.StringIO()

    download = refused("Artifact.download", LOCAL_FILES)


class Settings(Inert):
    pass


def nothing(*arguments: Any, **options: Any) -> Inert:
    return Inert()
