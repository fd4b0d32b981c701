"""Statistics computed from the history of a run."""
