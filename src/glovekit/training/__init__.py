"""Fitting vectors to the co-occurrence matrix X.

`loss` defines f(X) and J, `objectives` adds defaults and regularizers to them, `adagrad` states the update, and `loop`
runs the epochs on a back end from `cpu` or `cuda`.
"""
