"""Memory and disk estimates for every stage, and the checks that reject a job before it exceeds them.

The per-word constants are peak resident bytes, as measured by benchmarks/memory.py.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from glovekit.config import FitSettings, WindowSettings
from glovekit.errors import TooLargeError
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import MemoryFraction, Workspace
from glovekit.runtime.progress import format_bytes
from glovekit.runtime.resources import MAX_SEARCH_COPY_BYTES, SIMD_LANES

WORD_LIST_BYTES = 80
"""Per word: a Python string of ordinary length, and its list entry."""
SELECTED_WORD_BYTES = 200
"""Per word of a vocabulary that is being selected: its string, and the lists that sort it."""
COUNTED_WORD_BYTES = 330
"""Per word of a supplied vocabulary while the corpus is encoded and counted."""
FITTED_WORD_BYTES = 200
"""Per word of a model in training: the word list, and the arrays with one element per row."""
QUERIED_WORD_BYTES = 220
"""Per word of a model in which words are looked up: the word list and its index."""
ENTRY_BYTES = 8.3
"""Per stored entry of a co-occurrence matrix."""
TILE_BYTES = 8
"""Per stored entry of the training tiles."""
SMALLER_MODEL_HINT = "Make a smaller model with `glovekit export --limit`"

_FLOAT_BYTES = _ID_BYTES = 4
# Counting holds the id and the position of each token.
_INDEXED_TOKEN_BYTES = 8
# The partial counts of several chunks overlap, and stay on disk until they are merged.
_PARTIAL_COUNTS_FACTOR = 3
# The per-word constants cover words of this mean length in UTF-8.
_ORDINARY_WORD_LENGTH = 8
# Serializing a word list makes several copies of its text, at up to 4 bytes per character.
_TEXT_COPIES = 8
_LENGTH_SAMPLE_SIZE = 4096
_MERGED_WORD_BYTES, _SHARD_WORD_BYTES = 200, 80
_EXTENDED_WORD_BYTES = 100
# The allocator retains part of the table with which a vector file is checked for duplicate words.
_LOADER_WORD_BYTES = 40
# Estimating a transform holds float64 copies of this many rows, and of several dim x dim matrices.
_TRANSFORM_ROWS, _TRANSFORM_VALUE_BYTES, _TRANSFORM_MATRIX_COUNT = 20_000, 32, 8
_BINS_PER_OCTAVE = 4
# Before the corpus is read, the budget that an error suggests for init allows for a vocabulary of this size.
_TYPICAL_WORD_COUNT = 100_000


class InputSize(NamedTuple):
    """The size of a word list and, if `dim` is not 0, of its vectors."""

    word_count: int
    mean_word_length: float = 0
    dim: int = 0

    @classmethod
    def from_words(cls, words: Sequence[object], dim: int = 0) -> Self:
        sample = words[:: len(words) // _LENGTH_SAMPLE_SIZE + 1]
        text = "".join(map(str, sample)).encode("utf-8", "surrogatepass")
        return cls(len(words), len(text) / max(len(sample), 1), dim)

    @property
    def matrix_bytes(self) -> int:
        return self.word_count * self.dim * _FLOAT_BYTES

    @property
    def long_word_bytes(self) -> int:
        """The memory that words of more than ordinary length add to a per-word constant."""
        return int(_TEXT_COPIES * self.word_count * max(self.mean_word_length - _ORDINARY_WORD_LENGTH, 0))

    def estimate_bytes(self, bytes_per_word: int) -> int:
        return self.word_count * bytes_per_word + self.long_word_bytes + self.matrix_bytes


SizeCheck = Callable[[InputSize], None]
"""Raises TooLargeError if an input of this size does not fit in the memory budget."""


class FrequencyBins(NamedTuple):
    """A vocabulary grouped into bins of about equal frequency."""

    counts: Array
    """The mean count of a word in each bin."""
    sizes: Array
    """The number of words in each bin."""

    @classmethod
    def from_counts(cls, word_counts: Array) -> Self:
        word_counts = word_counts[word_counts > 0]
        bin_keys = np.floor(_BINS_PER_OCTAVE * np.log2(word_counts))
        _, bin_indices, sizes = np.unique(bin_keys, return_inverse=True, return_counts=True)
        return cls(np.bincount(bin_indices, word_counts) / sizes, sizes.astype(np.float64))

    @property
    def token_count(self) -> float:
        return float(self.counts @ self.sizes)

    def estimate_nnz(self, rate: float) -> float:
        """The expected number of nonzero entries, if words i and j co-occur Poisson(rate * n_i * n_j) times."""
        return float(self.sizes @ -np.expm1(-rate * np.outer(self.counts, self.counts)) @ self.sizes)


def estimate_nnz(word_counts: Array, context_size: float) -> float:
    """The nonzero entries if tokens were independent. Real text has fewer, because its pairs are correlated."""
    bins = FrequencyBins.from_counts(word_counts)
    return bins.estimate_nnz(context_size / max(bins.token_count, 1))


def estimate_stored_count(word_counts: Array, window: WindowSettings) -> float:
    """An upper estimate of the stored entries. Document contexts have no such bound, and give 0."""
    if window.context == "document":
        return 0
    side_count = 2 if window.symmetric else 1
    return estimate_nnz(word_counts, side_count * window.window) / side_count


def estimate_job_disk(
    word_counts: Array, token_count: int, window: WindowSettings, dim: int | None, memory_budget: int
) -> float:
    """An upper estimate of the disk space for encoding, counting and, if `dim` is not None, training."""
    stored_count = estimate_stored_count(word_counts, window)
    is_chunked = _INDEXED_TOKEN_BYTES * token_count > memory_budget
    peak_bytes = stored_count * ENTRY_BYTES * (_PARTIAL_COUNTS_FACTOR if is_chunked else 1)
    if dim is not None:
        training_bytes = stored_count * (ENTRY_BYTES + TILE_BYTES) + estimate_model_disk(len(word_counts), dim)
        peak_bytes = max(peak_bytes, training_bytes)
    return peak_bytes + _ID_BYTES * token_count


def estimate_encoding_bytes(size: InputSize) -> float:
    """The working memory with which the encoder can keep a vocabulary of this size."""
    return size.word_count * SELECTED_WORD_BYTES / MemoryFraction.TOKEN_TABLE + size.long_word_bytes


def estimate_merge_bytes(merged: InputSize, largest_shard: InputSize) -> int:
    """The merged vocabulary, and the one shard that is open at a time."""
    return merged.estimate_bytes(_MERGED_WORD_BYTES) + largest_shard.word_count * _SHARD_WORD_BYTES


def compute_row_width(dim: int) -> int:
    """The floats in a row of a training table: the vector, its bias and its accumulator, padded to SIMD registers."""
    return math.ceil((dim + 2) / SIMD_LANES) * SIMD_LANES


def estimate_model_memory(word_count: int, dim: int) -> int:
    """The two training tables and their copies in the result, which cannot spill to disk."""
    return word_count * (2 * (compute_row_width(dim) + dim) * _FLOAT_BYTES + FITTED_WORD_BYTES)


def estimate_model_disk(word_count: int, dim: int) -> int:
    return word_count * (3 * dim + 8) * _FLOAT_BYTES


def estimate_query_bytes(model: InputSize, *, is_loaded: bool) -> int:
    """A model with its word index and search structures. With `is_loaded`, the caller's own model is not counted."""
    search_bytes = model.matrix_bytes if model.matrix_bytes <= MAX_SEARCH_COPY_BYTES else 0
    if is_loaded:
        return model.word_count * (QUERIED_WORD_BYTES - WORD_LIST_BYTES) + search_bytes
    return model.estimate_bytes(QUERIED_WORD_BYTES + _LOADER_WORD_BYTES) + search_bytes


