"""Kernels that convert between float32 rows and decimal text. Unsigned indices avoid Numba's wraparound checks."""

import math
from typing import Any

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.jit import compile_kernel

u64 = np.uint64
i64: Any = np.int64
_SPACE, _TAB, _LINE_FEED, _MINUS, _PLUS, _POINT, _ZERO, _LOWER_E, _UPPER_E = b" \t\n-+.0eE"

_MAX_EXPONENT = 80
_FLOAT_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)])
# A mantissa below this can take another digit without overflowing int64.
_MANTISSA_LIMIT = 10**17
# A bound on the relative error of a mantissa times a power of ten, in float64.
_PARSE_ERROR = 1e-15

MAX_VALUE_BYTES = 16
"""The maximum length of a formatted value and its separator, as in " -0.000123456789"."""

# For each binary exponent: the spacing of float32 values (ULP), and the power of ten that scales it to [2, 20).
_ULPS = [2.0 ** (max(exponent, 1) - 150) for exponent in range(256)]
_DECIMALS = np.array([math.ceil(math.log10(2 / ulp)) for ulp in _ULPS])
_SCALED_ULPS = np.array([ulp * 10.0 ** int(decimals) for ulp, decimals in zip(_ULPS, _DECIMALS, strict=True)])
_INTEGER_POWERS_OF_TEN = 10 ** np.arange(11)
# This exceeds the rounding error of `format_rows`, and of a parser that rounds to float64 first.
_FORMAT_MARGIN = 1e-6


@compile_kernel
def parse_rows(
    text: Array, offset: int, matrix: Array, row: int, word_bytes: Array, word_offset: int
) -> tuple[int, int, int, int]:
    """Parse the lines of `text` from `offset` on, and stop at one that needs the Python parser. Skip blank lines.

    Writes the values to `matrix` from `row` on, and each word and a line feed to `word_bytes` from `word_offset` on.
    Returns the next offset, row and word offset, and the number of lines parsed. `text` must end in a line feed.
    """
    dim, line_count = matrix.shape[1], 0
    while offset < len(text) and row < len(matrix):
        line_start = offset
        byte = text[u64(offset)]
        while byte != _SPACE and byte != _TAB and byte != _LINE_FEED:
            word_bytes[u64(word_offset + offset - line_start)] = byte
            offset += 1
            byte = text[u64(offset)]
        word_length, column = offset - line_start, 0
        while True:
            while (byte == _SPACE) | (byte == _TAB):
                offset += 1
                byte = text[u64(offset)]
            if byte == _LINE_FEED:
                break
            is_negative = i64(byte == _MINUS)
            offset += is_negative
            digits_start, mantissa, exponent = offset, 0, 0
            digit = i64(text[u64(offset)]) - _ZERO
            while u64(digit) < u64(10) and mantissa < _MANTISSA_LIMIT:
                mantissa = 10 * mantissa + digit
                offset += 1
                digit = i64(text[u64(offset)]) - _ZERO
            if digit == _POINT - _ZERO:
                digits_start += 1
                offset += 1
                digit = i64(text[u64(offset)]) - _ZERO
                while u64(digit) < u64(10):
                    if mantissa < _MANTISSA_LIMIT:
                        mantissa = 10 * mantissa + digit
                        exponent -= 1
                    offset += 1
                    digit = i64(text[u64(offset)]) - _ZERO
            is_valid = offset > digits_start
            byte = text[u64(offset)]
            if (byte == _LOWER_E) | (byte == _UPPER_E):
                byte = text[u64(offset + 1)]
                offset += 1 + ((byte == _MINUS) | (byte == _PLUS))
                digits_start, power = offset, 0
                while _ZERO <= text[u64(offset)] <= _ZERO + 9 and offset < digits_start + 4:
                    power = 10 * power + i64(text[u64(offset)]) - _ZERO
                    offset += 1
                exponent += -power if byte == _MINUS else power
                is_valid &= offset > digits_start
                byte = text[u64(offset)]
            is_valid &= (byte == _SPACE) | (byte == _TAB) | (byte == _LINE_FEED)
            if not is_valid or column == dim or abs(exponent) > _MAX_EXPONENT:
                return line_start, row, word_offset, line_count
            # The product's rounding error matters only if it is almost halfway between two float32 values.
            value = mantissa * _FLOAT_POWERS_OF_TEN[u64(exponent + _MAX_EXPONENT)] * (1.0 - 2.0 * is_negative)
            rounded = np.float32(value * (1 + _PARSE_ERROR))
            if rounded != np.float32(value * (1 - _PARSE_ERROR)) or abs(value) > 1e38:
                return line_start, row, word_offset, line_count
            matrix[u64(row), u64(column)] = rounded
            column += 1
        if word_length or column:
            if word_length == 0 or column < dim:
                return line_start, row, word_offset, line_count
            word_bytes[u64(word_offset + word_length)] = _LINE_FEED
            word_offset += word_length + 1
            row += 1
        offset += 1
        line_count += 1
    return offset, row, word_offset, line_count


