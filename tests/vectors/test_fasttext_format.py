"""fastText's binary models, against gensim and the models in its test data, which fastText itself wrote."""

import gzip
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import FileFormatError, SettingsError, UnknownWordError
from support.peers import get_fasttext_module, get_gensim_sample
from support.subwords import make_inflected_vectors

UNKNOWN_WORDS = ["froglet", "größer", "北京大学", "лягушонок", "qz", "x" * 200]
VERSION_OFFSET, DIM_OFFSET, MODEL_OFFSET, PRUNED_COUNT_OFFSET = 4, 8, 36, 84


@pytest.fixture(scope="module")
def vectors():
    return gk.add_subwords(make_inflected_vectors(word_counts=np.arange(48, 0, -1)))


@pytest.fixture
def model_path(vectors, tmp_path):
    return vectors.export(tmp_path / "model.bin", "fasttext")[0]


def assert_equal_to_gensim(vectors, path):
    expected = get_fasttext_module().load_facebook_vectors(str(path))
    assert vectors.words == expected.index_to_key
    assert np.array_equal(vectors.matrix, expected.vectors)
    assert vectors.word_counts.tolist() == [expected.get_vecattr(word, "count") for word in vectors]
    assert np.array_equal(vectors.subwords.build_vectors(UNKNOWN_WORDS), expected[UNKNOWN_WORDS])


def replace_value(path, offset, code, value):
    content = bytearray(path.read_bytes())
    struct.pack_into(code, content, offset, value)
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["lee_fasttext_new.bin", "crime-and-punishment.bin", "toy-model.bin"])
def test_known_and_unknown_words_equal_gensim_exactly(name):
    assert_equal_to_gensim(gk.load(get_gensim_sample(name)), get_gensim_sample(name))


def test_supervised_model_loads_without_its_labels():
    path = Path(get_gensim_sample("pang_lee_polarity_fasttext.bin"))
    vectors = gk.load(path)
    assert b"__label__" in path.read_bytes()
    assert not any(word.startswith("__label__") for word in vectors)
    assert vectors.subwords is None
    assert vectors.matrix.tobytes() in path.read_bytes()


def test_supervised_version_11_model_has_no_ngrams(model_path):
    replace_value(model_path, MODEL_OFFSET, "<i", 3)
    assert gk.load(model_path).subwords is not None
    replace_value(model_path, VERSION_OFFSET, "<i", 11)
    assert gk.load(model_path).subwords is None


@pytest.mark.parametrize("name", ["renamed.txt", "model.bin.gz", "model.zip"])
@pytest.mark.parametrize("options", [{}, {"limit": 5}, {"words": ["the", "police", "absent"]}])
def test_mapped_and_streamed_files_give_the_selected_rows(tmp_path, monkeypatch, name, options):
    for module in ("source", "fasttext"):
        monkeypatch.setattr(f"glovekit.vectors.formats.{module}.READ_BYTES", 1000)
    sample, path = Path(get_gensim_sample("lee_fasttext_new.bin")), tmp_path / name
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(sample, "model.bin")
    else:
        path.write_bytes(gzip.compress(sample.read_bytes()) if name.endswith(".gz") else sample.read_bytes())
    actual, expected = gk.load(path, **options), gk.load(gk.load(sample), **options)
    assert (actual.words, actual.matrix.tobytes()) == (expected.words, expected.matrix.tobytes())
    assert np.array_equal(actual["Policemen"], expected["Policemen"])
    assert np.array_equal(actual.compute_frequencies(), expected.compute_frequencies())


def test_imported_model_can_be_saved_pickled_and_exported(tmp_path):
    sample = get_gensim_sample("crime-and-punishment.bin")
    vectors = gk.load(sample)
    gk.export(sample, tmp_path / "model")
    assert_equal_to_gensim(gk.load(tmp_path / "model"), sample)
    assert_equal_to_gensim(pickle.loads(pickle.dumps(vectors)), sample)
    exported = gk.load(vectors.export(tmp_path / "model.bin", "fasttext")[0])
    assert exported.matrix == pytest.approx(vectors.matrix, abs=1e-6)
    assert np.array_equal(exported["лягушонок"], vectors["лягушонок"])


