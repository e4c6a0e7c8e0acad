"""Loading saved models, saved counts and other tools' files.

The readers of those files are imported on first use, so that opening a saved directory is fast and needs no Numba.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glovekit.config import validate_encoding
from glovekit.cooccurrence.counts import Counts
from glovekit.cooccurrence.fixed_point import SpillFactory
from glovekit.datasets.catalog import CATALOG
from glovekit.errors import CorpusError, FileFormatError, MissingFileError, SettingsError, format_suggestions
from glovekit.io.paths import PathLike, as_path
from glovekit.io.spill import SpillArray
from glovekit.io.streams import open_input
from glovekit.planning import InputSize, SizeCheck
from glovekit.storage import ArtifactReader, is_artifact
from glovekit.storage.sizes import check_blocks, measure_stored
from glovekit.text.custom_tokenizer import AttachedTokenizer, TokenizerFunction
from glovekit.text.tokenizers import Word
from glovekit.vectors.formats.subword_model import SubwordModel
from glovekit.vectors.selection import RowSelection
from glovekit.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from glovekit.runtime.budget import Workspace

Model = WordVectors | PathLike
Words = Iterable[Word] | PathLike

# A co-occurrence record of the Stanford tools: word id, context id and count.
_STANFORD_RECORD = struct.Struct("<IId")
# The first four bytes of a text file or a zip, read as a word id, exceed this.
_MAX_PLAUSIBLE_WORD_ID = 1 << 26


def load(
    path: Model | Counts,
    *,
    limit: int | None = None,
    words: Words | None = None,
    encoding: str = "utf-8",
    vocabulary: PathLike | None = None,
    tokenizer: TokenizerFunction | None = None,
) -> WordVectors | Any:
    """Load word vectors or co-occurrence counts. The format is detected from the content.

    Parameters
    ----------
    path : path, WordVectors or Counts
        A directory that glovekit saved, which is memory-mapped; a vector file (GloVe text, word2vec text or binary,
        fastText .vec, CSV, TSV or .npz); a fastText .bin model, with its n-grams; or a file of Stanford's co-occurrence
        records. A vector file other than .npz may be compressed or in a zip. Select a member of a zip as in
        "glove.6B.zip/glove.6B.50d.txt".
    limit : int, optional
        Keep only this many leading rows of the vectors.
    words : iterable or path, optional
        Keep only the vectors of these words: a list, or a file with one word per line. The rows keep their order,
        and out-of-vocabulary words are skipped.
    encoding : str, default="utf-8"
        The character encoding of the words in the file.
    vocabulary : path, optional
        The vocabulary file of Stanford's records. By default the vocab.txt beside them.
    tokenizer : callable, optional
        The function that splits a text for `embed`. A model that was trained with a function does not save it.

    Returns
    -------
    WordVectors or Counts
        Counts if `path` holds counts. The annotation names only the usual result, so that editors complete its
        methods; for a type checker, narrow the other with ``isinstance(result, Counts)``.

    Raises
    ------
    MissingFileError
        If `path` does not exist.
    FileFormatError
        If the file is damaged, or its format is not supported.
    SettingsError
        If an option is invalid, or none of `words` is found.

    Examples
    --------
    >>> from pathlib import Path
    >>> import glovekit as gk
    >>> _ = Path("vectors.txt").write_text("the 1 0\\nfrog 0 1\\ntoad 0.1 1\\n")
    >>> gk.load("vectors.txt")
    <WordVectors: 3 words, 2 dimensions>
    >>> gk.load("vectors.txt", words=["toad", "frog", "newt"]).words
    ['frog', 'toad']
    """
    if tokenizer is not None and not callable(tokenizer):
        raise SettingsError(
            f"`tokenizer` must be a function, not {tokenizer!r}. A built-in tokenizer is saved with its model."
        )
    if should_load_as_counts(path, limit=limit, words=words, vocabulary=vocabulary):
        counts = load_counts(path, vocabulary=vocabulary, encoding=encoding, verify=False)
        return counts if tokenizer is None else replace(counts, tokenizer=AttachedTokenizer(tokenizer))
    vectors = load_vectors(path, limit=limit, words=words, encoding=encoding, verify=False)
    return vectors if tokenizer is None else attach_tokenizer(vectors, tokenizer)


def attach_tokenizer(vectors: WordVectors, function: TokenizerFunction) -> WordVectors:
    """Return vectors that share their data with `vectors`, and split texts with `function`."""
    return vectors.derive(vectors.words, vectors.matrix, tokenizer=AttachedTokenizer(function))


def should_load_as_counts(source: Model | Counts, *, limit: object, words: object, vocabulary: object) -> bool:
    """Return whether `load` returns counts. Raise SettingsError for an option that does not apply to `source`."""
    if vocabulary is None and not is_counts_source(source):
        return False
    if isinstance(source, WordVectors):
        raise SettingsError("`vocabulary` applies only to Stanford's record files, not to WordVectors. Omit it.")
    if limit is not None or words is not None:
        raise SettingsError(
            f"`limit` and `words` choose among vectors, but {source} is read as counts. To restrict the vocabulary "
            "of counts, count with `max_vocab`."
        )
    return True


@contextmanager
def _translate_corpus_errors() -> Iterator[None]:
    """Decompression and decoding raise CorpusError, but the files that this module reads are not corpora."""
    try:
        yield
    except CorpusError as error:
        raise FileFormatError(str(error)) from error


@_translate_corpus_errors()
def load_vectors(
    model: object,
    *,
    limit: int | None = None,
    words: Words | None = None,
    encoding: str = "utf-8",
    verify: bool = True,
    check_size: SizeCheck | None = None,
) -> WordVectors:
    """Like `load`, for vectors only.

    `verify` checks the checksums of a saved model, which queries skip. `check_size` is called as a file is read.
    """
    encoding, selection = validate_encoding("encoding", encoding), RowSelection(limit, words)
    if isinstance(model, str | os.PathLike):
        path = _require_path(model)
        if not _is_native_directory(path):
            return _read_vector_file(path, encoding, selection, check_size)
        model = WordVectors.read(ArtifactReader(path, "model"))
    if not isinstance(model, WordVectors):
        raise SettingsError(f"This operation needs word vectors or their path, not {type(model).__name__}.")
    if verify:
        model.verify_checksums()
    return selection.select_from_vectors(model)


def _read_vector_file(path: Path, encoding: str, selection: RowSelection, check_size: SizeCheck | None) -> WordVectors:
    from glovekit.vectors.formats import registry

    if is_counts_source(path):
        raise FileFormatError(f"{path} contains counts, not vectors. `glovekit fit` trains a model on counts.")
    with registry.open_vectors(path, encoding) as (name, content):
        if isinstance(content, SubwordModel):
            return selection.select_from_subword_model(content, name, check_size)
        return selection.select_from_blocks(check_blocks(content, check_size), name)


def _is_native_directory(path: Path) -> bool:
    """Return whether `path` is for ArtifactReader, which also reports what an unrecognized directory lacks."""
    if not path.is_dir() or is_artifact(path):
        return path.is_dir()

    from glovekit.vectors.formats import registry

    return not registry.is_vector_directory(path)


@_translate_corpus_errors()
def load_counts(
    counts: object,
    *,
    vocabulary: PathLike | None = None,
    encoding: str = "utf-8",
    create_array: SpillFactory | None = None,
    workspace: "Workspace | None" = None,
    verify: bool = True,
) -> Counts:
    """Like `load`, for counts only. Stanford's records are sorted into arrays from `create_array`, or in memory."""
    encoding = validate_encoding("encoding", encoding)
    if not isinstance(counts, Counts | str | os.PathLike):
        raise SettingsError(
            f"This operation needs counts from glovekit.count or their path, not {type(counts).__name__}."
        )
    if isinstance(counts, Counts) or (path := _require_path(counts)).is_dir():
        if vocabulary is not None:
            raise SettingsError("`vocabulary` applies only to Stanford's record files, not to these counts. Omit it.")
        loaded = counts if isinstance(counts, Counts) else Counts.read(ArtifactReader(path, "counts"))
        if verify:
            loaded.verify_checksums()
        return loaded
    if not path.is_file():
        raise FileFormatError(f"Records are read several times, so {path} must be a regular file. Save or unzip it.")
    if vocabulary is None and not is_counts_source(path):
        raise FileFormatError(
            f"{path} is neither a directory of counts nor a file of Stanford's records. `glovekit count` builds "
            "counts from text, and `glovekit train` trains vectors on text."
        )

    from glovekit.cooccurrence.stanford import check_vocabulary_length, find_vocabulary, read_stanford

    vocabulary_path = find_vocabulary(path) if vocabulary is None else _require_path(vocabulary)
    loaded = read_stanford(
        path, vocabulary_path, encoding, create_array or (lambda _, dtype: SpillArray(dtype)), workspace
    )
    if vocabulary is None:
        check_vocabulary_length(loaded, path, vocabulary_path)
    return loaded


