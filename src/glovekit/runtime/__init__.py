"""Execution support: resource limits, the memory budget, thread pools, progress reporting and kernel compilation."""
