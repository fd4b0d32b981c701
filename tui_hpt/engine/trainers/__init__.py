"""Members that are the user's own training loop."""
