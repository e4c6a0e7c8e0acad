"""Recognizing glovekit's own output files, so that one saved among the corpus files is not counted as text."""

import re
from pathlib import Path

from glovekit.corpus.readers.stream import CorpusStream
from glovekit.text import vocabulary_file

_MIN_VECTOR_ROWS = 2
_NUMBER = rb"-?\d+(?:\.\d+(?:e[-+]\d\d)?|e[-+]\d\d)"
_VECTOR_ROW = re.compile(rb"[^ \n]+(?: %b){2,}" % _NUMBER)
_PROJECTOR_ROW = re.compile(rb"%b(?:\t%b)+" % (_NUMBER, _NUMBER))
_WORD_COUNT_ROW = re.compile(rb"\S+ \d+")
_CONTROL_BYTE = re.compile(rb"[\0-\x08]")
_PRECISE_NUMBER = re.compile(rb"\.\d{4}")
_WORD2VEC_HEADER = re.compile(rb"\A\d+ \d+\n")

_SIGNATURES = {
    "a vocabulary file": vocabulary_file.SIGNATURE,
    "an explorer page": re.compile(
        rb'<!doctype html>\s<html lang="en">\s<head>\s<meta charset="utf-8">\s'
        rb'<meta http-equiv="Content-Security-Policy" content="default-src [^"]*sha256-'
    ),
    "a plot": re.compile(rb"<\?xml .{,1000}<dc:title>glovekit</dc:title>", re.DOTALL),
}


def detect_generated_file(stream: CorpusStream) -> str | None:
    """Describe the kind of glovekit output that `stream` is, or return None for any other file."""
    for description, signature in _SIGNATURES.items():
        if signature.match(stream.head):
            return description
    if stream.settings.corpus_format == "auto" and (export := _detect_export(stream.head, stream.name)):
        return f"{export} (to read it as text, use `corpus_format='text'`)"
    return None


def _detect_export(head: bytes, name: str) -> str | None:
    """Describe the kind of export that a file is. Exports have no signature, so name and layout identify them."""
    path = Path(name)
    if _is_vector_text(head) or (path.suffix == ".bin" and _WORD2VEC_HEADER.match(head) and _CONTROL_BYTE.search(head)):
        return "a file of word vectors"
    if name.endswith(".vocab.txt") and all(map(_WORD_COUNT_ROW.fullmatch, head.split(b"\n")[:-1])):
        return "the vocabulary of exported counts"
    if path.suffix == ".bin" and b"\0" in head[:4] and path.with_suffix(".vocab.txt").is_file():
        return "a file of exported counts"
    if (
        name.endswith(".metadata.tsv")
        and b"\t" not in head
        and Path(name.removesuffix("metadata.tsv") + "tsv").is_file()
    ):
        return "the word list of exported vectors"
    return None


def _is_vector_text(head: bytes) -> bool:
    """Whether every complete line is a distinct row of equally many unrounded decimals, as `export` writes them."""
    body = _WORD2VEC_HEADER.sub(b"", head)
    row_pattern = _VECTOR_ROW if _VECTOR_ROW.match(body) else _PROJECTOR_ROW
    if not row_pattern.match(body):
        return False
    rows = body.split(b"\n")[:-1]
    return (
        len(rows) >= _MIN_VECTOR_ROWS
        and all(map(row_pattern.fullmatch, rows))
        and len({len(row.split()) for row in rows}) == 1
        and len({row.partition(b" ")[0] for row in rows}) == len(rows)
        and _PRECISE_NUMBER.search(body) is not None
    )