@compile_kernel
def format_rows(prefixes: Array, bits: Array, separator: int, text: Array) -> int:
    """Format each value in the fewest digits that parse back to the same float32.

    Writes one line to `text` for each row of `bits`, the bit patterns of finite float32 values, and returns the
    number of bytes written. `prefixes` has the start of each line, terminated by a line feed.
    """
    offset = prefix_offset = 0
    for row in range(len(bits)):
        while prefixes[u64(prefix_offset)] != _LINE_FEED:
            text[u64(offset)] = prefixes[u64(prefix_offset)]
            offset += 1
            prefix_offset += 1
        prefix_offset += 1
        for column in range(bits.shape[1]):
            pattern = i64(bits[row, column])
            text[u64(offset)] = _MINUS
            offset += pattern >> 31
            exponent, fraction = (pattern >> 23) & 0xFF, pattern & 0x7FFFFF

            # Every integer from `low` to `high`, divided by 10 ** decimals, rounds to this float32.
            ulp, decimals = _SCALED_ULPS[u64(exponent)], _DECIMALS[u64(exponent)]
            value = (fraction + (1 << 23) * (exponent > 0)) * ulp
            ulps_below = 0.25 if fraction == 0 and exponent > 1 else 0.5
            low, high = u64(value - ulps_below * ulp + 1 + _FORMAT_MARGIN), u64(value + 0.5 * ulp - _FORMAT_MARGIN)
            dropped_digits = 0
            if value == 0:
                low, high, decimals = u64(0), u64(0), 1
            else:
                while (low + u64(9)) // u64(10) <= high // u64(10):
                    low, high = (low + u64(9)) // u64(10), high // u64(10)
                    dropped_digits += 1
            digits = min(max(u64(value / _INTEGER_POWERS_OF_TEN[u64(dropped_digits)] + 0.5), low), high)
            decimals -= dropped_digits
            digit_count = 1
            for index in range(1, 9):
                digit_count += i64(digits) >= _INTEGER_POWERS_OF_TEN[index]

            power = digit_count - 1 - decimals
            is_scientific = power < -4 or power > 8
            if is_scientific:
                decimals = digit_count - 1
            elif decimals < 1:
                # An integer keeps its decimal point, so that no row can be mistaken for a header.
                digits *= u64(_INTEGER_POWERS_OF_TEN[u64(1 - decimals)])
                digit_count, decimals = power + 2, 1
            point_offset = offset + max(digit_count - decimals, 1)
            stop = point_offset + decimals + (decimals > 0)
            text[u64(point_offset)] = _POINT
            for index in range(stop - 1 - (decimals > 0), offset - 1, -1):
                text[u64(index + (index >= point_offset))] = u64(_ZERO) + digits % u64(10)
                digits //= u64(10)
            offset = stop
            if is_scientific:
                text[u64(offset)], text[u64(offset + 1)] = _LOWER_E, _MINUS if power < 0 else _PLUS
                text[u64(offset + 2)], text[u64(offset + 3)] = _ZERO + abs(power) // 10, _ZERO + abs(power) % 10
                offset += 4
            text[u64(offset)] = separator
            offset += 1
        text[u64(offset - 1)] = _LINE_FEED
    return offset
