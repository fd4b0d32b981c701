"""What the editor works on: a preset's unsaved text, and its fields."""
