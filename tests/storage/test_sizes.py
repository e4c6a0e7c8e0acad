"""Measuring word lists and vector files without loading them."""

import re

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import TooLargeError
from glovekit.planning import InputSize
from glovekit.storage import sizes


def test_vector_file_error_reports_size_of_entire_file():
    def check_size(size):
        if size.word_count > 25:
            raise TooLargeError(repr(size))

    blocks, accepted = [(["abc"] * 10, np.zeros((10, 4)))] * 7, []
    with pytest.raises(TooLargeError, match=re.escape(repr(InputSize(70, 3.0, 4)))):
        accepted.extend(sizes.check_blocks(blocks, check_size))
    assert len(accepted) == 2


def test_word_batches_equal_saved_words(tmp_path, monkeypatch):
    words = ["a", ",", '", "', 7, "x\\", "\\,", "a,b,c," * 5, "", "]", -3, "é\n", "\ud800", "\x01,"]
    gk.WordVectors(words, np.ones((len(words), 1))).save(tmp_path / "model")
    for batch_characters in range(1, 40):
        monkeypatch.setattr(sizes, "_BATCH_CHARACTERS", batch_characters)
        batches = list(sizes.read_word_batches(tmp_path / "model"))
        assert [word for batch in batches for word in batch] == words
        assert max(map(len, batches)) < len(words)


def test_distinct_count_is_close_upper_bound():
    batches = (range(start, start + 100_000) for start in (0, 50_000, 100_000))
    assert 200_000 <= sizes.estimate_distinct_count(batches) < 211_000
