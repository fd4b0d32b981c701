"""Where work is done: workers on this host or others, the states that they hold, and checkpoints."""
