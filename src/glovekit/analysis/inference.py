"""Inferring vectors for out-of-vocabulary words and phrases from their contexts, by à la carte embedding."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glovekit.analysis.a_la_carte import (
    NO_ROW,
    ContextAverager,
    Ngram,
    Transform,
    create_ngram_finder,
    derive_transform_from_model,
    estimate_transform_from_corpus,
)
from glovekit.config import (
    CorpusFormat,
    DocumentUnit,
    ResourceSettings,
    TextSettings,
    TokenizerOption,
    document_options,
)
from glovekit.corpus.encoded import EncodedCorpus
from glovekit.corpus.encoder import encode_corpus
from glovekit.corpus.source import Corpus, CorpusSource
from glovekit.errors import GlovekitWarning, QueryError, SettingsError
from glovekit.io.paths import PathLike
from glovekit.planning import SMALLER_MODEL_HINT, InputSize, estimate_encoding_bytes, estimate_inference_bytes
from glovekit.runtime.arrays import Array
from glovekit.runtime.budget import Workspace
from glovekit.storage import ArtifactWriter
from glovekit.storage.sizes import measure_stored
from glovekit.text.custom_tokenizer import MissingTokenizer
from glovekit.text.key_tokenizer import KeyTokenizer
from glovekit.text.tokenizers import HAN, TOKENIZERS, Word
from glovekit.text.vocabulary import validate_words
from glovekit.vectors.loading import Model, load_vectors
from glovekit.vectors.terms import list_terms
from glovekit.vectors.word_vectors import Neighbor, WordVectors

# The number of segmentations of a word is exponential in its length.
_MAX_RESEGMENTED_LENGTH = 12
_MAX_LISTED_WORDS = 5
_MIN_BYTES_PER_DISTINCT_WORD = 6


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """The result of `infer`. Indexing it with a word returns the inferred vector.

    Attributes
    ----------
    vectors : WordVectors
        Only the inferred vectors, in the space of `model`.
    contexts : dict
        For each inferred word, the number of occurrences that were averaged.
    model : WordVectors
        The model whose vectors were averaged.
    transform : Transform
        The map from mean contexts to vectors. Pass it to `infer` with the same model, instead of `corpus`.

    Examples
    --------
    >>> import glovekit as gk
    >>> model = gk.WordVectors(["frog", "iron"], [[1, 0], [0, 1]], word_counts=[9, 9])
    >>> inference = gk.infer(model, "toad", ["frog toad"])
    >>> inference.contexts, inference["toad"].shape
    ({'toad': 1}, (2,))
    """

    vectors: WordVectors
    contexts: dict[Word, int]
    model: WordVectors
    transform: Transform

    def __repr__(self) -> str:
        return f"<Inference: {_format_words(self.vectors.words)}>"

    def __getitem__(self, word: Word) -> Array:
        return self.vectors[word]

    def neighbors(self, k: int = 10) -> dict[Word, list[Neighbor]]:
        """Find the model's nearest words to each inferred vector.

        Parameters
        ----------
        k : int, default=10
            The number of neighbors of each word.

        Returns
        -------
        dict
            The list of `Neighbor` of each inferred word, by descending cosine.

        Examples
        --------
        >>> import glovekit as gk
        >>> model = gk.WordVectors(["frog", "iron"], [[1, 0], [0, 1]], word_counts=[9, 9])
        >>> gk.infer(model, "toad", ["frog toad"]).neighbors(1)["toad"][0].word
        'frog'
        """
        return dict(zip(self.vectors, self.model.most_similar_batch(self.vectors.matrix, k), strict=True))

    def extended(self) -> WordVectors:
        """Append the inferred words to a copy of the model.

        A word that the model already has keeps its trained vector, with a warning.

        Returns
        -------
        WordVectors
            The model's words and then the new ones, without context vectors or biases.

        Examples
        --------
        >>> import glovekit as gk
        >>> model = gk.WordVectors(["frog", "iron"], [[1, 0], [0, 1]], word_counts=[9, 9])
        >>> gk.infer(model, "toad", ["frog toad"]).extended().words
        ['frog', 'iron', 'toad']
        """
        model, inferred = self.model, self.vectors
        if known_words := [word for word in inferred if word in model]:
            warnings.warn(
                f"The model already has {_format_words(known_words)}. Trained vectors are kept.",
                GlovekitWarning,
                stacklevel=2,
            )
        is_new = np.array([word not in model for word in inferred])
        words = model.words + [word for word in inferred if word not in model]
        matrix = np.concatenate([model.matrix, inferred.matrix[is_new]])
        new_counts = np.array(list(self.contexts.values()))[is_new]
        counts = None if model.word_counts is None else np.concatenate([model.word_counts, new_counts])
        # In frequency pooling, a new word gets the weight of the rarest known word.
        frequencies = np.pad(model.compute_frequencies(), (0, len(new_counts)), mode="minimum")
        return model.derive(words, matrix, word_counts=counts, word_frequencies=frequencies, training=None)


@document_options
def infer(
    model: Model,
    words: Word | Iterable[Word],
    contexts: Corpus,
    *,
    corpus: Corpus | None = None,
    transform: Transform | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    tokenizer: TokenizerOption | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
    corpus_format: CorpusFormat = "auto",
    document: DocumentUnit = "line",
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> Inference:
    """Infer vectors for out-of-vocabulary words or phrases from their contexts (à la carte, Khodak et al. 2018).

    Parameters
    ----------
    model : WordVectors or path
        A model or a vector file.
    words : str, int or iterable of them
        The words or phrases to infer. One that has no context is omitted, with a warning.
    contexts : path or iterable
        Text in which they occur, in any form that `train` accepts. Every occurrence is used.
    corpus : path or iterable, optional
        A large text to fit the transform to. By default the transform is derived from the model's word counts,
        which a vector file does not have.
    transform : Transform, optional
        The `transform` of an earlier result for the same model, which avoids reading `corpus` again.
    output : path, optional
        The directory to save the model in, with the new words appended.
    overwrite : bool, default=False
        Replace an existing model in `output`.
    tokenizer : {"auto", "words", "whitespace", "chinese"} or callable, optional
        How `contexts` and `corpus` are split into tokens. By default the model's tokenizer.
    {options}

    Returns
    -------
    Inference
        The inferred vectors, with their occurrence counts and the transform.

    Raises
    ------
    GlovekitError
        If an option or a text is invalid, no word has a context, `corpus` is too small or is required and missing,
        `output` exists, or the model exceeds the memory budget.

    Examples
    --------
    >>> import glovekit as gk
    >>> words = ["frog", "newt", "iron", "gold"]
    >>> model = gk.WordVectors(words, [[9, 0], [9, 1], [0, 9], [1, 9]], word_counts=[5, 5, 5, 5])
    >>> inference = gk.infer(model, "toad", ["A frog and a toad.", "The toad met a newt."])
    >>> sorted(neighbor.word for neighbor in inference.neighbors(2)["toad"])
    ['frog', 'newt']
    """
    resources = ResourceSettings.from_arguments(locals())
    requested_words = list(dict.fromkeys(validate_words([word], 1)[0] for word in list_terms(words)))
    if not requested_words:
        raise SettingsError(
            "`words` is empty, so there are no words to infer. Pass a word, a phrase or a list of them."
        )
    if corpus is not None and transform is not None:
        raise SettingsError("`corpus` is only used to fit a transform, but `transform` was passed. Omit one of them.")
    text = TextSettings(encoding=encoding, column=column, corpus_format=corpus_format, document=document, min_count=1)
    workspace, is_loaded = Workspace(resources), isinstance(model, WordVectors)

    def check_size(size: InputSize) -> None:
        workspace.resident["model"] = estimate_inference_bytes(
            size, is_loaded=is_loaded, saves_model=output is not None
        )
        if not workspace.can_hold(workspace.resident_memory):
            text_word_count = int(min(_estimate_max_distinct_words(contexts, corpus, text), size.word_count))
            raise workspace.create_memory_error(
                workspace.resident_memory + estimate_encoding_bytes(InputSize(text_word_count)),
                f"The model's {size.word_count:,} words and the text's vocabulary",
                SMALLER_MODEL_HINT,
            )

    # Entering the writer validates `output` before any work.
    with nullcontext() if output is None else ArtifactWriter(output, "model", overwrite=overwrite) as writer:
        if stored_size := measure_stored(model, "model"):
            check_size(stored_size)
        model = load_vectors(model, encoding=encoding, check_size=check_size)
        check_size(InputSize.from_words(model.words, model.dim))
        text_tokenizer: Any = tokenizer or model.lookup.preprocessor.tokenizer or model.lookup.key_tokenizer
        text = replace(text, tokenizer=text_tokenizer)
        inference = _infer_vectors(model, requested_words, contexts, corpus, transform, text, workspace)
        if writer:
            inference.extended().write(writer)
    return inference


def _estimate_max_distinct_words(contexts: Corpus, corpus: Corpus | None, text: TextSettings) -> float:
    """Bound the vocabulary size of either text. If its byte size is unknown, only `corpus` is assumed to be large."""
    context_bytes = CorpusSource(contexts, text).total_bytes or 0
    corpus_bytes = 0 if corpus is None else CorpusSource(corpus, text).total_bytes or math.inf
    return max(context_bytes, corpus_bytes) / _MIN_BYTES_PER_DISTINCT_WORD


def _infer_vectors(
    model: WordVectors,
    words: list[Word],
    contexts: Corpus,
    corpus: Corpus | None,
    transform: Transform | None,
    text: TextSettings,
    workspace: Workspace,
) -> Inference:
    # Both sources and the transform are validated before any text is read.
    context_source = _create_source(contexts, text, model)
    corpus_source = None if corpus is None else _create_source(corpus, text, model)
    if transform is None and corpus is None:
        transform = derive_transform_from_model(model)
    if transform is not None and not (isinstance(transform, Transform) and len(transform.matrix) == model.dim):
        raise SettingsError("`transform` must be the `.transform` of an earlier result of infer() for the same model.")

    counts, means = _average_contexts(words, encode_corpus(context_source, text, workspace), model, text.tokenizer)
    if transform is None:
        assert corpus_source is not None
        # The vocabulary of `contexts` has been freed.
        del workspace.resident["vocabulary"], workspace.resident["long words"]
        transform = estimate_transform_from_corpus(encode_corpus(corpus_source, text, workspace), model)
    vectors = WordVectors.from_validated(list(counts), transform(means), settings=model.settings)
    return Inference(vectors, counts, model, transform)


def _create_source(corpus: Corpus, text: TextSettings, model: WordVectors) -> CorpusSource:
    """Join the model's phrases, but keep its stop words, because a new phrase may contain them."""
    source = CorpusSource(corpus, text)
    source.rules = replace(source.rules, phrases=model.settings.get("phrases"))
    return source


