"""WordVectors: a vocabulary with a matrix, and the queries on it."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from glovekit.config import AnalogyMethod, Pooling, validate_choice, validate_integer
from glovekit.errors import QueryError, SettingsError
from glovekit.io.paths import PathLike, as_path
from glovekit.runtime.arrays import Array
from glovekit.runtime.progress import log_info
from glovekit.storage import ArtifactReader, ArtifactWriter
from glovekit.storage.manifest import create_damage_error
from glovekit.text.custom_tokenizer import AttachedTokenizer
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import validate_words
from glovekit.vectors.lookup import WordIndex
from glovekit.vectors.parameters import Parameters
from glovekit.vectors.pooling import Text, compute_sif_weights, estimate_frequencies, pool_texts
from glovekit.vectors.search import CosineSearch, SearchResult, find_zero_sums
from glovekit.vectors.subwords import SubwordTable
from glovekit.vectors.terms import ResolvedTerms, Term, Terms, flatten_terms, list_batch, list_terms, resolve_terms
from glovekit.vectors.unknown_words import UnknownWordBuilder
from glovekit.vectors.validation import copy_matrix, copy_word_counts

# For a format that requires word counts, this converts the estimated frequencies of a vector file.
_ASSUMED_TOKEN_COUNT = 10**9


class Neighbor(NamedTuple):
    """One result of a similarity or analogy query.

    Attributes
    ----------
    word : str or int
        The word.
    score : float
        Its cosine similarity to the query, or its 3CosMul score.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["frog", "toad"], [[1, 0], [2, 0]])
    >>> vectors.most_similar("frog")
    [Neighbor(word='toad', score=1.0)]
    """

    word: Word
    score: float


class Embedding(NamedTuple):
    """The result of `WordVectors.embedding_matrix`.

    Attributes
    ----------
    matrix : ndarray of shape (n, dim)
        The float32 vectors, with zeros for out-of-vocabulary words, unless subwords give them a vector.
    mask : ndarray of shape (n,)
        True for each row whose word is in the vocabulary.

    Examples
    --------
    >>> import glovekit as gk
    >>> gk.WordVectors(["frog"], [[1, 2]]).embedding_matrix(["<pad>", "frog"]).mask
    array([False,  True])
    """

    matrix: Array
    mask: Array


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """The fitted parameters, the running loss of each epoch, and the exact final loss."""

    parameters: Parameters
    losses: list[float]
    loss: float


class WordVectors:
    """An immutable mapping from words to vectors, with exact similarity search.

    `glovekit.train`, `glovekit.fit` and `glovekit.load` return one. It supports ``vectors[word]``, which copies the
    word's row, ``word in vectors``, ``len(vectors)`` and iteration over the words.

    If the model has `subwords`, indexing and queries build the vector of an out-of-vocabulary word from its character
    n-grams. ``in``, `find` and `index` always refer to the vocabulary.

    The constructor validates and copies its arguments, so later changes to them have no effect.

    Parameters
    ----------
    words : iterable of str or int
        The distinct words, in the order of the rows. An integer is a key, never a row index.
    matrix : array-like of shape (len(words), dim)
        The vectors. A read-only float32 memory map is not copied.
    settings : dict, optional
        The settings that produced the vectors. Its tokenizer determines how queries are normalized.
    word_counts : array-like of shape (len(words),), optional
        How often each word occurred in the corpus, for frequency pooling.

    Attributes
    ----------
    words : list
        The words.
    matrix : ndarray of shape (len(words), dim)
        The read-only float32 vectors. After training, `word_vectors + context_vectors`, blended with any subwords.
    settings : dict
        Every option that determined the model. Empty if they are unknown.
    word_counts : ndarray or None
        How often each word occurred in the corpus, if that is known.
    subwords : SubwordTable or None
        The vectors of character n-grams, from ``subwords=True``, `glovekit.add_subwords` or a fastText model.

    Raises
    ------
    SettingsError
        If the words are not distinct strings or integers, or the shapes do not match.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["frog", "toad", "iron"], [[1, 0], [1, 0.1], [0, 1]])
    >>> vectors["frog"]
    array([1., 0.], dtype=float32)
    >>> "newt" in vectors
    False
    >>> vectors.most_similar("frog", k=1)[0].word
    'toad'
    """

    def __init__(
        self,
        words: Iterable[Word],
        matrix: ArrayLike,
        *,
        settings: dict[str, Any] | None = None,
        word_counts: ArrayLike | None = None,
    ) -> None:
        rows = copy_matrix(matrix)
        counts = None if word_counts is None else copy_word_counts(word_counts, len(rows))
        self._initialize(validate_words(words, len(rows)), rows, deepcopy(settings), counts)

    def _initialize(
        self,
        words: list[Word],
        matrix: Array,
        settings: dict[str, Any] | None,
        word_counts: Array | None,
        word_frequencies: Array | None = None,
        training: TrainingResult | None = None,
        tokenizer: AttachedTokenizer | None = None,
        reader: ArtifactReader | None = None,
        subwords: SubwordTable | None = None,
    ) -> None:
        self.words, self.matrix, self.settings = words, matrix.view(), settings or {}
        # The search caches the norms, so an in-place edit would silently give wrong results.
        self.matrix.flags.writeable = False
        self.word_counts, self.training, self.tokenizer = word_counts, training, tokenizer
        self._word_frequencies, self._reader = word_frequencies, reader
        self.lookup = WordIndex(self.words, self.settings, tokenizer, has_subwords=subwords is not None)
        self.subwords = subwords
        self.unknown_word_builder = UnknownWordBuilder(self.lookup, subwords, self.dim)
        self._search = CosineSearch(self.matrix)

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return int(self.matrix.shape[1])

    @property
    def word_vectors(self) -> Array:
        """The word vectors w. Like the other results of training, only a model that glovekit trained has them."""
        return self._require_training().parameters.word_vectors

    @property
    def context_vectors(self) -> Array:
        """The context vectors c, which the paper writes as w~."""
        return self._require_training().parameters.context_vectors

    @property
    def word_biases(self) -> Array:
        """The word biases b."""
        return self._require_training().parameters.word_biases

    @property
    def context_biases(self) -> Array:
        """The context biases b~."""
        return self._require_training().parameters.context_biases

    @property
    def losses(self) -> list[float]:
        """The running loss of each epoch."""
        return self._require_training().losses

    @property
    def loss(self) -> float:
        """The exact loss of the final model over all nonzero entries, J / (2 * nnz)."""
        return self._require_training().loss

    def _require_training(self) -> TrainingResult:
        if self.training is None:
            raise AttributeError("These vectors were not trained by glovekit, so only `matrix` is available.")
        return self.training

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, {self.dim} dimensions{', with subwords' if self.subwords else ''}>"

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str | int | np.integer) and self.find(word) is not None

    def __getitem__(self, word: Word) -> Array:
        row = self.find(word)
        return np.array(self.unknown_word_builder.require_vectors([word])[0] if row is None else self.matrix[row])

    def __reduce__(self) -> tuple[Any, ...]:
        # This omits the caches, and makes the unpickled matrix read-only.
        return partial(WordVectors.from_validated, **self._get_attributes()), (self.words, self.matrix)

    def find(self, word: Word | np.integer[Any]) -> int | None:
        """Return the row of a word, or None if it is out of vocabulary.

        Parameters
        ----------
        word : str or int
            The exact key is tried first, and then its normalized form, such as "frog" for "Frog".

        Returns
        -------
        int or None
            An index into `words` and `matrix`.

        Examples
        --------
        >>> import glovekit as gk
        >>> vectors = gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]])
        >>> vectors.find("Toad"), vectors.find("newt")
        (1, None)
        """
        return self.lookup.find(word)

    def index(self, word: Word) -> int:
        """Return the row of a word that must be in the vocabulary.

        Parameters
        ----------
        word : str or int
            It is looked up as in `find`.

        Returns
        -------
        int
            An index into `words` and `matrix`.

        Raises
        ------
        UnknownWordError
            If the word is out of vocabulary. The message suggests similar words.

        Examples
        --------
        >>> import glovekit as gk
        >>> gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]]).index("toad")
        1
        """
        return self.lookup.get_row(word)

    def most_similar(self, words: Terms, k: int = 10, *, minus: Terms | None = None) -> list[Neighbor]:
        """Find the nearest neighbors of a word, a vector, or a sum of them. `similar` is the same method.

        Parameters
        ----------
        words : word, vector or list of them
            The terms to add. Each is first scaled to unit length.
        k : int, default=10
            The maximum number of results.
        minus : word, vector or list of them, optional
            The terms to subtract.

        Returns
        -------
        list of Neighbor
            By descending cosine similarity, without the words of the query.

        Raises
        ------
        UnknownWordError
            If a word is out of vocabulary, and cannot be built from `subwords`.
        QueryError
            If a term or the sum is zero, or a vector has the wrong length.

        Examples
        --------
        >>> import glovekit as gk
        >>> vectors = gk.WordVectors(["frog", "toad", "iron"], [[1, 0], [4, 3], [0, 1]])
        >>> [(word, round(score, 2)) for word, score in vectors.most_similar("frog")]
        [('toad', 0.8), ('iron', 0.0)]
        >>> vectors.most_similar("toad", minus="frog")[0].word
        'iron'
        """
        return self.most_similar_batch([words], k, minus=None if minus is None else [minus])[0]

    similar = most_similar

    def most_similar_batch(
        self, queries: Iterable[Terms], k: int = 10, *, minus: Iterable[Terms] | None = None
    ) -> list[list[Neighbor]]:
        """Run `most_similar` for each query, many times as fast as a loop.

        Parameters
        ----------
        queries : iterable or ndarray of shape (n, dim)
            Each query is a word, a vector or a list of them.
        k : int, default=10
            The maximum number of results per query.
        minus : iterable, optional
            The terms to subtract, with one entry per query.

        Returns
        -------
        list of list of Neighbor
            The results of each query.

        Raises
        ------
        UnknownWordError, QueryError
            As for `most_similar`, or if `minus` and `queries` differ in length.

        Examples
        --------
        >>> import glovekit as gk
        >>> vectors = gk.WordVectors(["frog", "toad", "iron"], [[1, 0], [4, 3], [0, 1]])
        >>> [neighbors[0].word for neighbors in vectors.most_similar_batch(["toad", "iron"], k=1)]
        ['frog', 'toad']
        """
        k = validate_integer("k", k)
        positives = list(map(list_terms, list_batch(queries, "queries")))
        negatives = [[] for _ in positives] if minus is None else list(map(list_terms, list_batch(minus, "minus")))
        if len(negatives) != len(positives):
            raise QueryError(
                f"`minus` has {len(negatives):,} entries for {len(positives):,} queries. Pass one for each."
            )
        pairs = list(zip(positives, negatives, strict=True))
        terms = self._resolve_terms([term for pair in pairs for side in pair for term in side])
        sums, excluded, stop = np.empty((len(pairs), self.dim), np.float32), [], 0
        for index, (positive, negative) in enumerate(pairs):
            start, middle, stop = stop, stop + len(positive), stop + len(positive) + len(negative)
            sums[index] = terms.unit_vectors[start:middle].sum(axis=0) - terms.unit_vectors[middle:stop].sum(axis=0)
            excluded.append(terms.get_word_rows(start, stop))
        for index in find_zero_sums(sums):
            subject = f"The query at index {index}" if len(sums) > 1 else "The query"
            raise QueryError(f"{subject} is empty, or its terms cancel out.")
        return self._convert_to_neighbors(self._search.find_nearest(sums, k, excluded))

    def analogy(self, a: Term, b: Term, c: Term, k: int = 10, *, method: AnalogyMethod = "3cosadd") -> list[Neighbor]:
        """Answer the analogy "a is to b as c is to what?".

        Parameters
        ----------
        a, b, c : word or vector
            The terms of the question. Each is first scaled to unit length.
        k : int, default=10
            The maximum number of results.
        method : {"3cosadd", "3cosmul"}, default="3cosadd"
            The score of a candidate x: cos(x, b - a + c), or cos(x, b) cos(x, c) / cos(x, a) with each cosine shifted
            to [0, 1].

        Returns
        -------
        list of Neighbor
            By descending score, without a, b and c.

        Raises
        ------
        UnknownWordError
            If a word is out of vocabulary, and cannot be built from `subwords`.
        QueryError
            If a term is zero, or a vector has the wrong length.

        Examples
        --------
        >>> import glovekit as gk
        >>> words = ["man", "king", "woman", "queen", "frog"]
        >>> vectors = gk.WordVectors(words, [[1, 0], [1, 1], [-1, 0], [-1, 1], [0, -1]])
        >>> vectors.analogy("man", "king", "woman")[0].word
        'queen'
        """
        return self.analogy_batch([(a, b, c)], k, method=method)[0]

    def analogy_batch(
        self, questions: Iterable[Iterable[Term]], k: int = 10, *, method: AnalogyMethod = "3cosadd"
    ) -> list[list[Neighbor]]:
        """Run `analogy` for each question, many times as fast as a loop.

        Parameters
        ----------
        questions : iterable of (a, b, c)
            Each term is a word or a vector.
        k : int, default=10
            The maximum number of results per question.
        method : {"3cosadd", "3cosmul"}, default="3cosadd"
            The score, as in `analogy`.

        Returns
        -------
        list of list of Neighbor
            The results of each question.

        Raises
        ------
        UnknownWordError, QueryError
            As for `analogy`, or if a question does not have three terms.

        Examples
        --------
        >>> import glovekit as gk
        >>> words = ["man", "king", "woman", "queen", "frog"]
        >>> vectors = gk.WordVectors(words, [[1, 0], [1, 1], [-1, 0], [-1, 1], [0, -1]])
        >>> questions = [("man", "king", "woman"), ("woman", "queen", "man")]
        >>> [answers[0].word for answers in vectors.analogy_batch(questions, k=1)]
        ['queen', 'king']
        """
        k, method = validate_integer("k", k), validate_choice("method", method, AnalogyMethod)
        terms = self._resolve_terms(flatten_terms(questions, 3, "questions"))
        indices = np.arange(len(terms.rows)).reshape(-1, 3)
        excluded = [terms.get_word_rows(start, start + 3) for start in range(0, indices.size, 3)]
        return self._convert_to_neighbors(self._search.find_analogies(terms.unit_vectors, indices, k, excluded, method))

    def _resolve_terms(self, terms: list[Any]) -> ResolvedTerms:
        return resolve_terms(terms, self.lookup, self.matrix, self.unknown_word_builder)

    def _convert_to_neighbors(self, results: list[SearchResult]) -> list[list[Neighbor]]:
        return [
            [Neighbor(self.words[row], score) for row, score in zip(rows.tolist(), scores.tolist(), strict=True)]
            for rows, scores in results
        ]

    def similarity(self, a: Term, b: Term) -> float:
        """Compute the cosine similarity of two words or vectors.

        Parameters
        ----------
        a, b : word or vector
            The terms to compare.

        Returns
        -------
        float
            A value from -1 to 1.

        Raises
        ------
        UnknownWordError
            If a word is out of vocabulary, and cannot be built from `subwords`.
        QueryError
            If a term is zero, or a vector has the wrong length.

        Examples
        --------
        >>> import glovekit as gk
        >>> round(gk.WordVectors(["frog", "toad"], [[1, 0], [4, 3]]).similarity("frog", "toad"), 2)
        0.8
        """
        return float(self.similarity_batch([(a, b)])[0])

    def similarity_batch(self, pairs: Iterable[Iterable[Term]]) -> Array:
        """Compute the cosine similarity of each pair.

        Parameters
        ----------
        pairs : iterable of (a, b)
            Each term is a word or a vector.

        Returns
        -------
        ndarray of shape (n,)
            The float32 similarities.

        Raises
        ------
        UnknownWordError, QueryError
            As for `similarity`, or if a pair does not have two terms.

        Examples
        --------
        >>> import glovekit as gk
        >>> vectors = gk.WordVectors(["frog", "toad", "iron"], [[1, 0], [4, 3], [0, 1]])
        >>> vectors.similarity_batch([("frog", "toad"), ("frog", "iron")])
        array([0.8, 0. ], dtype=float32)
        """
        unit_vectors = self._resolve_terms(flatten_terms(pairs, 2, "pairs")).unit_vectors
        return np.asarray(np.clip(np.einsum("ij,ij->i", unit_vectors[0::2], unit_vectors[1::2]), -1, 1))

    def embedding_matrix(self, words: Iterable[Word] | Mapping[Word, int]) -> Embedding:
        """Build a matrix for another vocabulary, such as the weights of an embedding layer.

        Parameters
        ----------
        words : iterable or dict
            The words in the order of the rows, or a dict from each word to its row.

        Returns
        -------
        Embedding
            A new float32 `matrix`, and a `mask` of the rows whose word is in the vocabulary. With `subwords`, the
            other words are built from n-grams. Every remaining row is zeros, as is a placeholder such as "<pad>".

        Raises
        ------
        QueryError
            If `words` is a set or a single string.

        Examples
        --------
        >>> import glovekit as gk
        >>> vectors = gk.WordVectors(["frog", "toad"], [[1, 2], [3, 4]])
        >>> matrix, mask = vectors.embedding_matrix(["<pad>", "toad"])
        >>> matrix.tolist(), mask.tolist()
        ([[0.0, 0.0], [3.0, 4.0]], [False, True])
        """
        if isinstance(words, set | frozenset):
            raise QueryError("`words` is a set, which has no order for the rows. Pass a list.")
        if isinstance(words, Mapping):
            indices = [validate_integer("words[word]", index, 0) for index in words.values()]
            keys: list[int | str | None] = [None] * (max(indices, default=-1) + 1)
            for index, key in zip(indices, self.lookup.find_rows_or_subword_keys(words), strict=True):
                # Of several words with one index, a word of the vocabulary takes precedence.
                if isinstance(key, int) or keys[index] is None:
                    keys[index] = key
        else:
            keys = self.lookup.find_rows_or_subword_keys(list_batch(words, "words"))
        if self.subwords is None:
            matrix = np.zeros((len(keys), self.dim), np.float32)
        else:
            matrix = self.subwords.build_vectors([key if isinstance(key, str) else None for key in keys])
        rows = np.array([key if isinstance(key, int) else -1 for key in keys], np.intp)
        mask = rows >= 0
        matrix[mask] = self.matrix[rows[mask]]
        return Embedding(matrix, mask)

    def embed(self, text: Text, *, pooling: Pooling = "mean") -> Array:
        """Compute a sentence embedding: the mean of the vectors of a text's words.

        Parameters
        ----------
        text : str or iterable
            A string, which is tokenized like the training corpus, or a list of tokens. An out-of-vocabulary word is
            built from its n-grams if the model has `subwords`, and is otherwise skipped.
        pooling : {"mean", "frequency"}, default="mean"
            With frequency, a word of corpus frequency p has the SIF weight 0.001 / (0.001 + p).

        Returns
        -------
        ndarray of shape (dim,)
            The float32 mean. It is zeros, with a GlovekitWarning, if no word has a vector.

        Raises
        ------
        QueryError
            If `text` has another type, or is a string and the model's tokenizer function was not passed to `load`.

        Examples
        --------
        >>> import glovekit as gk
        >>> gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]]).embed("A frog and a toad.")
        array([0.5, 0.5], dtype=float32)
        """
        return np.asarray(self._pool_texts([text], pooling)[0])

    def embed_batch(self, texts: Iterable[Text], *, pooling: Pooling = "mean") -> Array:
        """Run `embed` for each text.

        Parameters
        ----------
        texts : iterable
            Each text is a string or a list of tokens.
        pooling : {"mean", "frequency"}, default="mean"
            The weighting, as in `embed`.

        Returns
        -------
        ndarray of shape (n, dim)
            One float32 row per text.

        Raises
        ------
        QueryError
            As for `embed`, or if `texts` is a single string.

        Examples
        --------
        >>> import glovekit as gk
        >>> vectors = gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]])
        >>> vectors.embed_batch(["A frog.", ["frog", "toad"]]).tolist()
        [[1.0, 0.0], [0.5, 0.5]]
        """
        return self._pool_texts(list_batch(texts, "texts"), pooling)

    def _pool_texts(self, texts: list[Text], pooling: Pooling) -> Array:
        weights = self._sif_weights if validate_choice("pooling", pooling, Pooling) == "frequency" else None
        return pool_texts(texts, self.lookup, self.matrix, weights, self.unknown_word_builder)

    @cached_property
    def _sif_weights(self) -> Array:
        return compute_sif_weights(self.compute_frequencies())

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Save the model, with its settings, biases and context vectors, as a directory that `glovekit.load` opens.

        Parameters
        ----------
        path : path
            The directory to create.
        overwrite : bool, default=False
            Replace an existing model in `path`.

        Raises
        ------
        OutputError
            If `path` exists or cannot be written.

        Examples
        --------
        >>> import glovekit as gk
        >>> gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]]).save("model")
        >>> gk.load("model").words
        ['frog', 'toad']
        """
        with ArtifactWriter(path, "model", overwrite=overwrite) as writer:
            self.write(writer)

    def export(
        self, path: PathLike, format: str | None = None, *, overwrite: bool = False, replace_spaces: str | None = None
    ) -> list[Path]:
        """Write the vectors in another tool's format.

        Parameters
        ----------
        path : path
            The file to create. Append .gz, .bz2, .xz or .zst to compress any format but npz and glovekit.
        format : {"glove", "word2vec", "word2vec-binary", "npz", "projector", "glovekit", "fasttext"}, optional
            By default the extension of `path` selects it: .txt, .vec, .bin, .npz, .tsv or none, respectively. The
            fasttext format must be named. Only glovekit and fasttext store `subwords`.
        overwrite : bool, default=False
            Replace an existing output.
        replace_spaces : str, optional
            The replacement for whitespace inside a word, such as "_", in formats where whitespace is a separator.

        Returns
        -------
        list of Path
            The paths written. The projector format has two.

        Raises
        ------
        SettingsError
            If the format is unknown or cannot store a word, or the matrix is empty or not finite.
        OutputError
            If `path` exists or cannot be written.

        Examples
        --------
        >>> import glovekit as gk
        >>> [path] = gk.WordVectors(["new york"], [[1, 0.5]]).export("vectors.txt", replace_spaces="_")
        >>> path.read_text()
        'new_york 1.0 0.5\\n'
        """
        from glovekit.vectors.formats.destination import Destination
        from glovekit.vectors.formats.registry import NATIVE_FORMAT, choose_format

        path = as_path(path)
        output_format = choose_format(path, format)
        if output_format is NATIVE_FORMAT:
            self.save(path, overwrite=overwrite)
            return [path]
        self.verify_checksums()
        if self.matrix.size == 0 or not np.isfinite([self.matrix.min(), self.matrix.max()]).all():
            raise SettingsError("The matrix is empty, or contains NaN or infinity, so the export would be unreadable.")
        destination = Destination(path, overwrite, replace_spaces)
        if output_format.write_with_subwords:
            counts = self.compute_frequencies() * _ASSUMED_TOKEN_COUNT if self.word_counts is None else self.word_counts
            return output_format.write_with_subwords(destination, self.words, self.matrix, counts, self.subwords)
        assert output_format.write is not None
        paths = output_format.write(destination, self.words, self.matrix)
        if self.subwords is not None:
            log_info(
                f"The n-grams were omitted, because the {output_format.name} format cannot store them. To keep them, "
                "use `format='fasttext'` or `format='glovekit'`."
            )
        return paths

    # The remaining methods are for glovekit's own use.

    @classmethod
    def from_validated(
        cls,
        words: list[Word],
        matrix: Array,
        *,
        settings: dict[str, Any] | None = None,
        word_counts: Array | None = None,
        word_frequencies: Array | None = None,
        training: TrainingResult | None = None,
        tokenizer: AttachedTokenizer | None = None,
        reader: ArtifactReader | None = None,
        subwords: SubwordTable | None = None,
    ) -> "WordVectors":
        """Wrap data that no caller will modify, without validating or copying it. For internal use.

        Parameters
        ----------
        words, matrix, settings, word_counts : object
            As for the constructor. `matrix` is float32.
        word_frequencies : ndarray, optional
            For a subset of a vocabulary, each word's frequency in the entire corpus.
        training : TrainingResult, optional
        tokenizer : AttachedTokenizer, optional
        reader : ArtifactReader, optional
            The saved model that the arrays are mapped from, for `verify_checksums`.
        subwords : SubwordTable, optional

        Returns
        -------
        WordVectors
        """
        vectors = cls.__new__(cls)
        vectors._initialize(
            words, matrix, settings, word_counts, word_frequencies, training, tokenizer, reader, subwords
        )
        return vectors

    @classmethod
    def from_training(
        cls,
        words: list[Word],
        training: TrainingResult,
        settings: dict[str, Any],
        word_counts: Array | None,
        tokenizer: AttachedTokenizer | None = None,
    ) -> "WordVectors":
        """Create the model whose matrix is w + c. For internal use.

        Parameters
        ----------
        words, training, settings, word_counts, tokenizer : object
            As for `from_validated`.

        Returns
        -------
        WordVectors
        """
        matrix = training.parameters.word_vectors + training.parameters.context_vectors
        return cls.from_validated(
            list(words), matrix, settings=settings, word_counts=word_counts, training=training, tokenizer=tokenizer
        )

    def _get_attributes(self) -> dict[str, Any]:
        """Return the keyword arguments of `from_validated` that reproduce these vectors."""
        return {
            "settings": self.settings,
            "word_counts": self.word_counts,
            "word_frequencies": self._word_frequencies,
            "training": self.training,
            "tokenizer": self.tokenizer,
            "reader": self._reader,
            "subwords": self.subwords,
        }

    def derive(
        self,
        words: list[Word],
        matrix: Array,
        *,
        settings: dict[str, Any] | EllipsisType = ...,
        word_counts: Array | EllipsisType | None = ...,
        word_frequencies: Array | EllipsisType | None = ...,
        training: TrainingResult | EllipsisType | None = ...,
        tokenizer: AttachedTokenizer | EllipsisType | None = ...,
        subwords: SubwordTable | EllipsisType | None = ...,
    ) -> "WordVectors":
        """Create vectors with other rows, and with these vectors' attributes by default. For internal use.

        Parameters
        ----------
        words, matrix, settings, word_counts, word_frequencies, training, tokenizer, subwords : object
            As for `from_validated`.

        Returns
        -------
        WordVectors
        """
        changes = {name: value for name, value in dict(locals()).items() if name != "self" and value is not ...}
        return WordVectors.from_validated(**self._get_attributes() | changes)

    def select_rows(self, rows: list[int]) -> "WordVectors":
        """Copy some rows. Their words keep their frequencies and their lookup rules. For internal use.

        Parameters
        ----------
        rows : list of int

        Returns
        -------
        WordVectors
        """
        words, training = [self.words[row] for row in rows], self.training
        if training is not None:
            training = replace(training, parameters=Parameters(*(array[rows] for array in training.parameters)))
        return self.derive(
            words,
            self.matrix[rows],
            settings=self.lookup.get_subset_settings(words),
            word_counts=None if self.word_counts is None else self.word_counts[rows],
            word_frequencies=self.compute_frequencies()[rows],
            training=training,
        )

    def compute_frequencies(self) -> Array:
        """Compute each word's relative frequency, by Zipf's law if the counts are unknown. For internal use.

        Returns
        -------
        ndarray of shape (len(words),)
        """
        if self._word_frequencies is not None:
            return self._word_frequencies
        if self.word_counts is not None and self.word_counts.any():
            return np.asarray(self.word_counts / self.word_counts.sum())
        return estimate_frequencies(np.arange(len(self)))

    def verify_checksums(self) -> None:
        """Raise FileFormatError if these vectors were loaded from a damaged saved model. For internal use."""
        if self._reader is not None:
            self._reader.verify()

    def write(self, writer: ArtifactWriter) -> None:
        """Write the model and commit it. For internal use.

        Parameters
        ----------
        writer : ArtifactWriter
        """
        self.verify_checksums()
        fields: dict[str, Any] = {"words": len(self), "dim": self.dim, "settings": self.settings}
        arrays = {"matrix": self.matrix, "word_counts": self.word_counts, "word_frequencies": self._word_frequencies}
        if self.training is not None:
            fields |= {"loss": self.loss, "losses": self.losses}
            arrays |= {
                "word_vectors": self.word_vectors,
                "context_vectors": self.context_vectors,
                "word_biases": self.word_biases,
                "context_biases": self.context_biases,
            }
        writer.write_words(self.words)
        for name, array in arrays.items():
            if array is not None:
                writer.write_array(name, array)
        if self.subwords is not None:
            fields |= self.subwords.write(writer)
        writer.commit(fields)

    @classmethod
    def read(cls, reader: ArtifactReader) -> "WordVectors":
        """Memory-map a saved model. For internal use.

        Parameters
        ----------
        reader : ArtifactReader

        Returns
        -------
        WordVectors
        """
        manifest, words, training = reader.manifest, reader.read_words(), None
        shape = len(words), manifest["dim"]
        if "word_vectors" in reader:
            if not manifest.fields.keys() >= {"loss", "losses"}:
                raise create_damage_error(reader.path, "its manifest has no loss")
            parameters = Parameters(
                reader.map_array("word_vectors", *shape),
                reader.map_array("context_vectors", *shape),
                reader.map_array("word_biases", len(words)),
                reader.map_array("context_biases", len(words)),
            )
            training = TrainingResult(parameters, manifest["losses"], manifest["loss"])
        word_counts, word_frequencies = (
            reader.map_array(name, len(words)) if name in reader else None
            for name in ("word_counts", "word_frequencies")
        )
        return cls.from_validated(
            words,
            reader.map_array("matrix", *shape),
            settings=manifest["settings"],
            word_counts=word_counts,
            word_frequencies=word_frequencies,
            training=training,
            reader=reader,
            subwords=SubwordTable.read(reader),
        )
