"""Fitting a table of n-gram vectors to finished word vectors."""

from collections.abc import Sequence

import numpy as np

from glovekit.config import validate_integer
from glovekit.errors import SettingsError
from glovekit.runtime.arrays import Array
from glovekit.text.tokenizers import Word
from glovekit.vectors.lookup import is_chinese_vocabulary
from glovekit.vectors.ngram_regression import NgramRegression
from glovekit.vectors.ngrams import NgramLengths
from glovekit.vectors.search import compute_norms, normalize_rows
from glovekit.vectors.subwords import SubwordTable
from glovekit.vectors.word_vectors import WordVectors

_DEFAULT_LENGTHS, _CHINESE_LENGTHS = NgramLengths(3, 5), NgramLengths(1, 2)
_RIDGE, _PASS_COUNT = 1.0, 4
_RARE_WORD_FRACTION = 0.1


def choose_ngram_lengths(words: Sequence[Word], min_length: int | None, max_length: int | None) -> NgramLengths:
    """Replace None with the default for this vocabulary. Raise SettingsError if it cannot have such n-grams."""
    if (integer_key := next((word for word in words if not isinstance(word, str)), None)) is not None:
        raise SettingsError(
            f"Subwords are the character n-grams of strings, but the vocabulary has the integer key {integer_key}. "
            "Use vectors without subwords, or convert the keys to strings if their digits are meaningful."
        )
    defaults = _CHINESE_LENGTHS if is_chinese_vocabulary(words) else _DEFAULT_LENGTHS
    lengths = NgramLengths(
        defaults.min_length if min_length is None else validate_integer("min_ngram_length", min_length),
        defaults.max_length if max_length is None else validate_integer("max_ngram_length", max_length),
    )
    if lengths.min_length > lengths.max_length:
        raise SettingsError(
            f"`min_ngram_length={lengths.min_length}` exceeds `max_ngram_length={lengths.max_length}`. Set both, or "
            f"omit both to use {defaults.min_length} to {defaults.max_length}, the defaults for this vocabulary."
        )
    return lengths


def attach_subwords(
    vectors: WordVectors, regression: NgramRegression, lengths: NgramLengths, blend_weights: Array | None = None
) -> WordVectors:
    """Return `vectors` with a table Z that is fitted to its unit vectors. `regression` is the matrix A of its words.

    With `blend_weights`, `blend_weights[i] * (A Z)[i]` is added to unit vector i, and the original norm is restored.
    """
    matrix, norms = vectors.matrix, compute_norms(vectors.matrix)
    unit_vectors = normalize_rows(matrix)
    ngram_vectors = np.zeros((len(regression.hashes), vectors.dim), np.float32)
    predictions = regression.refine_vectors(ngram_vectors, unit_vectors, _RIDGE, _PASS_COUNT)
    if blend_weights is not None:
        matrix = predictions
        matrix *= np.asarray(blend_weights, np.float32)[:, None]
        matrix += unit_vectors
        blended_norms = compute_norms(matrix)
        matrix *= np.divide(norms, blended_norms, out=np.zeros_like(norms), where=blended_norms > 0)[:, None]
    norm = _estimate_rare_word_norm(norms, vectors.compute_frequencies())
    return vectors.derive(vectors.words, matrix, subwords=SubwordTable(lengths, ngram_vectors, regression.hashes, norm))


def _estimate_rare_word_norm(norms: Array, frequencies: Array) -> float:
    """Return the median of the nonzero norms of the least frequent words, or 1 if every norm is zero."""
    ordered_norms = norms[np.argsort(-frequencies, kind="stable")]
    ordered_norms = ordered_norms[ordered_norms > 0]
    rare_norms = ordered_norms[int(len(ordered_norms) * (1 - _RARE_WORD_FRACTION)) :]
    return float(np.median(rare_norms)) if len(rare_norms) else 1.0
