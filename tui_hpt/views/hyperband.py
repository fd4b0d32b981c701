"""Hyperband looks like halving, with a bracket on each rung."""

from tui_hpt.views.halving import VIEW

__all__ = ["VIEW"]
