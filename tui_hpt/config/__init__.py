"""Presets: their models, priors and TOML files."""
