"""Run folders: events, the view folded from them, status and commands."""
