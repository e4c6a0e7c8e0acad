"""Splitting streamed text into chunks at token boundaries, for the built-in tokenizers and for a user's function."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from glovekit.errors import CorpusError
from glovekit.text.custom_tokenizer import TokenizerFunction, get_tokenizer_name
from glovekit.text.tokenizers import HAN, MAX_HAN_RUN_LENGTH

MAX_TOKEN_CHARACTERS = 1 << 23
MAX_CALL_CHARACTERS = 1 << 20
"""A longer document is passed to a user's tokenizer in several chunks."""

_WHITESPACE = " \n\t"
# No rule of the words tokenizer matches these characters or looks past them.
_PUNCTUATION = "，。、；！？\u3000\u00a0\f,;!?()/|"


class _EndOfDocument(str):
    """A sentinel that `str.join` writes as a line feed, but that equals no token."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


END_OF_DOCUMENT = _EndOfDocument("\n")


def find_last_boundary(text: str, tokenizer: str) -> int:
    """Return the offset of a token boundary near the end of `text`, or 0. `text` must start at a boundary."""
    offset = _find_offset_after_last(text, _WHITESPACE)
    if offset or tokenizer == "whitespace":
        return offset
    offset = _find_offset_after_last(text, _PUNCTUATION)
    if offset or tokenizer != "chinese":
        return offset
    last_run = re.search(f"[{HAN}]+", text[::-1])
    return len(text) - last_run.start() - len(last_run[0]) % MAX_HAN_RUN_LENGTH if last_run else 0


def _find_offset_after_last(text: str, separators: str) -> int:
    offset = 0
    for separator in separators:
        offset = max(offset, text.rfind(separator, offset) + 1)
    return offset


def create_long_token_error(source_name: str, max_characters: int) -> CorpusError:
    return CorpusError(
        f"{source_name} has over {max_characters:,} consecutive characters without a token boundary. Separate its "
        "words with whitespace or, if it is not text, remove it from the corpus."
    )


def join_lines(text: str) -> str:
    return text.replace("\n", " ").replace("\r", " ")


class CustomTokenizerAdapter:
    """Calls a user's function once per document, in order and on one thread, because it may not be thread-safe."""

    def __init__(self, function: TokenizerFunction) -> None:
        self._function = function
        self._partial_line = ""

    def tokenize_chunk(self, chunk: str, source_name: str) -> Iterator[Iterable[Any]]:
        """Yield the tokens of the next chunk of a stream, with END_OF_DOCUMENT after each line."""
        *lines, partial_line = (self._partial_line + chunk).split("\n")
        for line in lines:
            yield from map(self._call_function, filter(None, _split_long_line(line, source_name)))
            yield (END_OF_DOCUMENT,)
        *chunks, self._partial_line = _split_long_line(partial_line, source_name)
        yield from map(self._call_function, chunks)

    def tokenize_document(self, text: str) -> list[Any]:
        """Return the tokens of one string, which is prepared and split into calls as a corpus document is."""
        chunks = _split_long_line(join_lines(text.removeprefix("\ufeff")), "The text")
        return [token for chunk in chunks if chunk for token in self._call_function(chunk)]

    def _call_function(self, text: str) -> Iterable[Any]:
        tokens = self._function(text)
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable) or hasattr(tokens, "keys"):
            raise CorpusError(
                f"The tokenizer {get_tokenizer_name(self._function)} must return a list of tokens, not {tokens!r:.40}."
            )
        return tokens


def _split_long_line(line: str, source_name: str) -> Iterator[str]:
    while len(line) > MAX_CALL_CHARACTERS:
        offset = find_last_boundary(line[:MAX_CALL_CHARACTERS], "words")
        if not offset:
            raise create_long_token_error(source_name, MAX_CALL_CHARACTERS)
        yield line[:offset]
        line = line[offset:]
    yield line
