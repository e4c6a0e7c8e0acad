"""Fast paths for the tokenizers of `tokenizers.py`, which run on UTF-8 bytes without the GIL.

Each one extracts the text that requires Python, leaves a placeholder byte, and substitutes Python's result for it.
"""

from typing import Any

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.jit import compile_inline, compile_kernel
from glovekit.text.tokenizers import HAN_RANGES, MAX_HAN_RUN_LENGTH, TOKENIZERS, segment_han_runs

# Neither of these two bytes occurs in UTF-8.
DEFERRED_PREFIX = 0xFE
"""Marks a field that stays untokenized until script detection has decided whether to segment Chinese."""
_PLACEHOLDER = 0xF8

_SPACE, _LINE_FEED, _APOSTROPHE, _HYPHEN, _PERIOD, _ZERO, _NINE = b" \n'-.09"
_SLOW_PATH = 0
# The CJK Unified Ideographs block. Normalization does not change it, and each character has 3 bytes.
_MIN_BASIC_HAN, _MAX_BASIC_HAN = 0x4E00, 0x9FFF
u64 = np.uint64

IS_HAN = np.zeros(HAN_RANGES[-1][1] + 1, np.bool_)
for _low, _high in HAN_RANGES:
    IS_HAN[_low : _high + 1] = True

# Maps an ASCII letter or digit to lowercase, a separator to a space, and any byte that needs the pattern to _SLOW_PATH.
_BYTE_MAP = np.array([ord(c.lower()) if c.isalnum() else _SPACE for c in map(chr, range(256))], np.uint8)
_BYTE_MAP[[*b"_+#<", *range(128, 256)]] = _SLOW_PATH


@compile_inline
def _decode_han(text: Array, offset: int, is_han: Array) -> Any:
    """Return the code point of the Chinese character that starts at `offset`, or 0."""
    # Branches would make Numba count references to the arrays on every call.
    last, lead_byte = len(text) - 1, np.int64(text[u64(offset)])
    code_point = (
        (lead_byte & 0x0F) << 12
        | (text[u64(min(offset + 1, last))] & 0x3F) << 6
        | text[u64(min(offset + 2, last))] & 0x3F
    )
    has_four_bytes = lead_byte >= 0xF0
    code_point = code_point << 6 * has_four_bytes | (text[u64(min(offset + 3, last))] & 0x3F) * has_four_bytes
    return code_point * (
        (lead_byte >= 0xE0) & (code_point < len(is_han)) & is_han[u64(min(code_point, len(is_han) - 1))]
    )


@compile_inline
def _append_bytes(text: Array, start: int, stop: int, target: Array, length: int) -> int:
    """Copy `text[start:stop]` after the first `length` bytes of `target`, and return its new length."""
    for index in range(stop - start):
        target[u64(length + index)] = text[u64(start + index)]
    return length + stop - start


@compile_kernel
def _extract_han_runs(text: Array, is_han: Array, max_run_length: int, output: Array, runs: Array) -> tuple[int, int]:
    """Write each run of Chinese characters as a line of `runs`, and the rest to `output`. Return both lengths."""
    offset = output_length = runs_length = 0
    while offset < len(text):
        start, run_length = offset, 0
        while offset < len(text) and run_length < max_run_length and _decode_han(text, offset, is_han):
            offset += 3 if text[u64(offset)] < 0xF0 else 4
            run_length += 1
        if run_length:
            runs_length = _append_bytes(text, start, offset, runs, runs_length) + 1
            runs[u64(runs_length - 1)], output[u64(output_length)] = _LINE_FEED, _PLACEHOLDER
        else:
            output[u64(output_length)] = text[u64(offset)]
            offset += 1
        output_length += 1
    return output_length, runs_length


