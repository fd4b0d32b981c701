"""Speed and search quality, measured in turn with the peers. Run `python -m benchmarks --help`."""
