"""Widgets that draw the parts of a view."""
