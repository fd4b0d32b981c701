"""Text in a sweep file that a preset would take for something else, such as `"50"` or `Resize(224)`."""

from typing import Any

from tui_hpt.config.priors import is_prior, unquote


def protected(value: Any) -> Any:
    """With a backslash in front, if it is such text."""
    return f"\\{value}" if _would_be_misread(value) else value


def restored(value: Any) -> Any:
    return value.removeprefix("\\") if _would_be_misread(value) else value


def _would_be_misread(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    text = value.lstrip("\\")
    return is_prior(text) or unquote(text) != text
