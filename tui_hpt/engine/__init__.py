"""Populations: members that train, are scored, copied, retuned and saved."""
