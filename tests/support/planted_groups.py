"""Corpora of integer tokens with known nearest neighbors: token t belongs to group t % GROUP_COUNT."""

import numpy as np

GROUP_COUNT, WORD_COUNT, LINE_LENGTH = 20, 1000, 20


def generate_planted_corpus(token_count=80_000, noise=0.65):
    """Each line has one group, a fraction `noise` of its tokens has a random group, and words follow Zipf's law."""
    rng, shape = np.random.default_rng(0), (token_count // LINE_LENGTH, LINE_LENGTH)
    line_groups = np.arange(shape[0])[:, None] % GROUP_COUNT
    groups = np.where(rng.random(shape) < noise, rng.integers(GROUP_COUNT, size=shape), line_groups)
    frequencies = 1 / np.arange(1, WORD_COUNT // GROUP_COUNT + 1)
    ranks = rng.choice(len(frequencies), size=shape, p=frequencies / frequencies.sum())
    return (GROUP_COUNT * ranks + groups).tolist()


def compute_neighbor_precision(vectors):
    """Return the fraction of the 10 nearest neighbors of each planted word that are in its group."""
    words = [word for word in vectors.words if word < WORD_COUNT]
    matches = [
        neighbor.word < WORD_COUNT and neighbor.word % GROUP_COUNT == word % GROUP_COUNT
        for word, neighbors in zip(words, vectors.most_similar_batch(words, 10), strict=True)
        for neighbor in neighbors
    ]
    return np.mean(matches)