def estimate_inference_bytes(model: InputSize, *, is_loaded: bool, saves_model: bool) -> int:
    """A queried model, the estimation of a transform and, with `saves_model`, the extended copy of the model."""
    value_count = min(model.word_count, _TRANSFORM_ROWS) * model.dim
    transform_bytes = value_count * _TRANSFORM_VALUE_BYTES + _TRANSFORM_MATRIX_COUNT * 8 * model.dim**2
    copy_bytes = model.matrix_bytes + model.word_count * _EXTENDED_WORD_BYTES if saves_model else 0
    return estimate_query_bytes(model, is_loaded=is_loaded) + max(transform_bytes, copy_bytes)


def estimate_fit_bytes(word_count: int, dim: int, init: InputSize | None, keep_pretrained: bool) -> int:
    """The model in training, the pretrained vectors and, with `keep_pretrained`, their combined copy."""
    required_bytes = estimate_model_memory(word_count, dim)
    if init:
        required_bytes += init.estimate_bytes(QUERIED_WORD_BYTES)
        if keep_pretrained:
            required_bytes += estimate_model_disk(word_count + init.word_count, dim)
    return required_bytes


def reserve_fit_memory(word_count: int, settings: FitSettings, workspace: Workspace) -> None:
    """Reserve memory for the model and for the loaded `settings.init`, or raise TooLargeError."""
    dim = settings.effective_dim
    init = None if settings.init is None else InputSize.from_words(settings.init.words, dim)
    other_bytes = sum(size for name, size in workspace.resident.items() if name not in ("vocabulary", "init"))
    required_bytes = estimate_fit_bytes(word_count, dim, init, settings.keep_pretrained) + other_bytes
    if not workspace.can_hold(required_bytes):
        raise _create_fit_error(required_bytes, word_count, dim, init, workspace)
    workspace.reserved_memory = required_bytes
    workspace.resident["vocabulary"] = word_count * FITTED_WORD_BYTES
    workspace.spill_arrays()
    workspace.trim_heap()


