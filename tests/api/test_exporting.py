"""Writing vectors for other tools."""

import errno
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.errors import FileFormatError, OutputError, OutputExistsError, SettingsError
from glovekit.vectors.formats import text as text_format
from support.peers import get_keyed_vectors_class

WORDS = ["2", "the", "年", "\xa0", "a\u2028b", "<unk>", "=1+1", "3.14"]
UNQUOTED_FORMATS = ["glove", "word2vec", "word2vec-binary"]


def make_labeled_vectors(words, dim=3):
    return gk.WordVectors(words, np.random.default_rng(0).normal(size=(len(words), dim)))


def assert_same_vectors(actual, expected):
    assert actual.words == expected.words
    assert actual.matrix.tobytes() == expected.matrix.tobytes()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.txt", {"no_header": True}),
        ("v.vec", {}),
        ("v.bin", {"binary": True}),
        ("v.txt.gz", {"no_header": True}),
        ("v.bin.bz2", {"binary": True}),
        ("v.vec.xz", {}),
    ],
)
def test_gensim_loads_exported_files(tmp_path, name, options):
    vectors = make_labeled_vectors(WORDS + [f"w{n}" for n in range(5000 if "." not in name[2:] else 0)], 30)
    assert gk.export(vectors, tmp_path / name) == [tmp_path / name]
    gensim_vectors = get_keyed_vectors_class().load_word2vec_format(str(tmp_path / name), **options)
    assert gensim_vectors.index_to_key == vectors.words
    assert np.array_equal(gensim_vectors.vectors, vectors.matrix)
    assert_same_vectors(gk.load(tmp_path / name), vectors)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("words", [[*WORDS, "new york", "a\nb", ""], [7, -1, 3]])
def test_npz_opens_in_numpy_without_pickle(tmp_path, words):
    vectors = make_labeled_vectors(words)
    gk.export(vectors, tmp_path / "v.npz")
    with np.load(tmp_path / "v.npz", allow_pickle=False) as arrays:
        assert arrays["words"].tolist() == words
        assert arrays["vectors"].tobytes() == vectors.matrix.tobytes()
    assert_same_vectors(gk.load(tmp_path / "v.npz"), vectors)
    assert gk.load(tmp_path / "v.npz", limit=2).words == words[:2]


def test_projector_export_has_one_line_per_word(tmp_path):
    vectors = make_labeled_vectors(["the", "new york", "\xa0", "年"])
    vectors_path, metadata_path = gk.export(vectors, tmp_path / "v.tsv")
    assert np.array_equal(np.loadtxt(vectors_path, np.float32, delimiter="\t"), vectors.matrix)
    assert metadata_path.name == "v.metadata.tsv"
    assert metadata_path.read_bytes().decode() == "the\nnew york\n'\\xa0'\n年\n"
    with pytest.raises(FileFormatError, match="only numbers"):
        gk.load(vectors_path)


def format_values(values):
    file = io.BytesIO()
    text_format.write_rows(file, None, np.array(values, np.float32).reshape(-1, 1))
    return file.getvalue().decode().split()


def test_values_use_decimal_or_scientific_notation_by_magnitude():
    expected = [
        "0.0",
        "-0.0",
        "1.0",
        "-0.418",
        "100.0",
        "0.0001",
        "1e-05",
        "-1.5e-07",
        "1e+09",
        "3.4028235e+38",
        "1e-45",
    ]
    assert format_values(list(map(float, expected))) == expected


