"""The same work with other tools, written as their own docs advise, and given every core."""
