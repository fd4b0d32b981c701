"""Where a run's loop lives: on this process's worker thread, or in a background process."""
