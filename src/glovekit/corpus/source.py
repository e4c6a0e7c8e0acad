"""Converting any supported corpus (files, a table or an iterable) to a stream of blocks of bounded size."""

import hashlib
import json
import numbers
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from glovekit.config import TextSettings
from glovekit.corpus.discovery import find_files
from glovekit.corpus.format_detection import detect_format
from glovekit.corpus.generated_files import detect_generated_file
from glovekit.corpus.readers import READERS
from glovekit.corpus.readers.columns import find_column, select_field
from glovekit.corpus.readers.stream import CorpusStream
from glovekit.errors import CorpusError, GlovekitWarning
from glovekit.io.input_files import InputFile
from glovekit.io.paths import PathLike
from glovekit.runtime import progress
from glovekit.text.chunking import END_OF_DOCUMENT, CustomTokenizerAdapter, join_lines
from glovekit.text.preprocessing import Preprocessor
from glovekit.text.token_rules import TokenRules

Corpus = PathLike | Iterable[Any]
Block = str | list[Any]
"""Text with a line feed after each document, or tokens with END_OF_DOCUMENT after each. It may end at any offset."""
_Chunk = str | Iterable[Any]
"""Like a Block, but of any size, and its tokens may be an iterator."""

BLOCK_CHARACTERS = 1 << 20
BLOCK_TOKENS = 1 << 17

_END_OF_DOCUMENT_CHUNK = [END_OF_DOCUMENT]
_MAX_PATH_LENGTH = 4096
# The names from os.listdir lack their directory, so they can be recognized only by their extension.
_TEXT_FILE_NAME = re.compile(r"\S+\.(txt|md|csv|tsv|jsonl?|parquet|gz|bz2|xz|zst|zip)", re.IGNORECASE)


@dataclass
class ReadSummary:
    """What a CorpusSource has read and skipped."""

    file_count: int = 0
    missing_value_count: int = 0
    skipped_files: list[str] = field(default_factory=list)
    """A description of each of glovekit's own output files that was found in the corpus."""


def report_summaries(summaries: Sequence[ReadSummary], *, require_file: bool) -> None:
    """Log the totals of a corpus. With `require_file`, raise CorpusError if every file was skipped."""
    file_count = sum(summary.file_count for summary in summaries)
    for description in chain.from_iterable(summary.skipped_files for summary in summaries):
        if require_file and not file_count:
            raise CorpusError(f"The corpus has no text: {description}.")
        progress.log_info(f"Skipped a file that is not corpus text: {description}.")
    if file_count > 1:
        progress.log_info(f"Read {file_count:,} files.")
    if missing_value_count := sum(summary.missing_value_count for summary in summaries):
        progress.log_info(f"Skipped {progress.format_quantity(missing_value_count, 'row')} with no text.")


