"""The view of a search."""

from tui_hpt.views.random_search import VIEW

__all__ = ["VIEW"]
