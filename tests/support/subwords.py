"""A vocabulary whose meaning follows its spelling, and reference implementations of the n-gram functions."""

import numpy as np

import glovekit as gk

STEMS = ("frog", "iron", "cello", "größe", "river", "wheat")
SUFFIXES = ("", "s", "ish", "like", "less", "ful", "dom", "ward")


def make_inflected_vectors(dim=12, **arguments):
    """Each word is a stem and a suffix. Its vector is mostly that of its stem, and later words have smaller norms."""
    rng = np.random.default_rng(0)
    matrix = np.tile(rng.normal(size=(len(STEMS), dim)), (len(SUFFIXES), 1))
    matrix += 0.1 * rng.normal(size=matrix.shape)
    matrix *= np.linspace(9, 2, len(matrix))[:, None] / np.linalg.norm(matrix, axis=1, keepdims=True)
    return gk.WordVectors([stem + suffix for suffix in SUFFIXES for stem in STEMS], matrix, **arguments)


def list_ngrams(word, min_length, max_length):
    text = f"<{word}>"
    spans = [(start, start + length) for start in range(len(text)) for length in range(min_length, max_length + 1)]
    return [text[start:stop] for start, stop in spans if stop <= len(text) and text[start:stop] not in ("<", ">")]


def compute_fnv_hash(ngram):
    value = 2166136261
    for byte in ngram.encode("utf-8", "surrogatepass"):
        value = (value ^ (byte - 256 * (byte > 127))) * 16777619 % 2**32
    return value


def build_design_matrix(words, lengths, hashes):
    """The dense matrix A, with a column for each of `hashes`."""
    columns = {value: column for column, value in enumerate(hashes.tolist())}
    matrix = np.zeros((len(words), len(columns)))
    for row, word in enumerate(words):
        ngrams = list_ngrams(word, *lengths)
        for value in filter(columns.__contains__, map(compute_fnv_hash, ngrams)):
            matrix[row, columns[value]] += len(ngrams) ** -0.5
    return matrix


def solve_ridge(design_matrix, targets, ridge):
    gram = design_matrix.T @ design_matrix
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), design_matrix.T @ targets)