@_translate_corpus_errors()
def measure_counts(counts: object) -> InputSize | None:
    """Return the vocabulary size of saved counts or of Stanford's records without loading them, or else None."""
    if isinstance(counts, str | os.PathLike) and (path := _require_path(counts)).is_file() and is_counts_source(path):
        from glovekit.cooccurrence.stanford import find_vocabulary
        from glovekit.corpus.vocabulary_budget import measure_word_list

        return measure_word_list(find_vocabulary(path))
    return measure_stored(counts, "counts")


@_translate_corpus_errors()
def is_counts_source(source: Model | Counts) -> bool:
    """Return whether `source` is Counts, a directory of counts, or a file that starts with a Stanford record."""
    if isinstance(source, WordVectors | Counts):
        return isinstance(source, Counts)
    path = _require_path(source)
    if not path.is_file():
        return _is_native_directory(path) and ArtifactReader(path).kind == "counts"
    with open_input(path) as stream:
        head = stream.read(_STANFORD_RECORD.size)
    if len(head) < _STANFORD_RECORD.size:
        return False
    word_id, context_id, count = _STANFORD_RECORD.unpack(head)
    # UTF-16 text also gives small ids, but with counts that are implausibly close to zero.
    is_plausible_count = min(word_id, context_id) > 0 if count == 0 else not abs(count) < 1e-60
    return bool(max(word_id, context_id) < _MAX_PLAUSIBLE_WORD_ID and is_plausible_count)


def _require_path(path: PathLike) -> Path:
    """Return `path` if it exists or is below a file, which may be a zip. Otherwise raise MissingFileError."""
    path = as_path(path)
    # Unlike the methods of Path, these functions do not raise on a name that is too long.
    if os.path.exists(path) or any(map(os.path.isfile, path.parents)):  # noqa: PTH110
        return path
    hint = format_suggestions(path.name, os.listdir(path.parent) if os.path.isdir(path.parent) else [])  # noqa: PTH112, PTH208
    if dataset_name := next((name for name in (str(path), path.stem) if name in CATALOG), None):
        hint += f" `glovekit download {dataset_name}` fetches the published file and prints its path."
    raise MissingFileError(f"{path} does not exist.{hint}")
