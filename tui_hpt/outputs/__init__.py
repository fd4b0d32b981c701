"""What is written to disk from a run's views: exports, and the summaries that lists read."""
