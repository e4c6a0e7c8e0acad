"""Sentence embeddings: the mean of a text's word vectors, unweighted or with SIF weighting."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from glovekit.errors import GlovekitWarning, QueryError
from glovekit.runtime import progress
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.lookup import WordIndex
from glovekit.vectors.unknown_words import UnknownWordBuilder

Text = str | Iterable[Word]
"""A string to tokenize, or a list of tokens."""

_SIF_SMOOTHING = 1e-3
# The 400,000th harmonic number. A constant keeps a word's weight independent of how many rows were loaded.
_ZIPF_NORMALIZER = 13.476
_TOKENS_PER_BATCH = 1 << 15


def estimate_frequencies(rows: Array) -> Array:
    """Estimate p(word) by Zipf's law, from rows of a vector file that lists its most frequent words first."""
    return np.asarray(1 / (_ZIPF_NORMALIZER * (rows + 1)))


def compute_sif_weights(frequencies: Array) -> Array:
    """Return a / (a + p(word)), the smooth inverse frequency (SIF) weights of Arora, Liang and Ma (2017)."""
    return np.asarray(_SIF_SMOOTHING / (_SIF_SMOOTHING + frequencies))


def pool_texts(
    texts: Sequence[Text], lookup: WordIndex, matrix: Array, weights: Array | None, builder: UnknownWordBuilder
) -> Array:
    """Return one mean vector per text. Words without a vector are skipped, and a text with no other gets zeros."""
    embeddings = np.zeros((len(texts), matrix.shape[1]), np.float32)
    empty_indices = []
    with progress.track_stage("Embedding", len(texts), "texts") as stage:
        for index, (token_rows, unknown_vectors) in enumerate(_resolve_texts(texts, lookup, builder)):
            weighted_sum: Array = np.zeros(matrix.shape[1])
            total_weight = 0.0
            if token_rows:
                rows, counts = np.unique(token_rows, return_counts=True)
                row_weights = counts if weights is None else counts * weights[rows]
                weighted_sum, total_weight = row_weights @ matrix[rows], row_weights.sum()
            if len(unknown_vectors):
                # An out-of-vocabulary word has a frequency near 0, and so a SIF weight of 1.
                weighted_sum = weighted_sum + unknown_vectors.sum(axis=0, dtype=np.float64)
                total_weight += int(unknown_vectors.any(axis=1).sum())
            if total_weight:
                embeddings[index] = weighted_sum / total_weight
            else:
                empty_indices.append(index)
            stage.advance(1)
    if empty_indices:
        batch_subject = f"{len(empty_indices):,} of {len(texts):,} texts (the first at index {empty_indices[0]})"
        message = f"{batch_subject if len(texts) > 1 else 'The text'} had no known word, and got a zero vector."
        warnings.warn(message, GlovekitWarning, stacklevel=4)
    return embeddings


def _resolve_texts(
    texts: Sequence[Text], lookup: WordIndex, builder: UnknownWordBuilder
) -> Iterator[tuple[list[int], Array]]:
    """Yield each text's vocabulary rows and, if the model has subwords, the vectors of its other tokens."""
    pending: list[tuple[list[int], slice]] = []
    unknown_tokens: list[Word] = []
    token_count = 0
    for index, text in enumerate(texts):
        if isinstance(text, bytes) or not isinstance(text, Iterable):
            raise QueryError(
                f"A text must be a string or a list of tokens, but the one at index {index} is {text!r:.40}."
            )
        tokens, start = lookup.tokenize(text), len(unknown_tokens)
        rows = list(map(lookup.find_token, tokens))
        if builder.table is not None:
            unknown_tokens += [token for token, row in zip(tokens, rows, strict=True) if row is None]
        pending.append(([row for row in rows if row is not None], slice(start, len(unknown_tokens))))
        token_count += len(tokens)
        if token_count >= _TOKENS_PER_BATCH or index == len(texts) - 1:
            vectors = builder.build_vectors(unknown_tokens)
            yield from ((token_rows, vectors[span]) for token_rows, span in pending)
            pending, unknown_tokens, token_count = [], [], 0
