"""The theme and the ASCII mode, remembered between starts."""

import contextlib

import msgspec

from tui_hpt.files import home, make_folder, write_atomically


class Preferences(msgspec.Struct):
    theme: str = "ansi-dark"
    ascii: bool = False

    @staticmethod
    def load() -> "Preferences":
        try:
            return msgspec.json.decode((home() / "console.json").read_bytes(), type=Preferences)
        except (OSError, ValueError):
            return Preferences()

    def save(self) -> None:
        with contextlib.suppress(OSError):  # A read-only home still has a console.
            make_folder(home())
            write_atomically(home() / "console.json", msgspec.json.encode(self), durable=False)
