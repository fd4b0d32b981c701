"""One file for each method. A method reads scores and decides what the population does next."""
