"""Training on Dask workers, each of which holds one partition of the vocabulary."""
