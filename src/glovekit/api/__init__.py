"""The public functions that run the pipeline, and the `GloVe` estimator."""
