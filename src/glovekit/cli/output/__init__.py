"""Results on standard output, messages on standard error, and guards for both streams."""
