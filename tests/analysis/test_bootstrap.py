import tracemalloc
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from glovekit.analysis.bootstrap import Bootstrap
from glovekit.config import ResourceSettings, TextSettings
from glovekit.corpus.encoder import encode_corpus
from glovekit.corpus.source import CorpusSource
from glovekit.io import spill
from glovekit.runtime.budget import Workspace


def create_bootstrap(documents, block_length=None):
    settings, workspace = TextSettings(min_count=1), Workspace()
    corpus = encode_corpus(CorpusSource(documents, settings), settings, workspace)
    return Bootstrap(corpus, workspace, block_length, can_split_documents=True)


def decode_lines(corpus):
    # LINE_END is -1, so it indexes the line feed.
    words = [*corpus.vocabulary.words, "\n"]
    text = " ".join(str(words[word_id]) for chunk in corpus.iter_chunks() for word_id in chunk)
    return [tuple(map(int, line.split())) for line in text.split("\n") if line.strip()]


@given(st.lists(st.integers(0, 30), max_size=8), st.integers(2, 12), st.integers(1, 40), st.integers(0, 99))
def test_sample_consists_of_complete_blocks_for_any_chunk_length(lengths, block_length, chunk_length, seed):
    offsets = np.cumsum([0, *lengths, 10 * block_length]).tolist()
    documents = [list(range(start, stop)) for start, stop in pairwise(offsets)]
    blocks = [
        tuple(tokens[start : start + block_length])
        for tokens in documents
        for start in range(0, len(tokens), block_length)
    ]
    units = {block for block in blocks if len(block) > 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "CHUNK_LENGTH", chunk_length)
        patch.setattr("glovekit.analysis.bootstrap._MAX_CHUNK_TOKENS", chunk_length)
        sample = create_bootstrap(documents, block_length).draw_sample(np.random.default_rng(seed))
    lines = decode_lines(sample)
    assert len(lines) == len(units)
    assert set(lines) <= units
    unchunked_sample = create_bootstrap(documents, block_length).draw_sample(np.random.default_rng(seed))
    assert sorted(decode_lines(unchunked_sample)) == sorted(lines)
    counts = Counter(word for line in lines for word in line)
    assert sample.vocabulary.counts.tolist() == [counts[word] for word in sample.vocabulary.words]


def test_sample_memory_does_not_grow_with_line_count(monkeypatch):
    monkeypatch.setattr("glovekit.analysis.bootstrap._MAX_CHUNK_TOKENS", 1 << 12)
    monkeypatch.setattr("glovekit.analysis.bootstrap._UNITS_PER_BATCH", 1 << 10)
    monkeypatch.setattr(spill, "CHUNK_LENGTH", 1 << 12)
    settings, workspace = TextSettings(min_count=1), Workspace(ResourceSettings(memory="100KB"))
    corpus = encode_corpus(CorpusSource(["1 2\n3 4\n" * 200_000], settings), settings, workspace)

    def draw_sample():
        bootstrap = Bootstrap(corpus, workspace, 2, can_split_documents=True)
        assert bootstrap.draw_sample(np.random.default_rng(0)).vocabulary.counts.sum() == 800_000

    draw_sample()
    tracemalloc.start()
    try:
        draw_sample()
        # One int64 per line would take 3.2 MB.
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("units_per_batch", [3, 700, 1 << 16])
def test_documents_are_drawn_with_replacement(monkeypatch, units_per_batch):
    monkeypatch.setattr("glovekit.analysis.bootstrap._UNITS_PER_BATCH", units_per_batch)
    bootstrap = create_bootstrap([[2 * index, 2 * index + 1] for index in range(5000)])
    histogram = Counter(Counter(decode_lines(bootstrap.draw_sample(np.random.default_rng(0)))).values())
    assert sum(multiplicity * count for multiplicity, count in histogram.items()) == 5000
    fractions = [histogram[multiplicity] / 5000 for multiplicity in (1, 2, 3)]
    assert fractions == pytest.approx(stats.poisson.pmf([1, 2, 3], 1), abs=0.02)


@pytest.mark.parametrize(
    ("lengths", "expected"), [([60] * 200, None), ([10] * 30, None), ([20_000], 200), ([20_000] + [2] * 500, 210)]
)
def test_long_documents_are_split_into_blocks_if_effective_count_is_low(lengths, expected):
    assert create_bootstrap([[1, 2] * (length // 2) for length in lengths]).block_length == expected