def check_init_size(init: InputSize, vocabulary: InputSize | None, keep_pretrained: bool, workspace: Workspace) -> None:
    """Raise TooLargeError if pretrained vectors cannot be loaded beside a model of `vocabulary`, if that is known."""
    word_count, other_bytes = (vocabulary.word_count, vocabulary.long_word_bytes) if vocabulary else (0, 0)
    if not workspace.can_hold(estimate_fit_bytes(word_count, init.dim, init, keep_pretrained) + other_bytes):
        word_count = word_count or _TYPICAL_WORD_COUNT
        required_bytes = estimate_fit_bytes(word_count, init.dim, init, keep_pretrained) + other_bytes
        raise _create_fit_error(required_bytes, word_count, init.dim, init, workspace)


def _create_fit_error(
    required_bytes: int, word_count: int, dim: int, init: InputSize | None, workspace: Workspace
) -> TooLargeError:
    if init:
        subject = f"The {init.word_count:,} words of `init` and a model of {word_count:,} words with `dim={dim}`"
        hint = "Make a smaller `init` with `glovekit export --limit`, count with a lower `max_vocab`"
    else:
        subject = f"{word_count:,} words with `dim={dim}`"
        hint = f"Count with `max_vocab={round_down(word_count * workspace.capacity / required_bytes)}`, decrease `dim`"
    return workspace.create_memory_error(required_bytes, subject, hint)


def check_model_disk(word_count: int, pretrained_count: int, dim: int, output: Path, free_bytes: float) -> None:
    """Raise TooLargeError if the fitted words, or the pretrained words that are kept, do not fit in `output`."""
    if (required_bytes := estimate_model_disk(word_count, dim)) > free_bytes:
        raise TooLargeError(
            f"{word_count:,} words with `dim={dim}` need {format_bytes(required_bytes)} of disk for {output}, and "
            f"{format_bytes(free_bytes)} is free. Free some space, choose another `output`, decrease `dim`, or count "
            f"with `max_vocab={round_down(word_count * free_bytes / required_bytes)}`."
        )
    if (required_bytes := estimate_model_disk(pretrained_count, dim)) > free_bytes:
        raise TooLargeError(
            f"Keeping the {pretrained_count:,} words of `init` needs {format_bytes(required_bytes)} of disk for "
            f"{output}, and {format_bytes(free_bytes)} is free. Free some space, or choose another `output`."
        )


def create_disk_error(
    required_bytes: float, free_bytes: float, directory: object, word_counts: Array, context_size: float
) -> TooLargeError:
    """The error for a job whose disk usage is proportional to its nonzero entries, with a `max_vocab` that fits."""
    descending_counts = np.sort(word_counts)[::-1]
    max_nnz = 0.8 * free_bytes / required_bytes * estimate_nnz(descending_counts, context_size)
    word_count = len(descending_counts)
    while word_count > 1 and estimate_nnz(descending_counts[:word_count], context_size) > max_nnz:
        word_count = int(word_count * 0.8)
    return TooLargeError(
        f"This job needs at least {format_bytes(required_bytes)} of disk in {directory}, and "
        f"{format_bytes(free_bytes)} is free. Free some space, use another disk (`output`, `temp_dir`), or count with "
        f"`max_vocab={round_down(word_count)}`."
    )


def round_down(number: float) -> int:
    """Round down to two significant digits, and to at least 1."""
    unit = 10 ** max(len(str(int(number))) - 2, 0)
    return max(int(number // unit * unit), 1)
