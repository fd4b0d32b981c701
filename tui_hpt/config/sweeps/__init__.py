"""W&B sweep files, read as presets."""
