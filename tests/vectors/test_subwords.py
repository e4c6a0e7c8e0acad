"""The table of n-gram vectors: building vectors from it, storing it, and keeping it in derived models."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError, UnknownWordError
from glovekit.vectors.ngrams import NgramLengths
from glovekit.vectors.search import normalize_rows
from glovekit.vectors.subwords import SubwordTable
from support.subwords import build_design_matrix, compute_fnv_hash, list_ngrams, make_inflected_vectors

UNKNOWN_WORDS = ["froglet", "größer", "ironiron", "wheatiest", "cellos" * 50]


@pytest.fixture(scope="module")
def vectors():
    return gk.add_subwords(make_inflected_vectors(word_counts=np.arange(48, 0, -1)))


def test_vector_is_the_sum_of_the_known_ngrams_scaled_to_the_norm(vectors):
    table = vectors.subwords
    sums = build_design_matrix(UNKNOWN_WORDS, table.lengths, table.hashes) @ table.matrix
    assert table.build_vectors(UNKNOWN_WORDS) == pytest.approx(table.norm * normalize_rows(sums), abs=1e-5)


def test_vector_does_not_depend_on_the_batch(vectors):
    words = [f"frog{number}" for number in range(9000)] + UNKNOWN_WORDS
    batch = vectors.subwords.build_vectors(words)
    for index in [*range(0, 9000, 499), *range(8999, len(words))]:
        assert np.array_equal(batch[index], vectors[words[index]])


@pytest.mark.parametrize("lengths", [(1, 1), (1, 3), (3, 6), (7, 9)])
@pytest.mark.parametrize("repeat_count", [1, 100])
def test_buckets_give_the_mean_of_all_ngrams_in_small_and_large_batches(lengths, repeat_count):
    table = SubwordTable(NgramLengths(*lengths), np.random.default_rng(0).random((101, 3), np.float32))
    for word in ["", "a", "aaaaaa", "größe", "北京🐸", "\ud800x"]:
        rows = [compute_fnv_hash(ngram) % 101 for ngram in list_ngrams(word, *lengths)]
        expected = table.matrix[rows].mean(axis=0) if rows else np.zeros(3)
        assert table.build_vectors([word] * repeat_count)[-1] == pytest.approx(expected)


def test_large_batch_finds_every_stored_ngram_and_no_other():
    characters = list(map(chr, range(0x100, 0x2100)))
    hashes = np.array(list(map(compute_fnv_hash, characters)), np.uint32)
    stored = np.sort(hashes)[100:-100:2]
    table = SubwordTable(NgramLengths(1, 1), np.arange(1, len(stored) + 1, dtype=np.float32)[:, None], stored)
    expected = np.where(np.isin(hashes, stored), np.searchsorted(stored, hashes) + 1, 0)
    assert np.array_equal(table.build_vectors(characters)[:, 0], expected)


def test_unrelated_ngrams_do_not_match_by_collision(vectors):
    assert not vectors.subwords.build_vectors([str(number) for number in range(20_000)]).any()


def test_empty_table_is_saved_and_builds_no_vector(vectors, tmp_path):
    table = SubwordTable(NgramLengths(3, 6), np.zeros((0, vectors.dim), np.float32), np.zeros(0, np.uint32), 1.0)
    vectors.derive(vectors.words, vectors.matrix, subwords=table).save(tmp_path / "model")
    with pytest.raises(UnknownWordError, match="none of its character n-grams"):
        gk.load(tmp_path / "model")["froglet"]


def test_saved_table_is_memory_mapped_and_is_kept_by_derived_models(vectors, tmp_path):
    vectors.save(tmp_path / "model")
    loaded = gk.load(tmp_path / "model")
    assert not loaded.subwords.matrix.flags.writeable
    assert not loaded.subwords.matrix.flags.owndata
    for model in (
        loaded,
        pickle.loads(pickle.dumps(loaded)),
        gk.load(tmp_path / "model", limit=2),
        gk.load(tmp_path / "model", words=["iron"]),
        gk.load(tmp_path / "model", tokenizer=str.split),
        gk.infer(loaded, "toad", ["frog toad frogs"]).extended(),
    ):
        assert np.array_equal(model["froglet"], vectors["froglet"])


@pytest.mark.parametrize("name", ["ngram_vectors", "ngram_hashes"])
def test_damaged_table_fails_its_checksum(vectors, tmp_path, name):
    vectors.save(tmp_path / "model")
    np.load(tmp_path / f"model/{name}.npy", mmap_mode="r+")[1] += 1
    with pytest.raises(FileFormatError, match=rf"{name}\.npy is damaged"):
        gk.info(tmp_path / "model")


def test_alignment_rotates_the_table(vectors):
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(vectors.dim, vectors.dim)))[0]
    aligned = gk.compare(gk.WordVectors(vectors.words, vectors.matrix @ rotation), vectors).aligned
    assert aligned["froglet"] == pytest.approx(vectors["froglet"] @ rotation, abs=1e-3)


def test_stored_version_2_model_with_subwords_loads():
    model = gk.load(Path(__file__).parents[1] / "stored" / "2" / "subword-model")
    assert gk.info(model)["ngrams"] == {"rows": 12, "min_length": 3, "max_length": 6}
    assert model["froglet"] == pytest.approx([9.043758, 0.458737], abs=1e-5)
