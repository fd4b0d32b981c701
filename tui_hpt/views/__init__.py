"""What a run looks like, as tables, charts and sentences that the console, the CLI and reports all draw."""
