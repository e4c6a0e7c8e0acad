"""One module per command group. The docstring of a command is its help text."""
