"""From a script or a table, as a newcomer has it, to a first preset."""
