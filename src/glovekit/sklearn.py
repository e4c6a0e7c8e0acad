"""A scikit-learn transformer that converts texts to sentence embeddings."""

import os
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import fields
from importlib.util import find_spec
from typing import Any, Self, cast

import numpy as np

from glovekit.api.building import train
from glovekit.config import (
    SETTINGS_TYPES,
    Context,
    CorpusFormat,
    Device,
    DocumentUnit,
    ObjectiveName,
    Pooling,
    ResourceSettings,
    TokenizerOption,
    Weighting,
    WordsOption,
    document_options,
    insert_option_descriptions,
    validate_choice,
)
from glovekit.errors import CorpusError, MissingExtraError, SettingsError
from glovekit.io.paths import PathLike
from glovekit.runtime.arrays import Array
from glovekit.vectors.loading import Model, attach_tokenizer, load_vectors
from glovekit.vectors.pooling import Text
from glovekit.vectors.word_vectors import WordVectors

if find_spec("sklearn") is None:
    raise MissingExtraError(
        'GloveVectorizer requires scikit-learn. In the glovekit checkout, run: pip install ".[sklearn]"'
    )

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

_DEFAULTS = {name: value for settings_type in SETTINGS_TYPES for name, value in vars(settings_type()).items()}
_OPTIONS_ALLOWED_WITH_MODEL = {"encoding", *(field.name for field in fields(ResourceSettings))}


class GloveVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Convert each text to the mean of its words' GloVe vectors.

    `fit` trains vectors on its texts with the options of `glovekit.train`, unless `model` is set.

    Parameters
    ----------
    model : WordVectors or path, optional
        Pretrained vectors to use without training. To fine-tune them instead, pass them as `init`.
    pooling : {"mean", "frequency"}, default="mean"
        With frequency, frequent words get less weight (SIF weighting).
    {options}

    Attributes
    ----------
    vectors_ : WordVectors
        The trained or loaded vectors.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from glovekit.sklearn import GloveVectorizer
    >>> texts, labels = ["ice is solid", "steam is gas"] * 20, ["cold", "hot"] * 20
    >>> classifier = make_pipeline(GloveVectorizer(dim=8), LogisticRegression()).fit(texts, labels)
    >>> classifier.predict(["Ice is solid."]).tolist()
    ['cold']
    """

    @document_options
    def __init__(
        self,
        model: Model | None = None,
        *,
        pooling: Pooling = "mean",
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
    ) -> None:
        # As scikit-learn requires, the values are stored unchanged here and validated by `fit`.
        arguments = locals()
        self.model, self.pooling = model, pooling
        for name in _DEFAULTS:
            setattr(self, name, arguments[name])

    def fit(self, X: Iterable[Text], y: object = None) -> Self:
        """Train vectors on the texts, or load `model`.

        Parameters
        ----------
        X : iterable
            One column of texts. Each is a string or a list of tokens.
        y : object, optional
            Ignored.

        Returns
        -------
        GloveVectorizer
            This transformer, with `vectors_` set.

        Raises
        ------
        CorpusError
            If `X` is not one column of texts, or has no co-occurrences.
        SettingsError
            If an option is invalid, or a training option is combined with `model`.

        Examples
        --------
        >>> from glovekit.sklearn import GloveVectorizer
        >>> GloveVectorizer(dim=8).fit(["ice is solid", "steam is gas"] * 20).vectors_
        <WordVectors: 5 words, 8 dimensions>
        """
        validate_choice("pooling", self.pooling, Pooling)
        options = {name: getattr(self, name) for name in _DEFAULTS}
        if self.model is None:
            self.vectors_ = train(_validate_texts(X), **options)
            return self
        for name, value in options.items():
            is_allowed = name in _OPTIONS_ALLOWED_WITH_MODEL or (name == "tokenizer" and callable(value))
            # An array, such as a `vocabulary`, would be compared with None element by element.
            if not is_allowed and (value is not None if _DEFAULTS[name] is None else value != _DEFAULTS[name]):
                raise SettingsError(f"`model` is used without training, so `{name}` has no effect. Omit one of them.")
        self.vectors_ = load_vectors(self.model, encoding=options["encoding"])
        if callable(options["tokenizer"]):
            self.vectors_ = attach_tokenizer(self.vectors_, options["tokenizer"])
        return self

    def transform(self, X: Iterable[Text]) -> Array:
        """Convert texts to sentence embeddings. Out-of-vocabulary words are skipped, unless subwords represent them.

        Parameters
        ----------
        X : iterable
            One column of texts. Each is a string or a list of tokens.

        Returns
        -------
        ndarray of shape (n_texts, dim)
            One float32 row per text. It is zeros, with a GlovekitWarning, if no word of the text has a vector.

        Raises
        ------
        CorpusError
            If `X` is not one column of texts.
        NotFittedError
            If `fit` has not been called.

        Examples
        --------
        >>> import glovekit as gk
        >>> from glovekit.sklearn import GloveVectorizer
        >>> vectorizer = GloveVectorizer(gk.WordVectors(["frog", "toad"], [[1, 0], [0, 1]])).fit([])
        >>> vectorizer.transform(["A frog and a toad."]).tolist()
        [[0.5, 0.5]]
        """
        return self._embed_texts(_validate_texts(X))

    def fit_transform(self, X: Iterable[Text], y: object = None) -> Array:
        """Run `fit` and `transform` on the same texts. They are iterated once, so `X` may be a generator.

        Parameters
        ----------
        X : iterable
            One column of texts. Each is a string or a list of tokens.
        y : object, optional
            Ignored.

        Returns
        -------
        ndarray of shape (n_texts, dim)
            One float32 row per text. It is zeros, with a GlovekitWarning, if no word of the text has a vector.

        Raises
        ------
        CorpusError, SettingsError
            As for `fit`.

        Examples
        --------
        >>> from glovekit.sklearn import GloveVectorizer
        >>> GloveVectorizer(dim=8).fit_transform(["ice is solid", "steam is gas"] * 20).shape
        (40, 8)
        """
        texts = _validate_texts(X)
        return self.fit(texts)._embed_texts(texts)

    def _embed_texts(self, texts: list[Text]) -> Array:
        check_is_fitted(self)
        # cloudpickle, which joblib's workers use, preserves a lambda in `tokenizer`, but the pickled vectors drop it.
        if self.vectors_.tokenizer is None and callable(self.tokenizer):
            self.vectors_ = attach_tokenizer(self.vectors_, self.tokenizer)
        return self.vectors_.embed_batch(texts, pooling=self.pooling)

    @property
    def _n_features_out(self) -> int:
        return self.vectors_.dim

    def __sklearn_clone__(self) -> Self:
        """WordVectors are immutable and may be large, so clones share them."""
        shared_vectors = {name: value for name, value in self.get_params().items() if isinstance(value, WordVectors)}
        without_vectors = copy(self).set_params(**dict.fromkeys(shared_vectors))
        return cast(Self, BaseEstimator.__sklearn_clone__(without_vectors).set_params(**shared_vectors))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


GloveVectorizer.__doc__ = insert_option_descriptions(GloveVectorizer.__doc__, _DEFAULTS)


def _validate_texts(X: Any) -> list[Any]:
    if isinstance(X, str | bytes | os.PathLike | Mapping) or not isinstance(X, Iterable):
        raise CorpusError(
            f"X must be a list of texts, not one {type(X).__name__}. To train on files, pass the result of "
            "glovekit.train as `model`."
        )
    # A table would be read as its column names, and a column of shape (n, 1) as texts of one token each.
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) > 1 and (shape[1] == 1 or not isinstance(X, np.ndarray)):
        raise CorpusError('X must be one column of texts. In a ColumnTransformer, name it as "text", not ["text"].')
    texts = []
    for index, text in enumerate(X):
        if isinstance(text, bytes | Mapping) or not isinstance(text, Iterable):
            raise CorpusError(
                f"A text must be a string or a list of tokens, but the one at index {index} is {text!r:.40}. "
                'Replace missing texts with "".'
            )
        texts.append(text if isinstance(text, str) else list(text))
    return texts
