"""Members that are the built-in MLP."""
