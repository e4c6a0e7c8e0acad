"""Every option, with its default, description and validation. The Python API and the command line share them."""

import codecs
import functools
import inspect
import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Self, TypeVar, get_args

from glovekit.errors import SettingsError, UnknownOptionError, format_suggestions

TokenizerName = Literal["auto", "words", "whitespace", "chinese"]
CorpusFormat = Literal["auto", "text", "jsonl", "csv", "tsv", "parquet", "baskets"]
DocumentUnit = Literal["line", "file"]
Context = Literal["both", "left", "right", "document"]
Weighting = Literal["harmonic", "flat", "linear"]
ObjectiveName = Literal["glove", "pmi"]
Device = Literal["cpu", "cuda"]
AnalogyMethod = Literal["3cosadd", "3cosmul"]
Pooling = Literal["mean", "frequency"]
PlotKind = Literal["map", "loss", "weighting", "ranks"]
MapMethod = Literal["pca", "tsne"]

TokenizerOption = TokenizerName | Callable[[str], Iterable[Any]]
WordsOption = str | os.PathLike[str] | Iterable[Any]

if TYPE_CHECKING:
    _TokenizerField = TokenizerOption
    _WordsField = WordsOption
    _VectorsField = Any
else:
    # The command line derives its parsers from the field types, and accepts only names and paths.
    _TokenizerField, _WordsField, _VectorsField = TokenizerName, str, Path

DEFAULT_DIM = 100
MAX_WINDOW = 10_000
MAX_DIM = 10_000
MAX_THREADS = 4096
MAX_NGRAM_LENGTH = 32
MAX_SUBWORD_STRENGTH = 100

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def validate_integer(name: str, value: object, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return the option `name` as an int, or raise SettingsError."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not minimum <= int(value) <= maximum:
        bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
        raise SettingsError(f"`{name}` must be an integer {bounds}, not {value!r}.")
    return int(value)


def validate_positive(name: str, value: object, *, allow_zero: bool = False) -> float:
    """Return the option `name` as a finite float, or raise SettingsError."""
    number = float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (allow_zero and number == 0)):
        raise SettingsError(f"`{name}` must be a number {'of at least' if allow_zero else 'above'} 0, not {value!r}.")
    return number


def validate_choice(name: str, value: object, choices: Any) -> Any:
    """Return `value` if the Literal type `choices` includes it, or raise SettingsError."""
    if value not in get_args(choices):
        raise SettingsError(f"`{name}` must be one of {', '.join(get_args(choices))}, not {value!r}.")
    return value


def validate_encoding(name: str, value: str) -> str:
    """Return Python's canonical name for a text encoding, or raise SettingsError."""
    try:
        "".encode(value)
    except (LookupError, TypeError):
        raise SettingsError(f"`{name}` must name a text encoding, such as utf-8 or gb18030, not {value!r}.") from None
    return codecs.lookup(value).name


