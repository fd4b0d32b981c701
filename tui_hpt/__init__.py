"""A terminal console for tuning neural networks over SSH."""