def test_float32_values_round_trip_in_the_fewest_digits():
    boundary_bits = (np.arange(255)[:, None] << 23) + [0, 1, 2**23 - 1]
    bits = np.concatenate([boundary_bits.ravel(), np.random.default_rng(0).integers(0, 2**32, 100_000)])
    values = bits.astype(np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    texts = format_values(values)
    assert np.array(list(map(float, texts)), np.float32).tobytes() == values.tobytes()
    typical_values = np.random.default_rng(0).normal(size=20_000).astype(np.float32)
    assert list(map(len, format_values(typical_values))) == [len(str(value)) for value in typical_values]


@given(
    st.lists(st.text("ab12.- \t\n\r\f\x85\xa0\ufeff年<", max_size=3), min_size=1, max_size=4, unique=True),
    st.integers(1, 3),
    st.sampled_from(UNQUOTED_FORMATS),
)
def test_export_round_trips_or_raises_settings_error(tmp_path_factory, words, dim, format):
    vectors, path = make_labeled_vectors(words, dim), tmp_path_factory.mktemp("export") / "v"
    try:
        gk.export(vectors, path, format)
    except SettingsError:
        assert not path.exists()
        assert not all(words) or set("".join(words)) & set(" \t\n\r\ufeff")
    else:
        assert_same_vectors(gk.load(path), vectors)


@pytest.mark.parametrize("format", UNQUOTED_FORMATS)
def test_whitespace_in_words_requires_replace_spaces(tmp_path, format):
    vectors = make_labeled_vectors(["new york", "a\nb"])
    with pytest.raises(SettingsError, match=r"'new york'.*`replace_spaces='_'`"):
        gk.export(vectors, tmp_path / "v", format)
    assert not any(tmp_path.iterdir())
    gk.export(vectors, tmp_path / "v", format, replace_spaces="_")
    assert gk.load(tmp_path / "v").words == ["new_york", "a_b"]


def test_native_format_preserves_every_word(tmp_path):
    vectors = make_labeled_vectors(["new york", "a\nb", 1, "1", ""])
    gk.export(vectors, tmp_path / "model")
    assert_same_vectors(gk.load(tmp_path / "model"), vectors)


@pytest.mark.parametrize(
    ("words", "name", "options", "message"),
    [
        (["a b", "a_b"], "v.txt", {"replace_spaces": "_"}, "both be written as 'a_b'"),
        (["a b"], "v.txt", {"replace_spaces": " "}, "replace_spaces"),
        ([1, "1"], "v.bin", {}, "both be written"),
        (["a\udc80"], "v.txt", {}, "not valid Unicode"),
        (["a\tb"], "v.tsv", {}, "whitespace"),
        ([1, "a"], "v.npz", {}, "mix strings and integers"),
        (["a\0"], "v.npz", {}, "NUL"),
        (["a" * 10**6, *map(str, range(1000))], "v.npz", {}, "4.0 GB"),
        (["a"], "v.npz.gz", {}, "compressed"),
        (["a"], "v.csv", {}, "implies no format"),
        (["a"], "v.gz", {}, "implies no format"),
        (["a"], "v.txt", {"format": "word2vec-bin"}, "Did you mean 'word2vec-binary'"),
        (["a"], "v.txt", {"format": "stanford"}, "`format` for vectors"),
        (["a"], "v.txt", {"format": ["glove"]}, "must be one of"),
    ],
)
def test_invalid_export_raises_settings_error_and_writes_nothing(tmp_path, words, name, options, message):
    with pytest.raises(SettingsError, match=message):
        make_labeled_vectors(words).export(tmp_path / name, **options)
    assert not any(tmp_path.iterdir())


def test_export_to_zip_raises_output_error_and_writes_nothing(tmp_path):
    with pytest.raises(OutputError, match="zip"):
        make_labeled_vectors(["a"]).export(tmp_path / "v.zip", format="glove")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("existing_name", "content"), [("v.tsv", "unrelated"), ("v.metadata.tsv", "a\n")])
def test_existing_files_require_overwrite(tmp_path, existing_name, content):
    (tmp_path / existing_name).write_text(content, newline="")
    with pytest.raises(OutputExistsError, match="overwrite"):
        gk.export(make_labeled_vectors(["a"]), tmp_path / "v.tsv")
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
    gk.export(make_labeled_vectors(["a"]), tmp_path / "v.tsv", overwrite=True)
    assert (tmp_path / "v.metadata.tsv").read_text() == "a\n"


def test_file_export_never_replaces_a_directory(tmp_path):
    with pytest.raises(OutputExistsError, match="not a regular file"):
        gk.export(make_labeled_vectors(["a"]), tmp_path, "glove", overwrite=True)


@pytest.mark.parametrize(
    ("error", "error_type"),
    [(OSError(errno.ENOSPC, "No space left"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_failed_export_preserves_the_existing_file(tmp_path, monkeypatch, error, error_type):
    def fail_after_partial_write(file, *_):
        file.write(b"half")
        raise error

    (tmp_path / "v.txt").write_text("earlier")
    monkeypatch.setattr(text_format, "write_rows", fail_after_partial_write)
    with pytest.raises(error_type):
        gk.export(make_labeled_vectors(["a"]), tmp_path / "v.txt", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_output_is_validated_before_the_source_is_read(tmp_path):
    (tmp_path / "bad.txt").write_text("not vectors")
    with pytest.raises(OutputExistsError):
        gk.export(tmp_path / "bad.txt", tmp_path / "bad.txt")


def test_limit_and_words_apply_to_vectors_in_memory(tmp_path):
    gk.export(make_labeled_vectors(WORDS), tmp_path / "new" / "v.txt", words=["年", "the", "3.14"], limit=5)
    assert gk.load(tmp_path / "new" / "v.txt").words == ["the", "年"]


def test_export_command_converts_between_formats(cli, topic_vectors, tmp_path):
    topic_vectors.save("model")
    assert cli("export", "model", "v.bin").out == "Wrote v.bin\n"
    assert json.loads(cli("export", "v.bin", "v.any", "--format", "word2vec", "--json").out) == {"paths": ["v.any"]}
    assert cli("export", "v.any", "again", "--limit", 5, "--quiet") == (0, "", "")
    assert_same_vectors(gk.load("again"), gk.load("model", limit=5))
    (tmp_path / "list").write_text("frog\n")
    assert "standard output" in cli("export", "model", "-", "--format", "glove").err
    assert cli("export", "model", "v.bin", "--words", "list").status == 1
    assert cli("export", "model", "v.bin", "--words", "list", "--overwrite").status == 0
    assert gk.load("v.bin").words == ["frog"]


def test_uppercase_compression_suffix_compresses(tmp_path):
    gk.WordVectors(["a"], np.ones((1, 2))).export(tmp_path / "V.TXT.GZ")
    assert (tmp_path / "V.TXT.GZ").read_bytes().startswith(b"\x1f\x8b")
    assert gk.load(tmp_path / "V.TXT.GZ").words == ["a"]
