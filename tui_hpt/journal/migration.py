"""Presets in journals of format 1. `backend/format_one.py` reads that format's checkpoints."""

from typing import Any

from tui_hpt.config.nesting import mapped
from tui_hpt.config.priors import escaped


def migrated(preset: dict[str, Any]) -> dict[str, Any]:
    """In format 1, text inside a table or a list was never a prior, and PBT gave its copies no grace.

    Applying this twice changes nothing more.
    """

    def as_text(params: dict[str, Any]) -> dict[str, Any]:
        return {
            name: mapped(value, lambda _, item: escaped(item)) if isinstance(value, dict | list) else value
            for name, value in params.items()
        }

    method = dict(preset.get("method", {}))
    for key in method.keys() & {"variants", "changes"}:
        method[key] = [one | {"params": as_text(one.get("params", {}))} for one in method[key]]
    if method.get("name") == "pbt":
        method.setdefault("grace", 0)
    return preset | {"params": as_text(preset.get("params", {})), "method": method}