@compile_kernel
def _tokenize_ascii_lines(
    text: Array, byte_map: Array, is_han: Array, defer_han: bool, output: Array, slow_lines: Array
) -> tuple[int, int]:
    """Tokenize the fast-path lines of `text` into `output`, and copy the rest to `slow_lines`. Return both lengths."""
    start = output_length = slow_length = 0
    while start < len(text):
        stop, is_fast = start, True
        while text[u64(stop)] != _LINE_FEED:
            byte = text[u64(stop)]
            mapped = byte_map[byte]
            is_fast &= mapped != _SLOW_PATH
            if mapped == _SPACE and stop > start:
                before, after = text[u64(stop - 1)], text[u64(stop + 1)]
                if byte in (_APOSTROPHE, _HYPHEN):
                    mapped = byte if byte_map[before] > _SPACE and byte_map[after] > _SPACE else mapped
                elif byte == _PERIOD and _ZERO <= before <= _NINE and _ZERO <= after <= _NINE:
                    mapped = byte
            output[u64(output_length + stop - start)] = mapped
            stop += 1
        han_count = basic_han_count = 0
        for offset in range(start, start if is_fast else stop):
            code_point = _decode_han(text, offset, is_han)
            han_count += code_point != 0
            basic_han_count += _MIN_BASIC_HAN <= code_point <= _MAX_BASIC_HAN
        if is_fast:
            output_length += stop - start
        elif defer_han and han_count:
            output[u64(output_length)] = DEFERRED_PREFIX
            output_length = _append_bytes(text, start, stop, output, output_length + 1)
        elif 3 * basic_han_count == stop - start:
            output_length = _append_bytes(text, start, stop, output, output_length)
        else:
            output[u64(output_length)] = _PLACEHOLDER
            output_length += 1
            slow_length = _append_bytes(text, start, stop + 1, slow_lines, slow_length)
        output[u64(output_length)] = _LINE_FEED
        output_length += 1
        start = stop + 1
    return output_length, slow_length


@compile_kernel
def _fill_placeholders(text: Array, lines: Array, output: Array) -> int:
    """Write `text` to `output`, with the next of `lines` between spaces for each placeholder. Return the length."""
    length = offset = 0
    for byte in text:
        if byte == _PLACEHOLDER:
            output[u64(length)] = byte = _SPACE
            length += 1
            while offset < len(lines) and lines[u64(offset)] != _LINE_FEED:
                output[u64(length)] = lines[u64(offset)]
                length += 1
                offset += 1
            offset += 1
        output[u64(length)] = byte
        length += 1
    return length


def _replace_placeholders(text: Array, replacements: str) -> bytes:
    lines = np.frombuffer(replacements.encode("utf-8", "surrogatepass"), np.uint8)
    output = np.empty(2 * len(text) + len(lines), np.uint8)
    return output[: _fill_placeholders(text, lines, output)].tobytes()


def _allocate_buffers(data: bytes) -> tuple[Array, Array, Array]:
    return np.frombuffer(data, np.uint8), np.empty(2 * len(data), np.uint8), np.empty(2 * len(data), np.uint8)


def segment_chinese(data: bytes) -> bytes:
    """Insert spaces around each Chinese word. Applying the words tokenizer next completes the chinese tokenizer."""
    if data.isascii():
        return data
    text, output, runs = _allocate_buffers(data)
    output_length, runs_length = _extract_han_runs(text, IS_HAN, MAX_HAN_RUN_LENGTH, output, runs)
    if not runs_length:
        return data
    return _replace_placeholders(output[:output_length], segment_han_runs(str(runs[:runs_length].data, "utf-8")))


def separate_words(lines: bytes, *, defer_han: bool) -> bytes:
    """Apply the words tokenizer to complete lines. With `defer_han`, a line with Chinese only gets DEFERRED_PREFIX."""
    text, output, slow_lines = _allocate_buffers(lines)
    output_length, slow_length = _tokenize_ascii_lines(text, _BYTE_MAP, IS_HAN, defer_han, output, slow_lines)
    if not slow_length:
        return output[:output_length].tobytes()
    slow_text = str(slow_lines[:slow_length].data, "utf-8", "surrogatepass")
    return _replace_placeholders(output[:output_length], TOKENIZERS["words"].separate_tokens(slow_text))
