"""A table file becomes typed columns."""
