"""Members that are runs of a command or calls of a function. Nothing here imports torch."""