class CorpusSource:
    """A corpus whose paths and options have been validated. Its blocks can be read once."""

    def __init__(self, corpus: Corpus, settings: TextSettings, rules: TokenRules | None = None) -> None:
        """`rules` is passed only for one split of a distributed corpus, whose driver has resolved them."""
        self._settings, self._is_split = settings, rules is not None
        self.files = _list_input_files(corpus)
        self.summary = ReadSummary()
        self.current_name = "The corpus"
        """The name of the file that is being read, for error messages."""
        self._current_file: InputFile | None = None
        self._completed_bytes = 0
        path_counts = Counter(os.path.abspath(file.path) for file in self.files)  # noqa: PTH100 - resolving is slow
        if duplicates := [path for path, count in path_counts.items() if count > 1]:
            warnings.warn(
                f"{duplicates[0]} is listed more than once, and is counted each time.", GlovekitWarning, stacklevel=3
            )
        self._chunks = (
            chain.from_iterable(map(self._read_file, self.files)) if self.files else self._read_object(corpus)
        )
        sizes = [file.size for file in self.files if file.size is not None]
        self.total_bytes = sum(sizes) if sizes and len(sizes) == len(self.files) else None
        self.rules = rules or TokenRules.from_settings(settings)

    def inherit_settings(self, model: Preprocessor) -> TextSettings:
        """Use the preprocessing of `model` wherever an option is unset, and return the resulting settings."""
        self.rules, self._settings = self.rules.inherit_from_model(self._settings, model)
        return self._settings

    def compute_fingerprint(self) -> dict[str, Any] | None:
        """Return JSON that changes with the files and the text settings, or None if they cannot be identified."""
        rules, settings = self.rules, self._settings
        if self.total_bytes is None or callable(settings.tokenizer):
            return None
        # Stored checkpoints hold a digest of these keys and values, so they must not change.
        return {
            "tokenizer": settings.tokenizer,
            "encoding": settings.encoding,
            "column": settings.column,
            "corpus_format": settings.corpus_format,
            "document": settings.document,
            "min_count": settings.min_count,
            "max_vocab": settings.max_vocab,
            "phrases": _hash_json(rules.phrases) if rules.phrases and not rules.is_recorded else bool(settings.phrases),
            "phrase_threshold": settings.phrase_threshold,
            "files": _hash_json(
                [[os.path.realpath(file.path), file.size, file.modified_time_ns] for file in self.files]
            ),
            "stop_words": rules.stop_words and _hash_json(rules.stop_words),
            "vocabulary": rules.vocabulary and _hash_json([rules.vocabulary, rules.tokenizer, rules.phrases]),
        }

    @property
    def bytes_read(self) -> int:
        return self._completed_bytes + (self._current_file.bytes_read if self._current_file else 0)

    def iter_blocks(self) -> Iterator[Block]:
        """Yield the corpus. A user's tokenizer has already been applied, and a built-in one has not."""
        chunks: Iterator[_Chunk] = self._chunks
        if callable(self._settings.tokenizer):
            adapter = CustomTokenizerAdapter(self._settings.tokenizer)
            chunks = chain.from_iterable(
                adapter.tokenize_chunk(chunk, self.current_name) if isinstance(chunk, str) else [chunk]
                for chunk in self._chunks
            )
        yield from _group_into_blocks(chunks)
        if not self._is_split:
            report_summaries([self.summary], require_file=bool(self.files))

    def _read_file(self, file: InputFile) -> Iterator[_Chunk]:
        if file.span:
            # A byte range of a file that has already been detected as plain text.
            self.current_name = file.name
            yield from file.decode_span(self._settings.encoding)
            if file.span[1] == file.size:
                self.summary.file_count += 1
                yield "\n"
            return
        self._current_file = file
        for self.current_name, binary_file in file.iter_streams():
            stream = CorpusStream(self.current_name, binary_file, self._settings)
            if description := detect_generated_file(stream):
                self.summary.skipped_files.append(f"{stream.name} is {description}")
                continue
            reader = READERS[detect_format(stream)]
            items = reader.read(stream)
            yield from items if reader.streams_text else self._convert_documents(items, stream.name, is_column=True)
            self.summary.file_count += 1
        self._current_file = None
        self._completed_bytes += file.size or 0

    def _read_object(self, corpus: Any) -> Iterator[_Chunk]:
        """Validate a table or an iterable, and return an iterator over its documents."""
        column, type_name = self._settings.column, type(corpus).__name__
        if hasattr(corpus, "columns"):
            names = list(getattr(corpus, "column_names", corpus.columns))
            corpus, column = corpus[names[find_column(names, column, f"The {type_name}")]], None
        if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
            raise CorpusError(f"A corpus is a path, a table or an iterable of documents, not {type_name}.")
        # A Series or an array can have missing values. In a list, None is more likely a bug.
        is_column = column is not None or hasattr(corpus, "dtype") or hasattr(corpus, "to_pylist")
        items = _reject_file_names(
            (value.as_py() for value in corpus) if hasattr(corpus, "to_pylist") else iter(corpus)
        )
        documents = items if column is None else select_field(items, column, "The corpus")
        return self._convert_documents(documents, "The corpus", is_column=is_column)

    def _convert_documents(self, documents: Iterable[Any], name: str, *, is_column: bool) -> Iterator[_Chunk]:
        """Yield each document and its terminator. The values of a column may also be numbers or missing."""
        for number, document in enumerate(documents, 1):
            if isinstance(document, str):
                if len(document) <= BLOCK_CHARACTERS:
                    yield join_lines(document.removeprefix("\ufeff")) + "\n"
                    continue
                for start in range(document.startswith("\ufeff"), len(document), BLOCK_CHARACTERS):
                    yield join_lines(document[start : start + BLOCK_CHARACTERS])
                yield "\n"
            elif type(document) is list:
                yield from (document, _END_OF_DOCUMENT_CHUNK)
            elif isinstance(document, os.PathLike):
                yield from chain.from_iterable(map(self._read_file, _list_input_files(document)))
            elif isinstance(document, Iterable) and not isinstance(document, bytes | bytearray | Mapping):
                yield chain(_convert_tokens(document), _END_OF_DOCUMENT_CHUNK)
            elif is_column and (document is None or type(document).__name__ == "NAType" or document != document):
                self.summary.missing_value_count += 1
            elif is_column and isinstance(document, numbers.Real):
                yield f"{document}\n"
            elif isinstance(document, Mapping) and not is_column:
                # This raises the error that lists the columns.
                find_column(document, None, name)
            else:
                raise CorpusError(
                    f"{name}, document {number:,}: {document!r:.40} is not text. A document is a string, a list of "
                    "tokens or a Path."
                )


