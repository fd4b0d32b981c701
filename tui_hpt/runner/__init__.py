"""The loop that joins method, population and journal, and the hosts that run it."""
