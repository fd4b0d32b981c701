"""New presets that follow from a run: its best values, a confirmation, a branch."""