def _average_contexts(
    words: list[Word], corpus: EncodedCorpus, model: WordVectors, tokenizer: TokenizerOption
) -> tuple[dict[Word, int], Array]:
    """Return the occurrence count by key, and the mean context vectors, of the words that have a context."""
    ngrams_by_key = _encode_targets(words, corpus, model, tokenizer)
    finder = create_ngram_finder(list(ngrams_by_key.values()), len(corpus.vocabulary))
    target_rows = np.array([NO_ROW if row is None else row for row in map(model.find, ngrams_by_key)])
    max_length = max((len(ngram) for ngrams in ngrams_by_key.values() for ngram in ngrams), default=1)
    means, occurrence_counts = ContextAverager(corpus, model).compute_means(finder, target_rows, max_length)

    counts = {key: count for key, count in zip(ngrams_by_key, occurrence_counts.tolist(), strict=True) if count}
    if missing := [key for key in ngrams_by_key if key not in counts]:
        cause = f"No line of `contexts` has {_format_words(missing, 'or')} near a word in the model's vocabulary."
        if not counts:
            raise QueryError(f"{cause} Check the spelling, and pass complete sentences.")
        warnings.warn(f"{cause} The other words were inferred.", GlovekitWarning, stacklevel=5)
    return counts, means[occurrence_counts > 0]


