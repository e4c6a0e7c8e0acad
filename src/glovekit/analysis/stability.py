"""Bootstrap confidence intervals of cosines, and the overlap of nearest neighbors, across several fits."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from glovekit.analysis.bootstrap import Bootstrap
from glovekit.config import (
    Context,
    CorpusFormat,
    Device,
    DocumentUnit,
    FitSettings,
    ObjectiveName,
    ResourceSettings,
    TextSettings,
    TokenizerOption,
    Weighting,
    WindowSettings,
    WordsOption,
    document_options,
    validate_integer,
    validate_positive,
)
from glovekit.corpus.encoded import EncodedCorpus
from glovekit.corpus.source import Corpus, CorpusSource
from glovekit.corpus.vocabulary_budget import check_vocabulary_file
from glovekit.errors import GlovekitError, GlovekitWarning, SettingsError
from glovekit.io.paths import PathLike, as_path
from glovekit.pipeline import Pipeline
from glovekit.planning import SMALLER_MODEL_HINT, InputSize, estimate_query_bytes
from glovekit.runtime import progress
from glovekit.runtime.budget import Workspace
from glovekit.storage import is_artifact
from glovekit.storage.sizes import measure_stored
from glovekit.text.tokenizers import Word
from glovekit.vectors.loading import Model, load_vectors
from glovekit.vectors.lookup import WordIndex
from glovekit.vectors.search import compute_norms
from glovekit.vectors.terms import flatten_terms, list_terms
from glovekit.vectors.word_vectors import Neighbor, WordVectors

_DEFAULT_SAMPLES, _MAX_SAMPLES = 20, 1000
_DEFAULT_WORD_COUNT = 20
_DETECTION_ROWS = 20


class PairInterval(NamedTuple):
    """The cosine of a word pair, with its confidence interval.

    Attributes
    ----------
    a, b : str or int
        The two words.
    cosine : float or None
        The cosine in the fit to the full corpus or, if models were compared, the mean of `cosines`.
    low, high : float or None
        The bounds of the interval. None if fewer than two fits have both words.
    cosines : list of float
        The cosine in each fit that has both words.

    Examples
    --------
    >>> import glovekit as gk
    >>> model = gk.WordVectors(["ice", "steam"], [[1, 0], [0, 1]])
    >>> gk.stability([model, model], pairs=[("ice", "steam")]).pairs[0]
    PairInterval(a='ice', b='steam', cosine=0.0, low=0.0, high=0.0, cosines=[0.0, 0.0])
    """

    a: Word
    b: Word
    cosine: float | None
    low: float | None
    high: float | None
    cosines: list[float]


class NeighborOverlap(NamedTuple):
    """The agreement of several fits on the k nearest neighbors of one word.

    Attributes
    ----------
    word : str or int
        The query word.
    overlap : float or None
        The mean fraction of its neighbors that two fits have in common. None if fewer than two fits have the word.
    low, high : float or None
        The quantiles of that fraction over all pairs of fits, at the `confidence` level.
    fits : int
        The number of fits that have the word.
    neighbors : list of Neighbor
        Its k most frequent neighbors. Each score is the fraction of those fits in which it is among the k nearest.

    Examples
    --------
    >>> import glovekit as gk
    >>> model = gk.WordVectors(["ice", "snow", "steam"], [[1, 0], [3, 1], [0, 1]])
    >>> (result,) = gk.stability([model, model], words="ice", k=1).words
    >>> result.overlap, dict(result.neighbors)
    (1.0, {'snow': 1.0})
    """

    word: Word
    overlap: float | None
    low: float | None
    high: float | None
    fits: int
    neighbors: list[Neighbor]


@dataclass(frozen=True, eq=False)
class Stability:
    """The result of `stability`.

    Attributes
    ----------
    pairs : list of PairInterval
        One interval for each requested pair.
    words : list of NeighborOverlap
        The neighbor overlap of each query word.
    fits : int
        The number of refits, or of compared models.
    settings : dict
        The settings that all refits share, and `stretch`, which is None unless documents were split into blocks.
        Empty if models were compared.

    Examples
    --------
    >>> import glovekit as gk
    >>> model = gk.WordVectors(["ice", "snow", "steam"], [[1, 0], [3, 1], [0, 1]])
    >>> result = gk.stability([model, model, model], k=1)
    >>> result.fits, result.overlap
    (3, 1.0)
    """

    pairs: list[PairInterval]
    words: list[NeighborOverlap]
    fits: int
    settings: dict[str, Any]

    @property
    def overlap(self) -> float | None:
        """The mean overlap of `words`, or None if none has one."""
        overlaps = [word.overlap for word in self.words if word.overlap is not None]
        return float(np.mean(overlaps)) if overlaps else None


@document_options
def stability(
    corpus: Corpus | Sequence[Model],
    *,
    pairs: Iterable[Iterable[Word]] = (),
    words: Word | Iterable[Word] | None = None,
    samples: int = _DEFAULT_SAMPLES,
    k: int = 10,
    confidence: float = 0.95,
    stretch: int | None = None,
    models: bool = False,
    tokenizer: TokenizerOption = "auto",
    encoding: str = "utf-8",
    column: str | None = None,
    corpus_format: CorpusFormat = "auto",
    document: DocumentUnit = "line",
    min_count: int | None = None,
    max_vocab: int | None = None,
    vocabulary: WordsOption | None = None,
    stop_words: WordsOption | None = None,
    phrases: bool | None = None,
    phrase_threshold: float = 0.5,
    window: int = 15,
    context: Context = "both",
    weighting: Weighting = "harmonic",
    objective: ObjectiveName | None = None,
    dim: int | None = None,
    epochs: int | None = None,
    x_max: float | None = None,
    alpha: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    init: Model | None = None,
    anchor: float = 0.0,
    keep_pretrained: bool = False,
    subwords: bool | None = None,
    subword_strength: float = 1.0,
    min_ngram_length: int | None = None,
    max_ngram_length: int | None = None,
    device: Device = "cpu",
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> Stability:
    """Refit on bootstrap samples of a corpus, and measure how much cosines and nearest neighbors vary.

    Parameters
    ----------
    corpus : path, iterable or list of models
        Text, as for `train`. For a list of models or of their paths, the variation across those models is measured,
        and the options of training and resampling must be omitted.
    pairs : iterable of pairs of words, default=()
        The pairs whose cosines get a confidence interval.
    words : str, int or iterable of them, optional
        The words whose neighbors are compared. By default those of `pairs`, or else 20 across all frequencies.
    samples : int, default=20
        The number of bootstrap samples, from 2 to 1,000. Each one is counted and fitted.
    k : int, default=10
        The number of nearest neighbors of each word.
    confidence : float, default=0.95
        The confidence level of the intervals.
    stretch : int, optional
        Resample blocks of this many tokens instead of documents. By default only if there are few documents.
    models : bool, default=False
        Read the paths in `corpus` as vector files rather than as text. Saved models are recognized without it.
    {options}

    Returns
    -------
    Stability
        An interval for each pair, and the neighbor overlap of each word.

    Raises
    ------
    UnknownWordError
        If a word is not in the vocabulary of the corpus, or of the first model.
    GlovekitError
        If an option or the corpus is invalid, there are fewer than 10 documents or blocks, or the job exceeds the
        memory budget.

    Examples
    --------
    >>> import glovekit as gk
    >>> documents = ["ice is solid", "steam is gas", "ice is cold", "steam is hot"] * 10
    >>> result = gk.stability(documents, pairs=[("ice", "steam")], samples=3, dim=4, epochs=20)
    >>> (pair,) = result.pairs
    >>> len(pair.cosines), pair.low <= pair.cosine <= pair.high
    (3, True)
    """
    arguments = locals()
    text, counting = TextSettings.from_arguments(arguments), WindowSettings.from_arguments(arguments)
    fitting, resources = FitSettings.from_arguments(arguments), ResourceSettings.from_arguments(arguments)
    samples, k = validate_integer("samples", samples, 2, _MAX_SAMPLES), validate_integer("k", k)
    if validate_positive("confidence", confidence) >= 1:
        raise SettingsError(f"`confidence` must be a fraction below 1, such as 0.95, not {confidence!r}.")
    stretch = None if stretch is None else validate_integer("stretch", stretch, 2)
    queries = _Queries(flatten_terms(pairs, 2, "pairs"), None if words is None else list_terms(words), k, confidence)

    inputs: Any = [corpus] if isinstance(corpus, str | os.PathLike | WordVectors) else corpus
    first_input = inputs[0] if isinstance(inputs, Sequence) and inputs else None
    if models or _is_model(first_input):
        defaults = (TextSettings(encoding=text.encoding), WindowSettings(), FitSettings(), _DEFAULT_SAMPLES, None)
        # An array of words would be compared with None element by element.
        has_word_list = text.vocabulary is not None or text.stop_words is not None
        if has_word_list or (text, counting, fitting, samples, stretch) != defaults:
            raise SettingsError("Models are compared without refitting. Omit the options of training and resampling.")
        return _measure_models(list(inputs), queries, text.encoding, Workspace(resources))
    if _is_vector_file(first_input, text.encoding):
        raise SettingsError(f"{first_input} contains vectors, not text. To compare vector files, add `models=True`.")
    check_vocabulary_file(text, resources)
    source = CorpusSource(corpus, text)
    with Pipeline("model", resources, source=source) as pipeline:
        text, fitting = pipeline.prepare_training(text, fitting)
        encoded_corpus = pipeline.executor.encode_corpus(source, text)
        return _measure_refits(encoded_corpus, queries, counting, fitting, pipeline, samples, stretch)


def _is_model(item: object) -> bool:
    return is_artifact(as_path(item)) if isinstance(item, str | os.PathLike) else isinstance(item, WordVectors)


def _is_vector_file(item: object, encoding: str) -> bool:
    """Detect a vector file, which would otherwise be accepted as text, with its numbers as tokens."""
    if not (isinstance(item, str | os.PathLike) and os.path.isfile(as_path(item))):  # noqa: PTH113 - may be long text
        return False
    try:
        with _suppress_messages():
            vectors = load_vectors(item, limit=_DETECTION_ROWS, encoding=encoding)
    except GlovekitError:
        return False
    # Rows of integers are documents of item ids.
    return vectors.dim > 1 and bool((vectors.matrix % 1).any())


class _Measurement(NamedTuple):
    """The query results of one fit, without those of words that it has no vector for. The fit itself is not kept."""

    cosines: dict[tuple[Word, Word], float]
    neighbors: dict[Word, list[Word]]


class _Queries(NamedTuple):
    """What is measured in each fit."""

    pair_words: list[Word]
    """The two words of each pair, consecutively."""
    words: list[Word] | None
    """The words whose neighbors are compared. `resolve` replaces None with the default words."""
    k: int
    confidence: float

    @property
    def pairs(self) -> list[tuple[Word, Word]]:
        return list(zip(self.pair_words[::2], self.pair_words[1::2], strict=True))

    def resolve(self, vocabulary: list[Word], index: WordIndex) -> "_Queries":
        """Replace the words with their keys in `vocabulary`, or raise UnknownWordError."""
        pair_words, words = (
            [vocabulary[index.get_row(key)] for key in index.parse_keys(requested_words)]
            for requested_words in (self.pair_words, self.words or [])
        )
        if self.words is None:
            ranks = np.geomspace(min(10, len(vocabulary)), len(vocabulary), _DEFAULT_WORD_COUNT).round().astype(int)
            words = pair_words or [vocabulary[rank - 1] for rank in ranks]
        return self._replace(pair_words=pair_words, words=list(dict.fromkeys(words)))

    def measure_fit(self, model: WordVectors) -> _Measurement:
        """Compute the cosines and find the neighbors, for the words that have a nonzero vector in `model`."""
        keys = list({*self.pair_words, *(self.words or [])})
        matrix, mask = model.embedding_matrix(keys)
        norms = compute_norms(matrix) * mask
        known_words = {key for key, norm in zip(keys, norms, strict=True) if norm}
        pairs = [pair for pair in self.pairs if known_words.issuperset(pair)]
        words = [word for word in self.words or [] if word in known_words]
        neighbor_lists = ([word for word, _ in neighbors] for neighbors in model.most_similar_batch(words, self.k))
        return _Measurement(
            dict(zip(pairs, model.similarity_batch(pairs).tolist(), strict=True)),
            dict(zip(words, neighbor_lists, strict=True)),
        )


def _measure_models(models: list[Model], queries: _Queries, encoding: str, workspace: Workspace) -> Stability:
    if not 2 <= len(models) <= _MAX_SAMPLES:
        raise SettingsError(f"`corpus` must be text or from 2 to {_MAX_SAMPLES:,} models, not {len(models):,}.")

    def check_size(size: InputSize, *, is_loaded: bool = False) -> None:
        required_bytes = estimate_query_bytes(size, is_loaded=is_loaded)
        workspace.require_memory(required_bytes, f"A model's {size.word_count:,} words", SMALLER_MODEL_HINT)

    # One model is loaded at a time, so the largest determines the budget.
    if stored_sizes := [size for model in models if (size := measure_stored(model, "model"))]:
        check_size(max(stored_sizes, key=lambda size: estimate_query_bytes(size, is_loaded=False)))
    measurements: list[_Measurement] = []
    with progress.track_stage("Comparing", len(models), "models") as stage:
        for source in models:
            model = load_vectors(source, encoding=encoding, check_size=check_size)
            check_size(InputSize.from_words(model.words, model.dim), is_loaded=model is source)
            if not measurements:
                queries = queries.resolve(model.words, model.lookup)
            measurements.append(queries.measure_fit(model))
            del model
            stage.advance(1)
    return _summarize_measurements(queries, measurements, {}, {})


def _measure_refits(
    corpus: EncodedCorpus,
    queries: _Queries,
    window: WindowSettings,
    fitting: FitSettings,
    pipeline: Pipeline,
    sample_count: int,
    block_length: int | None,
) -> Stability:
    """Fit the full corpus, and then each bootstrap sample with the same vocabulary and hyperparameters."""

    def fit_model(sample: EncodedCorpus, seed: int, reference_settings: dict[str, Any] | None = None) -> WordVectors:
        return pipeline.fit(
            pipeline.executor.count_cooccurrences(sample, window, None),
            replace(fitting, seed=seed),
            reference_settings=reference_settings,
        )

    # An unknown word or a corpus that is too small raises before any fit.
    queries = queries.resolve(corpus.vocabulary.words, WordIndex(corpus.vocabulary.words, corpus.settings))
    pipeline.reserve_model(corpus.vocabulary.words, fitting)
    bootstrap = Bootstrap(corpus, pipeline.workspace, block_length, can_split_documents=window.context != "document")
    model = fit_model(corpus, fitting.seed)
    full_cosines, settings = queries.measure_fit(model).cosines, model.settings
    del model

    measurements = []
    # The refits would repeat the messages of the first fit, and warn of absent words, which the result counts.
    with progress.track_stage("Refitting", sample_count, "fits") as stage, _suppress_messages():
        for index in range(sample_count):
            rng = np.random.default_rng([fitting.seed, index])
            # Each refit has its own seed, because a run on other text would not share this run's initialization.
            seed = int(rng.integers(2**31))
            measurements.append(queries.measure_fit(fit_model(bootstrap.draw_sample(rng), seed, settings)))
            stage.describe(f"fit {index + 1}/{sample_count}")
            stage.advance(1)
    return _summarize_measurements(queries, measurements, full_cosines, {**settings, "stretch": bootstrap.block_length})


def _summarize_measurements(
    queries: _Queries,
    measurements: list[_Measurement],
    full_cosines: dict[tuple[Word, Word], float],
    settings: dict[str, Any],
) -> Stability:
    pairs = [
        _compute_interval(pair, measurements, full_cosines.get(pair), queries.confidence) for pair in queries.pairs
    ]
    words = [_compute_overlap(word, measurements, queries.k, queries.confidence) for word in queries.words or []]
    return Stability(pairs, words, len(measurements), settings)


def _compute_interval(
    pair: tuple[Word, Word], measurements: list[_Measurement], center: float | None, confidence: float
) -> PairInterval:
    """Return center ± t s, where s is the standard deviation over the fits. The default center is their mean.

    A percentile interval would need hundreds of fits, and would be biased, since a sample has fewer distinct documents.
    """
    cosines = [measurement.cosines[pair] for measurement in measurements if pair in measurement.cosines]
    if center is None and cosines:
        center = float(np.mean(cosines))
    if center is None or len(cosines) < 2:
        return PairInterval(*pair, center, None, None, cosines)
    margin = float(stdtrit(len(cosines) - 1, (1 + confidence) / 2) * np.std(cosines, ddof=1))
    return PairInterval(*pair, center, max(center - margin, -1.0), min(center + margin, 1.0), cosines)


def _compute_overlap(word: Word, measurements: list[_Measurement], k: int, confidence: float) -> NeighborOverlap:
    neighbor_lists = [neighbors for measurement in measurements if (neighbors := measurement.neighbors.get(word))]
    counts = Counter(neighbor for neighbors in neighbor_lists for neighbor in neighbors)
    most_frequent = [Neighbor(neighbor, count / len(neighbor_lists)) for neighbor, count in counts.most_common(k)]
    overlaps = [len(a & b) / max(len(a), len(b)) for a, b in combinations(map(set, neighbor_lists), 2)]
    if not overlaps:
        return NeighborOverlap(word, None, None, None, len(neighbor_lists), most_frequent)
    low, high = np.quantile(overlaps, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    return NeighborOverlap(word, float(np.mean(overlaps)), low, high, len(neighbor_lists), most_frequent)


class _SilentReporter(progress.Reporter):
    def log_info(self, text: str) -> None:
        """Discard the message."""


@contextmanager
def _suppress_messages() -> Iterator[None]:
    """Suppress progress, log messages and every GlovekitWarning."""
    with progress.use_reporter(_SilentReporter()), warnings.catch_warnings(action="ignore", category=GlovekitWarning):
        yield
