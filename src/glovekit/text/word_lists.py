"""Loading the options that list words (`vocabulary`, `stop_words` and `words`) from files and collections."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from glovekit.errors import FileFormatError, MissingFileError, SettingsError
from glovekit.io.input_files import InputFile, decode_stream
from glovekit.io.paths import as_path, is_documentation
from glovekit.io.streams import translate_read_errors
from glovekit.storage import ArtifactReader, is_artifact
from glovekit.text.tokenizers import Word
from glovekit.text.vocabulary import order_words_by_row, sort_words
from glovekit.text.vocabulary_file import SIGNATURE, parse_vocabulary_file

# Function words only. Negations are omitted, because they change the meaning of their context.
_ENGLISH_STOP_WORDS = """
    a about above after again against all also am an and any are as at be because been before being below between both
    but by can could did do does doing down during each few for from further had has have having he her here hers
    herself him himself his how i if in into is it its itself just may me might more most must my myself of off on once
    only or other our ours ourselves out over own same shall she should so some such than that the their theirs them
    themselves then there these they this those through to too under until up upon very was we were what when where
    which while who whom whose why will with would you your yours yourself yourselves
"""
_BUILT_IN_STOP_LISTS = {"english": _ENGLISH_STOP_WORDS.split(), "none": []}
_SIGNATURE_BYTES = 32


def load_vocabulary(vocabulary: Any, encoding: str) -> tuple[Iterable[Any], Mapping[str, Any]]:
    """Return the words of the `vocabulary` option in row order, and the settings that it records, if any."""
    if isinstance(vocabulary, str | os.PathLike):
        return read_vocabulary(as_path(vocabulary), encoding)
    # pandas exposes a column or an index label named "words" as an attribute.
    if hasattr(vocabulary, "words") and not hasattr(vocabulary, "ndim"):
        return vocabulary.words, getattr(vocabulary, "settings", {})
    return _order_collection(vocabulary), {}


def read_vocabulary(path: Path, encoding: str) -> tuple[Sequence[Word], Mapping[str, Any]]:
    """Return the words and the recorded settings of a word list file, a model directory or a counts directory."""
    if not is_artifact(path):
        return _read_word_list(path, "vocabulary", encoding)
    reader = ArtifactReader(path)
    return reader.read_words(), reader.manifest.fields.get("settings", {})


def get_stop_list_path(stop_words: Any) -> Path | None:
    """Return the path that the `stop_words` option names, or None if it is not a file."""
    is_path = isinstance(stop_words, str | os.PathLike) and stop_words not in _BUILT_IN_STOP_LISTS
    return as_path(stop_words) if is_path else None


def load_stop_words(stop_words: Any, encoding: str, *, exact: bool) -> Iterable[Any]:
    """Return the words of the option. With `exact`, punctuation in a file is part of a word instead of a separator."""
    path = get_stop_list_path(stop_words)
    if path is None:
        _reject_table(stop_words, "stop_words")
        return _BUILT_IN_STOP_LISTS[stop_words] if isinstance(stop_words, str) else stop_words
    words, _ = _read_word_list(path, "stop_words", encoding, exact=exact)
    if not words:
        raise SettingsError(f"The stop list {path} is empty. Add words to it, or omit `stop_words`.")
    return words


def read_entries(path: Path, option: str, encoding: str) -> list[Word]:
    """Return the entries of the word list that `option` names. In plain text, each line is one entry."""
    return list(_read_word_list(path, option, encoding)[0])


def _order_collection(vocabulary: Any) -> Iterable[Any]:
    """Return the words of a collection, a word-to-row mapping or a pandas Series, in row order."""
    _reject_table(vocabulary, "vocabulary")
    if isinstance(vocabulary, set | frozenset):
        return sort_words(vocabulary)
    if isinstance(vocabulary, Mapping) and not isinstance(vocabulary, Counter):
        return order_words_by_row(vocabulary, "`vocabulary`")
    if hasattr(vocabulary, "iloc"):
        if vocabulary.name in ("count", "proportion"):
            # The result of value_counts().
            return list(vocabulary.index)
        if vocabulary.index.inferred_type == "string" and vocabulary.dtype.kind in "iuf":
            return order_words_by_row(vocabulary.to_dict(), "`vocabulary`")
    return list(vocabulary)


def _reject_table(words: Any, option: str) -> None:
    """Raise SettingsError for a DataFrame, whose iterator yields the column names instead of the words."""
    if hasattr(words, "columns"):
        raise SettingsError(f'`{option}` must be a list of words, not a table. Pass one column, such as table["word"].')


def _read_word_list(
    path: Path, option: str, encoding: str, *, exact: bool = False
) -> tuple[Sequence[Word], Mapping[str, Any]]:
    # A lazy import keeps the patterns of the parsers out of the start-up time of other runs.
    from glovekit.text.word_list_formats import parse_stop_list, parse_word_list

    if not path.exists() or path.is_dir():
        hint = " The built-in lists are english and none." if option == "stop_words" else ""
        raise MissingFileError(
            f"`{option}` must name a file, but {str(path)!r} is not one.{hint} In Python, it may be a list of words."
        )
    name, text = _read_text(path, encoding)
    if words_and_settings := parse_vocabulary_file(text, name):
        return words_and_settings
    if option == "stop_words":
        return parse_stop_list(text, name, exact=exact), {}
    return parse_word_list(text, name, strip_counts=option == "vocabulary"), {}


def _read_text(path: Path, encoding: str) -> tuple[str, str]:
    """Return the name and the text of the file, or of the only word list in an archive."""
    texts: dict[str, str] = {}
    for name, stream in InputFile(path).iter_streams():
        if name != str(path) and is_documentation(name):
            continue
        if texts:
            raise FileFormatError(
                f"{path} contains several files, such as {next(iter(texts))} and {name}. Extract one word list."
            )
        with translate_read_errors(name):
            head = stream.read(_SIGNATURE_BYTES)
        # A glovekit vocabulary file is UTF-8 whatever the encoding of the corpus.
        texts[name] = "".join(decode_stream(stream, name, "utf-8" if SIGNATURE.match(head) else encoding, head))
    return next(iter(texts.items()), (str(path), ""))
