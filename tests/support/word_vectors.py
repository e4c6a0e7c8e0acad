"""Small WordVectors for tests."""

import numpy as np

import glovekit as gk


def make_vectors(**rows):
    return gk.WordVectors(list(rows), np.array(list(rows.values())))


def make_random_vectors():
    """3,000 words named w0, w1 and so on, with 12 dimensions and widely varying norms."""
    rng = np.random.default_rng(0)
    return gk.WordVectors([f"w{n}" for n in range(3000)], rng.normal(size=(3000, 12)) * rng.uniform(0.1, 9, (3000, 1)))
