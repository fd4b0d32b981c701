"""Starting runs and reading their results, for Python and for the commands alike."""