def parse_size(name: str, value: object) -> int:
    """Convert a size such as "2GB", "512MiB" or 1e9 to bytes, or raise SettingsError."""
    match = re.fullmatch(r"(\d*\.?\d+(?:e\+?\d\d?)?) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())
    size = float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ") if match else 0
    # Other tools read a bare 4 as gigabytes, so a small number without a unit is ambiguous.
    if not 1000 <= size < math.inf:
        raise SettingsError(f"`{name}` must be a size of at least 1KB with its unit, such as 2GB, not {value!r}.")
    return int(size)


def _validate_boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise SettingsError(f"`{name}` must be True or False, not {value!r:.40}.")
    return value


def _validate_words(name: str, value: object) -> object:
    if isinstance(value, bytes) or not (isinstance(value, os.PathLike | Iterable) or hasattr(value, "words")):
        raise SettingsError(f"`{name}` must be a file or a list of words, not {value!r:.40}.")
    return tuple(value) if isinstance(value, Iterator) else value


@dataclass(frozen=True)
class Settings:
    """The options of one stage. The Parameters section of a subclass is the only description of each option."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Select this stage's options from the arguments of a public function, such as its `locals()`."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    def _validate(self, name: str, validator: Callable[..., object], *bounds: object, **flags: bool) -> None:
        value = getattr(self, name)
        # None selects the automatic value, and is valid only where it is the default.
        if value is not None or getattr(type(self), name) is not None:
            object.__setattr__(self, name, validator(name, value, *bounds, **flags))


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    """The options that convert text to tokens and select the vocabulary.

    Parameters
    ----------
    tokenizer : {"auto", "words", "whitespace", "chinese"} or callable, default="auto"
        How text is split into tokens. auto selects chinese for unsegmented Chinese, and words otherwise.
    encoding : str, default="utf-8"
        The character encoding of the files.
    column : str, optional
        The column that holds the text, in JSON Lines, CSV, TSV or Parquet.
    corpus_format : {"auto", "text", "jsonl", "csv", "tsv", "parquet", "baskets"}, default="auto"
        auto detects it from each file's name and first lines. baskets is CSV in which every field is a token.
    document : {"line", "file"}, default="line"
        The unit of plain text that context windows do not cross.
    min_count : int, optional
        Remove words that occur fewer times than this. By default 5, or less on a very small corpus.
    max_vocab : int, optional
        Keep at most this many of the most frequent words.
    vocabulary : path or iterable, optional
        Keep exactly these words: a file from glovekit vocab, a vocab.txt, a list of words, or a model.
    stop_words : str, path or iterable, optional
        The words to remove: a file, english or none. By default only the stop words of the init model.
    phrases : bool, optional
        Join frequent bigrams into single tokens, such as new_york. By default only the phrases of the init model.
    phrase_threshold : float, default=0.5
        The minimum normalized PMI of a phrase, at most 1. A higher value gives fewer phrases.
    """

    tokenizer: _TokenizerField = "auto"
    encoding: str = "utf-8"
    column: str | None = None
    corpus_format: CorpusFormat = "auto"
    document: DocumentUnit = "line"
    min_count: int | None = None
    max_vocab: int | None = None
    vocabulary: _WordsField | None = None
    stop_words: _WordsField | None = None
    phrases: bool | None = None
    phrase_threshold: float = 0.5

    def __post_init__(self) -> None:
        if not callable(self.tokenizer):
            self._validate("tokenizer", validate_choice, TokenizerName)
        self._validate("encoding", validate_encoding)
        self._validate("corpus_format", validate_choice, CorpusFormat)
        self._validate("document", validate_choice, DocumentUnit)
        self._validate("min_count", validate_integer)
        self._validate("max_vocab", validate_integer)
        self._validate("vocabulary", _validate_words)
        self._validate("stop_words", _validate_words)
        self._validate("phrases", _validate_boolean)
        self._validate("phrase_threshold", validate_positive)
        if not isinstance(self.column, str | None):
            raise SettingsError(f"`column` must be the name of one column, not {self.column!r}.")
        if self.column is not None and self.corpus_format in ("text", "baskets"):
            raise SettingsError(f"`corpus_format={self.corpus_format!r}` has no columns. Omit `column`.")
        if self.document == "file" and (self.column is not None or self.corpus_format not in ("auto", "text")):
            raise SettingsError("`document='file'` applies to plain text only. In a table, each row is a document.")
        if self.phrase_threshold > 1:
            raise SettingsError(f"`phrase_threshold` is a normalized PMI of at most 1, not {self.phrase_threshold:g}.")
        if self.phrase_threshold != TextSettings.phrase_threshold and not self.phrases:
            raise SettingsError(f"`phrase_threshold={self.phrase_threshold:g}` requires `phrases=True`.")


@dataclass(frozen=True, kw_only=True)
class WindowSettings(Settings):
    """The options that define a co-occurrence.

    Parameters
    ----------
    window : int, default=15
        The maximum distance between a word and a context word, in tokens.
    context : {"both", "left", "right", "document"}, default="both"
        The side on which context words are counted. With document, every pair in a document counts 1.
    weighting : {"harmonic", "flat", "linear"}, default="harmonic"
        The count of a pair at distance d: 1/d (harmonic), 1 (flat) or (window - d + 1) / window (linear).
    """

    window: int = 15
    context: Context = "both"
    weighting: Weighting = "harmonic"

    @property
    def symmetric(self) -> bool:
        return self.context in ("both", "document")

    def __post_init__(self) -> None:
        self._validate("window", validate_integer, 1, MAX_WINDOW)
        self._validate("context", validate_choice, Context)
        self._validate("weighting", validate_choice, Weighting)


def serialize_window(settings: WindowSettings) -> dict[str, Any]:
    """Return the counting keys of a stored `settings`."""
    return {"window": settings.window, "context": settings.context, "weighting": settings.weighting}


@dataclass(frozen=True, kw_only=True)
class FitSettings(Settings):
    """The options that fit vectors to a co-occurrence matrix.

    Parameters
    ----------
    objective : {"glove", "pmi"}, optional
        glove is the paper's. pmi gives better neighbors and analogies. By default glove, or the init model's.
    dim : int, optional
        The number of dimensions. By default 100, or the init model's.
    epochs : int, optional
        The number of passes over the co-occurrence matrix. By default chosen from the matrix.
    x_max : float, optional
        The co-occurrence count at which an entry gets full weight. By default chosen from the matrix.
    alpha : float, optional
        The exponent of the weighting function. By default 0.75 for glove, and chosen from the matrix for pmi.
    learning_rate : float, optional
        The initial AdaGrad learning rate. By default chosen from the matrix.
    seed : int, default=0
        The random seed. It gives identical vectors on any number of threads, but not on a GPU.
    tolerance : float, optional
        Anneal and stop early once an epoch reduces the loss by less than this fraction, such as 0.01.
    init : WordVectors or path, optional
        Pretrained vectors to start from, matched by word. Other words are initialized randomly.
    anchor : float, default=0.0
        The weight of the penalty that keeps words near their pretrained vectors, such as 0.1.
    keep_pretrained : bool, default=False
        Append the pretrained words that the corpus lacks to the result, unchanged.
    subwords : bool, optional
        Use character n-grams, which also give out-of-vocabulary words a vector. By default only if the init model did.
    subword_strength : float, default=1.0
        How far words move toward their n-grams. Higher favors morphology, and lower favors meaning.
    min_ngram_length : int, optional
        The shortest n-gram, in characters. By default 3, or 1 for Chinese.
    max_ngram_length : int, optional
        The longest n-gram, in characters. By default 5, or 2 for Chinese.
    device : {"cpu", "cuda"}, default="cpu"
        The device to train on. cuda requires an NVIDIA GPU and the cuda extra.
    """

    objective: ObjectiveName | None = None
    dim: int | None = None
    epochs: int | None = None
    x_max: float | None = None
    alpha: float | None = None
    learning_rate: float | None = None
    seed: int = 0
    tolerance: float | None = None
    init: _VectorsField | None = None
    anchor: float = 0.0
    keep_pretrained: bool = False
    subwords: bool | None = None
    subword_strength: float = 1.0
    min_ngram_length: int | None = None
    max_ngram_length: int | None = None
    device: Device = "cpu"

    @property
    def effective_objective(self) -> ObjectiveName:
        return self.objective or "glove"

    @property
    def effective_dim(self) -> int:
        return self.dim or DEFAULT_DIM

    def __post_init__(self) -> None:
        self._validate("objective", validate_choice, ObjectiveName)
        self._validate("device", validate_choice, Device)
        self._validate("dim", validate_integer, 1, MAX_DIM)
        self._validate("epochs", validate_integer)
        self._validate("x_max", validate_positive)
        self._validate("alpha", validate_positive, allow_zero=True)
        self._validate("learning_rate", validate_positive)
        self._validate("seed", validate_integer, 0)
        self._validate("tolerance", validate_positive, allow_zero=True)
        self._validate("anchor", validate_positive, allow_zero=True)
        self._validate("keep_pretrained", _validate_boolean)
        self._validate("subwords", _validate_boolean)
        self._validate("subword_strength", validate_positive, allow_zero=True)
        self._validate("min_ngram_length", validate_integer, 1, MAX_NGRAM_LENGTH)
        self._validate("max_ngram_length", validate_integer, 1, MAX_NGRAM_LENGTH)
        if self.subword_strength > MAX_SUBWORD_STRENGTH:
            raise SettingsError(
                f"`subword_strength` must be at most {MAX_SUBWORD_STRENGTH}, not {self.subword_strength:g}."
            )
        if (self.min_ngram_length or 1) > (self.max_ngram_length or MAX_NGRAM_LENGTH):
            raise SettingsError(
                f"`min_ngram_length={self.min_ngram_length}` exceeds `max_ngram_length={self.max_ngram_length}`."
            )
        # With `init`, an automatic `subwords` is resolved and validated again after the model is loaded.
        if self.subwords is False or (self.subwords is None and self.init is None):
            for name in ("subword_strength", "min_ngram_length", "max_ngram_length"):
                if (value := getattr(self, name)) != getattr(FitSettings, name):
                    raise SettingsError(f"`{name}={value:g}` requires `subwords=True`.")
        if self.init is None and (self.anchor or self.keep_pretrained):
            option = f"anchor={self.anchor:g}" if self.anchor else "keep_pretrained=True"
            raise SettingsError(f"`{option}` requires pretrained vectors. Pass them as `init`.")


@dataclass(frozen=True, kw_only=True)
class ResourceSettings(Settings):
    """The options that limit threads, memory and disk.

    Parameters
    ----------
    threads : int, optional
        The number of threads. By default one for each core that this process may use.
    memory : str or float, optional
        The memory budget for data, such as 2GB. The excess spills to disk. By default 60% of the machine's memory.
    temp_dir : path, optional
        The directory for temporary files. By default beside the output.
    """

    threads: int | None = None
    memory: str | float | None = None
    temp_dir: Path | None = None

    def __post_init__(self) -> None:
        self._validate("memory", parse_size)
        self._validate("threads", validate_integer, 1, MAX_THREADS)


SETTINGS_TYPES = (TextSettings, WindowSettings, FitSettings, ResourceSettings)

_OPTION_DESCRIPTIONS = {
    match[1]: match[0]
    for settings_type in SETTINGS_TYPES
    for match in re.finditer(r"^(\w+) : .*(\n .*)+", inspect.cleandoc(settings_type.__doc__ or ""), re.MULTILINE)
}


def insert_option_descriptions(docstring: str | None, names: Iterable[str]) -> str:
    """Replace the line `{options}` with the descriptions of the options in `names` that `docstring` omits."""
    docstring = inspect.cleandoc(docstring or "")
    described = ", ".join(re.findall(r"^(\w[\w, ]*) : ", docstring, re.MULTILINE)).split(", ")
    missing = [name for name in names if name in _OPTION_DESCRIPTIONS and name not in described]
    return docstring.replace("{options}", "\n".join(_OPTION_DESCRIPTIONS[name] for name in missing))


def document_options(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Complete the docstring of a public function, and raise UnknownOptionError for a misspelled keyword."""
    names = [name for name in inspect.signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def call_function(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        for name in keywords:
            if name not in names:
                hint = format_suggestions(name, names) or f" The options are {', '.join(names)}."
                raise UnknownOptionError(f"{function.__qualname__.split('.')[0]}() has no option {name!r}.{hint}")
        return function(*arguments, **keywords)

    call_function.__doc__ = insert_option_descriptions(function.__doc__, names)
    return call_function