def test_export_preserves_known_words_and_approximates_unknown_words(vectors, model_path):
    exported = gk.load(model_path)
    assert_equal_to_gensim(exported, model_path)
    assert exported.matrix == pytest.approx(vectors.matrix, abs=1e-5)
    assert np.array_equal(exported.word_counts, vectors.word_counts)
    for word in ("froglet", "ironing", "größer"):
        assert vectors.similarity(word, exported[word]) > 0.9
        assert 0.2 < np.linalg.norm(exported[word]) / vectors.subwords.norm < 2


def test_export_without_subwords_has_no_buckets(tmp_path):
    vectors = gk.WordVectors(["new york", "</s>"], [[1, 2], [3, 4]])
    with pytest.raises(SettingsError, match="replace_spaces"):
        vectors.export(tmp_path / "model.bin", "fasttext")
    [path] = vectors.export(tmp_path / "model.bin", "fasttext", replace_spaces="_")
    assert np.array_equal(get_fasttext_module().load_facebook_vectors(str(path))[["new_york", "</s>"]], vectors.matrix)
    assert np.array_equal(gk.load(path).matrix, vectors.matrix)
    with pytest.raises(UnknownWordError):
        gk.load(path)["york"]


def test_bin_extension_means_word2vec_and_logs_that_ngrams_are_omitted(vectors, tmp_path, caplog):
    with caplog.at_level("INFO", "glovekit"):
        vectors.export(tmp_path / "model.bin", "fasttext")
        assert not caplog.text
        [path] = vectors.export(tmp_path / "vectors.bin")
    assert path.read_bytes().startswith(b"48 12\n")
    assert "n-grams were omitted" in caplog.text


@pytest.mark.parametrize("is_compressed", [False, True])
def test_truncated_file_raises_file_format_error(model_path, is_compressed):
    content = model_path.read_bytes()
    for size in (4, 91, 92, 300, 1500, len(content) // 2, len(content) - 48 * 48 - 5, len(content) - 1):
        path = model_path.with_name(f"{size}.bin")
        path.write_bytes(gzip.compress(content[:size]) if is_compressed else content[:size])
        with pytest.raises(FileFormatError, match="truncated or damaged fastText model"):
            gk.load(path, limit=1)


def test_invalid_fields_raise_file_format_error(model_path):
    content = model_path.read_bytes()
    flag_offset = content.index(b"wheatward\0") + len(b"wheatward") + 10
    for offset, code, value, message in [
        (VERSION_OFFSET, "<i", 13, "version 13"),
        (DIM_OFFSET, "<i", -1, "invalid sizes"),
        (DIM_OFFSET, "<i", 2**30, "shape of its input matrix"),
        (PRUNED_COUNT_OFFSET, "<q", 5, "quantized"),
        (flag_offset, "<?", True, "quantized"),
        (flag_offset + 17, "<f", np.nan, "not a finite number"),
        (content.index(b"iron\0"), "4s", b"frog", "duplicate"),
    ]:
        model_path.write_bytes(content)
        replace_value(model_path, offset, code, value)
        with pytest.raises(FileFormatError, match=message):
            gk.load(model_path)


def test_invalid_utf8_is_escaped_as_in_gensim_with_a_warning(model_path):
    model_path.write_bytes(model_path.read_bytes().replace(b"irons\0", b"iron\xc3\0"))
    with pytest.warns(gk.GlovekitWarning, match="1 word in an encoding other than UTF-8"):
        assert_equal_to_gensim(gk.load(model_path), model_path)


def test_model_without_a_format_version_raises_file_format_error():
    with pytest.raises(FileFormatError, match="fastText before format version 11"):
        gk.load(get_gensim_sample("lee_fasttext.bin"))
