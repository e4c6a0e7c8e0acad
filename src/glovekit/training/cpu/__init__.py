"""Training on CPU threads."""
