"""The public function that builds one vocabulary for a corpus, so that its shards can be counted separately."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glovekit.config import (
    CorpusFormat,
    DocumentUnit,
    ResourceSettings,
    TextSettings,
    TokenizerOption,
    WordsOption,
    document_options,
)
from glovekit.corpus.encoder import encode_corpus
from glovekit.corpus.readers.stream import HEAD_BYTES
from glovekit.corpus.source import Corpus, CorpusSource
from glovekit.corpus.vocabulary_budget import check_vocabulary_file
from glovekit.errors import CorpusError, OutputExistsError
from glovekit.io.atomic import check_not_input, create_files
from glovekit.io.paths import PathLike, as_path
from glovekit.io.streams import open_input
from glovekit.runtime.budget import Workspace
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import Vocabulary
from glovekit.text.vocabulary_file import SIGNATURE, write_vocabulary_file


@dataclass(frozen=True, eq=False, repr=False)
class SharedVocabulary(Vocabulary):
    """The result of `vocab`. Pass it, or the file that it saves, as the `vocabulary` option.

    Attributes
    ----------
    words : list of str or int
        The words by descending count and then by code point, or in the order of a supplied vocabulary.
    counts : ndarray of int64
        The number of occurrences of each word.
    settings : dict
        The tokenizer, stop words and phrases, which apply to any corpus that is counted with this vocabulary.
    corpus_paths : sequence of Path
        The files that the words were read from, which `save` never replaces.

    Examples
    --------
    >>> import glovekit as gk
    >>> vocabulary = gk.vocab(["ice is solid", "steam is gas"])
    >>> gk.count(["ice is cold"], vocabulary=vocabulary).words
    ['is', 'gas', 'ice', 'solid', 'steam']
    """

    settings: dict[str, Any]
    corpus_paths: Sequence[Path] = ()

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __repr__(self) -> str:
        return f"<Vocabulary: {len(self):,} words from {self.settings['tokens']:,} tokens>"

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the words, their counts and the settings to a vocabulary file.

        Parameters
        ----------
        path : path
            The file to create. A suffix such as .gz compresses it.
        overwrite : bool, default=False
            Replace an existing file, unless it is a file of the corpus.

        Raises
        ------
        GlovekitError
            If `path` exists or cannot be written.

        Examples
        --------
        >>> import glovekit as gk
        >>> gk.vocab(["ice is solid"]).save("words.txt")
        >>> gk.count(["ice is cold"], vocabulary="words.txt").words
        ['ice', 'is', 'solid']
        """
        if _has_other_content(as_path(path)):
            for corpus_path in self.corpus_paths:
                check_not_input(as_path(path), corpus_path, "a corpus file")
        with create_files(as_path(path), overwrite=overwrite) as (file,):
            write_vocabulary_file(file, self, self.settings)


@document_options
def vocab(
    corpus: Corpus,
    *,
    output: PathLike | None = None,
    overwrite: bool = False,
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
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> SharedVocabulary:
    """Build the vocabulary of a corpus, so that its shards can be counted separately and then merged exactly.

    Parameters
    ----------
    corpus : path or iterable
        As for `train`.
    output : path, optional
        The file to save the vocabulary in.
    overwrite : bool, default=False
        Replace an existing `output`, unless it is an input of this call.
    {options}

    Returns
    -------
    SharedVocabulary
        The words, their counts, and the settings with which the text was tokenized.

    Raises
    ------
    GlovekitError
        If an option or the corpus is invalid, `output` exists, or the distinct tokens exceed the memory budget.

    Examples
    --------
    >>> import glovekit as gk
    >>> vocabulary = gk.vocab(["ice is solid", "steam is gas"], max_vocab=3)
    >>> vocabulary.words, vocabulary.counts.tolist()
    (['is', 'gas', 'ice'], [2, 1, 1])
    """
    text, resources = TextSettings.from_arguments(locals()), ResourceSettings.from_arguments(locals())
    check_vocabulary_file(text, resources)
    source = CorpusSource(corpus, text)
    path = None if output is None else as_path(output)
    if path is not None and overwrite and _has_other_content(path):
        _check_replaceable(path, source, text)
    # The output is opened first, so that an unwritable path raises before the corpus is read.
    with ExitStack() as stack:
        files = stack.enter_context(create_files(path, overwrite=overwrite)) if path else []
        encoded = encode_corpus(source, text, Workspace(resources, path and path.resolve().parent), keep_ids=False)
        for file in files:
            write_vocabulary_file(file, encoded.vocabulary, encoded.settings)
    corpus_paths = [file.path.absolute() for file in source.files]
    return SharedVocabulary(encoded.vocabulary.words, encoded.vocabulary.counts, encoded.settings, corpus_paths)


def _has_other_content(path: Path) -> bool:
    """Whether `path` is a non-empty file other than a vocabulary file, which may replace itself."""
    if not path.is_file() or path.stat().st_size == 0:
        return False
    with suppress(CorpusError), open_input(path) as stream:
        return not SIGNATURE.match(stream.read(HEAD_BYTES))
    return True


def _check_replaceable(path: Path, source: CorpusSource, settings: TextSettings) -> None:
    """Raise OutputExistsError if `path` is, or may be, an input of the run."""
    check_not_input(path, settings.stop_words, "the stop word list")
    check_not_input(path, settings.vocabulary, "the supplied word list")
    for file in source.files:
        check_not_input(path, file.path, "a corpus file")
    if not source.files or any(file.size is None for file in source.files):
        raise OutputExistsError(
            f"{path} is not a vocabulary file, and may be the source of the corpus, which is a stream or an iterable. "
            "Delete it, or choose another `output`."
        )