def _encode_targets(
    words: list[Word], corpus: EncodedCorpus, model: WordVectors, tokenizer: TokenizerOption
) -> dict[Word, set[Ngram]]:
    """Map the normalized form of each word to the n-grams of word ids that can represent it in `corpus`."""
    id_by_token = dict(zip(corpus.vocabulary.words, range(len(corpus.vocabulary)), strict=True))
    tokenize = tokenizer if callable(tokenizer) else TOKENIZERS[corpus.settings["tokenizer"]]
    preprocessor = model.lookup.preprocessor
    phrase_joiner = replace(preprocessor, stop_words=frozenset())
    ngrams_by_key: dict[Word, set[Ngram]] = {}
    for word in words:
        ngrams_by_key.setdefault(preprocessor.normalize(word) if isinstance(word, str) else word, set()).update(
            tuple(id_by_token[token] for token in tokens)
            for tokens in map(phrase_joiner.apply_token_rules, _list_tokenizations(word, tokenize, id_by_token))
            if tokens and all(token in id_by_token for token in tokens)
        )
    return ngrams_by_key


def _list_tokenizations(
    word: Word, tokenize: Callable[[str], Iterable[Word]], vocabulary: dict[Word, int]
) -> list[list[Any]]:
    """List the token sequences that can represent `word`, both in text and in documents that were passed as tokens."""
    if not isinstance(word, str):
        return [[word]]
    tokens = [] if isinstance(tokenize, MissingTokenizer) else list(tokenize(word))
    tokenizations: list[list[Any]] = [[word], word.split(), tokens]
    is_segmented = tokenize is TOKENIZERS["chinese"] or (
        isinstance(tokenize, KeyTokenizer) and re.search(f"[{HAN}]", word)
    )
    if is_segmented and len(word) <= _MAX_RESEGMENTED_LENGTH:
        # A new word is not in the segmenter's dictionary, so its segmentation depends on the sentence.
        tokenizations += _iter_segmentations("".join(map(str, tokens)), vocabulary)
    return tokenizations


def _iter_segmentations(text: str, vocabulary: dict[Word, int]) -> Iterator[list[str]]:
    """Yield every way to split `text` into words of `vocabulary`."""
    if not text:
        yield []
    for stop in range(1, len(text) + 1):
        if text[:stop] in vocabulary:
            yield from ([text[:stop], *rest] for rest in _iter_segmentations(text[stop:], vocabulary))


def _format_words(words: list[Word], conjunction: str = "and") -> str:
    suffix = f" {conjunction} {len(words) - _MAX_LISTED_WORDS:,} more" if len(words) > _MAX_LISTED_WORDS else ""
    return ", ".join(map(repr, words[:_MAX_LISTED_WORDS])) + suffix
