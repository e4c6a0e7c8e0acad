"""Extrapolating the vocabulary size, nonzero entries, memory and disk of a larger corpus from existing counts.

The paper's relation  nnz ~ tokens^(1/a)  assumes a smallest entry of 1 and a fixed vocabulary, and neither holds.
Instead, the vocabulary grows by Heaps' law, and nnz is the sum of the probabilities that each word pair co-occurs.
"""

import math
from typing import NamedTuple

import numpy as np

from glovekit.cooccurrence.counts import Counts
from glovekit.planning import ENTRY_BYTES, TILE_BYTES, FrequencyBins, estimate_model_disk, estimate_model_memory

# Heaps' exponent h falls as a corpus grows. In English and Chinese, 1 / h increases by this much per factor of e.
_INVERSE_EXPONENT_SLOPE = 0.15
_NEW_WORD_BINS = 40
_COUNTING_BYTES_PER_TOKEN = 12


class Forecast(NamedTuple):
    """The size of the job for a corpus `times` as large. The field names are JSON keys of `glovekit info`."""

    times: float
    tokens: int
    words: int
    cells: int
    """The number of nonzero entries."""
    memory: int
    """The bytes to count and train without spilling to disk."""
    model_memory: int
    """The part of `memory` that cannot spill."""
    disk: int
    """The bytes of the saved counts and the saved model."""


def compute_forecast(counts: Counts, scale_factor: float, dim: int) -> Forecast:
    """Extrapolate to `scale_factor` (at least 1) times the text, with the same settings and `dim` dimensions."""
    current = FrequencyBins.from_counts(counts.word_counts if counts.word_counts.any() else counts.matrix.row_sums)
    scaled = _extrapolate_frequencies(current, counts, scale_factor)
    rate = _estimate_cooccurrence_rate(current, counts)
    # A window holds a fixed number of retained tokens, so the rate is inversely proportional to their total.
    # A document context also gains the tokens of the new words, so there only the amount of text matters.
    dilution = (
        scale_factor if counts.settings.get("context") == "document" else scaled.token_count / current.token_count
    )
    word_count = len(counts.words) + round(scaled.sizes.sum() - current.sizes.sum())
    nnz = min(round(counts.nnz * scaled.estimate_nnz(rate / dilution) / current.estimate_nnz(rate)), word_count**2)

    token_count = round(scale_factor * (counts.settings.get("tokens") or current.token_count))
    stored_count = nnz * counts.matrix.stored_count / counts.nnz
    counts_bytes, model_bytes = stored_count * ENTRY_BYTES, estimate_model_memory(word_count, dim)
    memory_bytes = counts_bytes + max(token_count * _COUNTING_BYTES_PER_TOKEN, stored_count * TILE_BYTES + model_bytes)
    disk_bytes = counts_bytes + estimate_model_disk(word_count, dim)
    return Forecast(scale_factor, token_count, word_count, nnz, round(memory_bytes), model_bytes, round(disk_bytes))


def _extrapolate_frequencies(current: FrequencyBins, counts: Counts, scale_factor: float) -> FrequencyBins:
    """Multiply the counts of the known words by `scale_factor`, and add the words that will reach `min_count`."""
    word_count = len(counts.words)
    min_count = counts.settings.get("min_count") or max(int(counts.word_counts.min()), 1)
    max_words = word_count if counts.settings.get("vocabulary") else counts.settings.get("max_vocab") or math.inf
    # The Good-Turing argument: removing a small fraction e of the text removes a word at min_count with probability
    # e * min_count. This gives the slope of log words against log tokens, which is Heaps' exponent.
    exponent = min(min_count * np.count_nonzero(counts.word_counts == min_count) / word_count, 1)
    log_scales = np.linspace(0, math.log(scale_factor), _NEW_WORD_BINS + 1)
    growth = (1 + _INVERSE_EXPONENT_SLOPE * exponent * log_scales) ** (1 / _INVERSE_EXPONENT_SLOPE)
    vocabulary_sizes = np.minimum(word_count * growth, max(max_words, word_count))
    # A word that reaches min_count at scale s has min_count * scale_factor / s occurrences at the end.
    new_counts = min_count * scale_factor / np.exp((log_scales[1:] + log_scales[:-1]) / 2)
    return FrequencyBins(
        np.concatenate([current.counts * scale_factor, new_counts]),
        np.concatenate([current.sizes, np.diff(vocabulary_sizes)]),
    )


def _estimate_cooccurrence_rate(current: FrequencyBins, counts: Counts) -> float:
    """Solve for the rate r at which P(X_ij > 0) = 1 - exp(-r n_i n_j) gives the observed nnz.

    The result is below the true rate, because the co-occurrences of real text are bursty.
    """
    from scipy.optimize import brentq

    # A dense matrix fits any high rate, but a token co-occurs with at most its window, or with all other tokens.
    window = counts.settings.get("window")
    max_rate = 2 * window / current.token_count if window else 1.0
    if current.estimate_nnz(max_rate) <= counts.nnz:
        return float(max_rate)
    bounds = math.log(counts.nnz / current.token_count**2 / 2), math.log(max_rate)
    return math.exp(brentq(lambda log_rate: current.estimate_nnz(math.exp(log_rate)) - counts.nnz, *bounds))