def _list_input_files(corpus: object) -> list[InputFile]:
    """Return the files of a path or of a sequence of paths, or an empty list for any other corpus."""
    if isinstance(corpus, InputFile):
        return [corpus]
    if isinstance(corpus, str | os.PathLike):
        return list(map(InputFile, find_files(corpus)))
    if isinstance(corpus, Sequence) and all(isinstance(item, os.PathLike | InputFile) for item in corpus):
        return [file for item in corpus for file in _list_input_files(item)]
    return []


def _group_into_blocks(chunks: Iterable[_Chunk]) -> Iterator[Block]:
    """Concatenate consecutive chunks of the same kind, and split long sequences of tokens."""
    texts: list[str] = []
    tokens: list[Any] = []
    character_count = 0
    for chunk in chunks:
        if isinstance(chunk, str):
            if tokens:
                yield tokens
                tokens = []
            texts.append(chunk)
            character_count += len(chunk)
            if character_count >= BLOCK_CHARACTERS // 4:
                yield "".join(texts)
                texts, character_count = [], 0
            continue
        if texts:
            yield "".join(texts)
            texts, character_count = [], 0
        # The tokens are copied immediately, because a generator may reuse one list for all of its documents.
        if type(chunk) is list and len(tokens) + len(chunk) < BLOCK_TOKENS:
            tokens += chunk
            continue
        remaining = iter(chunk)
        tokens += islice(remaining, BLOCK_TOKENS)
        while len(tokens) >= BLOCK_TOKENS:
            yield tokens
            tokens = list(islice(remaining, BLOCK_TOKENS))
    yield from filter(None, ("".join(texts), tokens))


def _hash_json(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _convert_tokens(tokens: Iterable[Any]) -> Iterable[Any]:
    if isinstance(tokens, set | frozenset):
        # The iteration order of a set differs between processes.
        return sorted(tokens, key=repr)
    if isinstance(tokens, np.ndarray) and tokens.ndim == 1 and len(tokens) <= BLOCK_TOKENS:
        return list(tokens.tolist())
    return tokens


def _is_file_name(text: str) -> bool:
    # Path.is_file raises on long text.
    return len(text) < _MAX_PATH_LENGTH and bool(_TEXT_FILE_NAME.fullmatch(text) or os.path.isfile(text))  # noqa: PTH113


def _reject_file_names(items: Iterator[Any]) -> Iterator[Any]:
    """Yield `items`, or raise CorpusError if every one of them is a string that names a file."""
    head = []
    for item in items:
        head.append(item)
        if not (isinstance(item, str) and _is_file_name(item)):
            yield from chain(head, items)
            return
    if head:
        raise CorpusError(
            f"Every string in the corpus names a file, such as {str(head[0])!r}, but strings in a list are read as "
            "text. Pass [Path(name) for name in names], or their directory or glob pattern as one string."
        )
