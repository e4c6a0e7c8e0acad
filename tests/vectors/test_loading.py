"""Loading the vector files of other tools."""

import bz2
import gzip
import json
import lzma
import os
import pickle
import struct
import sys
import tarfile
import threading
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import glovekit as gk
from glovekit.errors import FileFormatError, MissingFileError, SettingsError
from glovekit.vectors.formats import registry
from glovekit.vectors.formats import text as text_format
from glovekit.vectors.formats.source import VectorBlock
from support.peers import get_gensim_sample, get_keyed_vectors_class
from support.processes import run_process

TEXT = "the 0.5 -1.25\nfrog 3 4e-2\n年 -7.5 8\n"
ROWS = {"the": [0.5, -1.25], "frog": [3, float(np.float32(0.04))], "年": [-7.5, 8]}


def encode_binary(rows, terminator=b"\n", declared_rows=None, encoding="utf-8"):
    records = [word.encode(encoding) + b" " + struct.pack(f"<{len(row)}f", *row) for word, row in rows.items()]
    dim = len(next(iter(rows.values())))
    return b"%d %d\n" % (declared_rows or len(rows), dim) + terminator.join(records) + terminator


def to_dict(vectors):
    assert vectors.matrix.dtype == np.float32
    return dict(zip(vectors.words, vectors.matrix.tolist(), strict=True))


@pytest.fixture(params=["python", "kernel"])
def load(request, tmp_path, monkeypatch):
    """A function that writes and loads content, with the Python parser or with the kernel for large files."""
    if request.param == "kernel":
        monkeypatch.setattr(text_format, "MIN_KERNEL_BYTES", 0)

    def load_content(content, name="vectors.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return to_dict(gk.load(tmp_path / name, **options))

    return load_content


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    """A file of several megabytes, with its matrix."""
    matrix = np.random.default_rng(0).normal(size=(20_000, 50)).astype(np.float32)
    path = tmp_path_factory.mktemp("large") / "large.txt"
    line = "w%d" + " %.9g" * 50 + "\n"
    path.write_text("".join(line % (index, *row) for index, row in enumerate(matrix.tolist())))
    return path, matrix


def test_unicode_whitespace_in_keys_is_preserved(load):
    keys = [".\xa0.\xa0.", "\xa0", "\x85", "\u2028", "年", "年\u3000", "at name@example.com"]
    for rotation in range(len(keys)):
        rotated_keys = keys[rotation:] + keys[:rotation]
        rows = load("".join(f"{key} {index} 0.5\n" for index, key in enumerate(rotated_keys)))
        assert list(rows.items()) == [(key, [index, 0.5]) for index, key in enumerate(rotated_keys)]


def test_blank_keys_and_control_characters_are_preserved(load):
    rows = load("a 1 2\n 3 4\n  5 6\n\f 7 8\n. . . 9 1\nx\0y 2 3\n")
    assert rows == {"a": [1, 2], "": [3, 4], " ": [5, 6], "\f": [7, 8], ". . .": [9, 1], "x\0y": [2, 3]}


def test_tab_terminates_a_key_that_ends_in_a_number(load):
    assert load("a\t1 2\nwindows 7\t3 4\nb\t5 6\n") == {"a": [1, 2], "windows 7": [3, 4], "b": [5, 6]}


def test_duplicate_words_keep_the_first_row_with_one_warning(load):
    with pytest.warns(gk.GlovekitWarning, match="'a'") as caught:
        assert load("a 1 2\na 3 4\nb 5 6\na 7 8\n") == {"a": [1, 2], "b": [5, 6]}
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("2 3\n4 5\n6 7\n", {"2": [3], "4": [5], "6": [7]}),
        ("2 3\na 1 2 3\nb 4 5 6\n", {"a": [1, 2, 3], "b": [4, 5, 6]}),
        ("2 1\na 5\nb 6\n", {"a": [5], "b": [6]}),
        ("2 1\na 5\nb 6\n<unk> 7\n", {"a": [5], "b": [6], "<unk>": [7]}),
        ("2 1\na 5\nb 6\nc 7\n", {"2": [1], "a": [5], "b": [6], "c": [7]}),
        ("2 0\na 5\n", {"2": [0], "a": [5]}),
        ("1 2 3\n3.14 5 6\n-1 7 8\nnan 9 0\n", {"1": [2, 3], "3.14": [5, 6], "-1": [7, 8], "nan": [9, 0]}),
        ("<s> 1 2\n", {"<s>": [1, 2]}),
    ],
)
def test_first_line_is_a_header_only_if_the_rows_match_it(load, content, expected):
    assert load(content) == expected


def test_single_line_of_two_integers_is_a_row_with_a_warning(load):
    with pytest.warns(gk.GlovekitWarning, match="may be a header"):
        assert load("2 3\n") == {"2": [3]}


@pytest.mark.parametrize("header", ["", "3 2\n"])
@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "   "),
        lambda text: "\n" + text.replace("\n", "\n\n") + " \n\n",
        lambda text: "".join(f"  {line}\n" for line in text.splitlines()),
        lambda text: text.rstrip(),
        lambda text: text.replace("4e-2", "+.4E-001").replace(" 8", " 8."),
    ],
)
def test_whitespace_and_number_variants_load_identically(load, header, reformat):
    assert load(reformat(header + TEXT)) == ROWS


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress, "zip"])
@pytest.mark.parametrize(
    "content", [TEXT.encode(), f"3 2\n{TEXT}".encode(), encode_binary(ROWS), encode_binary(ROWS, b"")]
)
def test_format_is_detected_without_an_extension(tmp_path, compress, content):
    path = tmp_path / "vectors"
    if compress == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in ("README.txt", "__MACOSX/._other", "directory/other"):
                archive.writestr(name, content if name == "directory/other" else "Not vectors")
    else:
        path.write_bytes(compress(content))
    assert to_dict(gk.load(path)) == ROWS


def test_zip_with_several_members_requires_a_member_name(tmp_path):
    path = tmp_path / "all.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("2d.txt", TEXT)
        archive.writestr("1d.txt.gz", gzip.compress(b"a 1\n"))
    with pytest.raises(FileFormatError, match=r"2d\.txt, 1d\.txt\.gz.*all\.zip/2d\.txt"):
        gk.load(path)
    assert to_dict(gk.load(path / "2d.txt")) == ROWS
    assert to_dict(gk.load(path / "1d.txt.gz")) == {"a": [1]}
    with pytest.raises(MissingFileError, match=r"no 3d\.txt.*2d\.txt"):
        gk.load(path / "3d.txt")


def test_header_may_omit_stanfords_unknown_word_row(load):
    assert load(f"3 2\n{TEXT}<unk> 1 2\n") == {**ROWS, "<unk>": [1, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2\na 1 2\nb 3 4\n", "line 3: .* 2 rows.* declares 3"),
        ("1 2\na 1 2\nb 3 4\n", "line 3: .* 2 rows.* declares 1"),
        ("2 5\na 1 2\nb 3 4\n", "line 1: the header declares 5"),
        ("a 1 2\nb 3 4\nc 5", "line 3: 'c' is followed by 1 value instead of 2"),
        ("a 1 2\nb 3", "line 2"),
        ("a 1 2\nb 3 4\nc 5 -", "line 3: '-' is not"),
        ("a 1 2\n\nb 3 4 5\nc 6 7\n", "line 3: 'b' is followed by 3 values"),
        ("a 1 2\nb 3 4c 5 6\nd 7 8\n", "line 2"),
        ("a 1 2\nb 3 nan\n", "line 2: 'nan' is not a finite number"),
        ("a\t1\t2\nb\tabout 3\t4\n", "line 2: 'about' is not"),
        ("a \u22121 \u22122\n", "line 1: .*'\u22121' is not a number"),
        ("a 1 2\nb 3 1_0\n", "line 2: '1_0'"),
        ("a 1 2\nb 3 1e39\n", "line 2: .*too large"),
        ("My vectors\na 1 2\nb 3 4\n", "line 1"),
        ("<!DOCTYPE html>\n<title>Error 404</title>\n", "line 1: .*web page"),
        ("<html>\nError 404\n", "line 1"),
        ("In 1905, he wrote 1,000 pages.\n", "line 1: .*`glovekit train`"),
        ("2 2\na 0,5 1,5\nb 0,5 2,5\n", "line 1: .*decimal points"),
        ("0.5\t1.5\t2\n-0.5\t2.5\t3\n", "line 1: .*only numbers"),
        ("call me ishmael\n", "line 1: this is not a vector file"),
        ("", "empty"),
        (encode_binary(ROWS)[:-3], "record 3: .*truncated"),
        (encode_binary(ROWS, declared_rows=10**15), "record 4: .*truncated"),
        (encode_binary(ROWS, declared_rows=2), "record 3: .*declares only 2"),
        (encode_binary({"a": [1, 2], "b": [3, np.inf]}), "record 2: .*not a finite"),
        (gzip.compress(TEXT.encode())[:-12], "truncated"),
        (b"PK\x03\x04" + bytes(40), "truncated"),
        (pickle.dumps(ROWS), "pickle"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS"),
    ],
)
def test_invalid_file_raises_error_with_name_and_location(load, content, message):
    with pytest.raises(FileFormatError, match=rf"vectors\.txt.*{message}"):
        load(content)


def test_unsupported_format_raises_error_that_names_it(tmp_path):
    np.save(tmp_path / "matrix.npy", np.eye(3))
    np.savez(tmp_path / "arrays.npz", np.eye(3))
    np.savez(tmp_path / "objects.npz", words=np.array(["a"], object), vectors=np.ones((1, 2)))
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "matrix.npy", "m")
    np.eye(3).tofile(tmp_path / "stanford.bin")
    (tmp_path / "line.txt").write_text("word " * 1_200_000)
    for path, message in [
        (tmp_path / "matrix.npy", "without words"),
        (tmp_path / "arrays.npz", "'words'"),
        (tmp_path / "objects.npz", "'words'"),
        (tmp_path / "all.tar.gz", "tar archive"),
        (tmp_path / "stanford.bin", "contains no words"),
        (tmp_path / "line.txt", "a line of over"),
    ]:
        with pytest.raises(FileFormatError, match=message):
            gk.load(path)


@pytest.mark.parametrize(
    ("content", "encoding", "location"),
    [
        (TEXT.encode("gb18030"), "gb18030", "line 3"),
        (f"3 2\n{TEXT}".encode("gb18030"), "gb18030", "line 4"),
        (TEXT.encode("utf-16"), "utf-16", "line 1"),
        (TEXT.encode("utf-16-le"), "utf-16-le", "line \\d"),
        (encode_binary(ROWS, encoding="gb18030"), "gb18030", "record 3"),
    ],
)
def test_non_utf8_keys_require_the_encoding_option(load, content, encoding, location):
    with pytest.raises(FileFormatError, match=f"{location}: .*encoding"):
        load(content)
    assert load(content, encoding=encoding) == ROWS


@pytest.mark.parametrize("content", [TEXT, f"3 2\n{TEXT}", encode_binary(ROWS)])
def test_limit_and_words_select_rows(load, content, tmp_path):
    assert list(load(content, limit=2)) == ["the", "frog"]
    assert load(content, limit=9) == ROWS
    assert list(load(content, words=["年", "missing", "the", "the"]).items()) == [(w, ROWS[w]) for w in ("the", "年")]
    assert list(load(content, words=iter(["年", "frog"]), limit=2)) == ["frog"]
    (tmp_path / "list.txt").write_bytes("\ufefffrog \r\n\r\n年".encode())
    assert list(load(content, words=tmp_path / "list.txt")) == ["frog", "年"]


@pytest.mark.parametrize(
    "options", [{"limit": 0}, {"limit": 1.5}, {"words": []}, {"words": ["x"]}, {"words": 3}, {"encoding": "rot"}]
)
def test_invalid_options_raise_settings_error(load, options):
    with pytest.raises(SettingsError):
        load(TEXT, **options)


@pytest.mark.parametrize("content", [TEXT + "cut 1", f"400 2\n{TEXT}", encode_binary(ROWS, declared_rows=400)])
def test_damage_beyond_limit_is_ignored(load, content):
    assert load(content, limit=3) == ROWS


def test_limit_and_words_select_rows_of_a_saved_model(topic_vectors, tmp_path):
    topic_vectors.save(tmp_path / "model")
    subset = gk.load(tmp_path / "model", words=["FROG", "tin", "missing"])
    rows = sorted(map(topic_vectors.index, ["frog", "tin"]))
    assert subset.words == [topic_vectors.words[row] for row in rows]
    for name in ("matrix", "context_vectors", "word_biases", "word_counts"):
        assert np.array_equal(getattr(subset, name), getattr(topic_vectors, name)[rows])
    assert gk.load(tmp_path / "model", limit=4).words == topic_vectors.words[:4]


def test_large_file_loads_exactly_and_reports_line_numbers(large_file, tmp_path):
    path, matrix = large_file
    vectors = gk.load(path)
    assert vectors.words == [f"w{index}" for index in range(len(matrix))]
    assert np.array_equal(vectors.matrix, matrix)
    for suffix, message in [(b"\nlast 1 2\n", "line 20002: 'last'"), (b"\xff 1\n", "line 20001: .*encoding")]:
        (tmp_path / "bad.txt").write_bytes(path.read_bytes() + suffix)
        with pytest.raises(FileFormatError, match=message):
            gk.load(tmp_path / "bad.txt")
        assert len(gk.load(tmp_path / "bad.txt", limit=18_000)) == 18_000


def test_peak_memory_depends_on_the_selected_rows(tmp_path):
    row = np.ones(1000, "<f4").tobytes()
    with gzip.open(tmp_path / "wide.bin.gz", "wb", compresslevel=1) as file:
        file.write(b"20000 1000\n")
        file.writelines(b"w%d %b" % (index, row) for index in range(20_000))
    tracemalloc.start()
    try:
        assert gk.load(tmp_path / "wide.bin.gz", words=["w19999", "w5"]).words == ["w5", "w19999"]
        assert tracemalloc.get_traced_memory()[1] < 20_000 * len(row) / 4
    finally:
        tracemalloc.stop()


_DIGITS = st.text("0123456789", min_size=1, max_size=24)
_NUMBERS = st.one_of(
    st.floats(-1e38, 1e38).map(repr),
    st.floats(-1e38, 1e38).map("{:.18e}".format),
    st.builds("{}{}.{}e-{}".format, st.sampled_from(["", "-"]), _DIGITS, _DIGITS, st.integers(0, 99)),
    # Halfway between two float32 values, where the smallest error changes the result.
    st.builds(lambda n, e: repr((2 * n + 1) * 2.0**e), st.integers(2**23, 2**24 - 1), st.integers(-60, 20)),
)


@given(st.lists(_NUMBERS, min_size=1, max_size=30))
def test_kernel_rounds_like_numpy(numbers):
    parsed = text_format._parse_chunk("".join(f"w {n}\n" for n in numbers).encode(), 1, use_kernel=True)
    assert parsed.block.matrix.tobytes() == np.array([np.float32(n) for n in numbers]).tobytes()


@given(st.lists(st.sampled_from([*"a  \t\n-+.e01", "w 1 2\n", " 3.5", "年"]), max_size=20), st.integers(1, 2))
def test_kernel_matches_python_parser_on_any_text(parts, dim):
    kernel_result, python_result = (
        text_format._parse_chunk(("".join(parts) + "\n").encode(), dim, use_kernel) for use_kernel in (True, False)
    )
    assert (kernel_result.block.words, kernel_result.line_count, kernel_result.error) == (
        python_result.block.words,
        python_result.line_count,
        python_result.error,
    )
    assert np.array_equal(kernel_result.block.matrix, python_result.block.matrix)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("test_glove.txt", {"no_header": True}),
        ("word2vec_pre_kv_c", {}),
        ("high_precision.kv.txt", {}),
        ("high_precision.kv.bin", {"binary": True}),
        ("euclidean_vectors.bin", {"binary": True}),
        ("crime-and-punishment.vec", {}),
        ("EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", {}),
    ],
)
def test_files_from_other_tools_load_as_in_gensim(name, options):
    expected, actual = (
        get_keyed_vectors_class().load_word2vec_format(get_gensim_sample(name), **options),
        gk.load(get_gensim_sample(name)),
    )
    assert actual.words == expected.index_to_key
    assert np.array_equal(actual.matrix, expected.vectors)


def test_published_vectors_load_as_in_gensim(real_data):
    path = real_data / "vectors" / "glove.6B.50d.first-10k.txt.xz"
    expected, actual = get_keyed_vectors_class().load_word2vec_format(path, no_header=True), gk.load(path)
    assert actual.words == expected.index_to_key
    assert np.array_equal(actual.matrix, expected.vectors)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_compressed_text_loads_from_a_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(TEXT.encode())], daemon=True)
    writer.start()
    assert to_dict(gk.load(tmp_path / "pipe")) == ROWS
    writer.join()


def test_commands_accept_a_binary_vector_file(cli, tmp_path):
    (tmp_path / "v.bin").write_bytes(encode_binary({"a": [1, 0], "b": [2, 0], "zero": [0, 0], "c": [0, 1]}))
    neighbors = json.loads(cli("similar", "v.bin", "a", "--json").out)
    assert neighbors == [{"word": "b", "score": 1}, {"word": "c", "score": 0}]
    assert json.loads(cli("info", "v.bin", "--json").out)["words"] == 4
    status, _, err = cli("similar", "w.bin", "a")
    assert status == 1
    assert "does not exist. Did you mean 'v.bin'?" in err


def test_saved_models_and_small_files_load_without_numba(topic_vectors, tmp_path):
    topic_vectors.save(tmp_path / "model")
    (tmp_path / "small.txt").write_bytes(TEXT.encode())
    script = "import sys, glovekit as gk; [gk.load(p, limit=2) for p in sys.argv[1:]]; print('numba' in sys.modules)"
    assert (
        run_process(sys.executable, "-c", script, tmp_path / "model", tmp_path / "small.txt").stdout.strip() == b"False"
    )


def test_npz_in_fortran_order_loads(tmp_path):
    matrix = np.arange(6.0).reshape(3, 2).T
    np.savez(tmp_path / "v.npz", words=["a", "b"], vectors=matrix)
    assert gk.load(tmp_path / "v.npz").matrix.tolist() == matrix.tolist()
    assert gk.load(tmp_path / "v.npz", words=["b"]).matrix.tolist() == [[1, 3, 5]]


def test_nested_word_list_raises_settings_error(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2")
    with pytest.raises(SettingsError, match="string or an integer"):
        gk.load(tmp_path / "v.txt", words=[["a"]])


@pytest.mark.parametrize("is_directory", [False, True])
def test_one_registry_entry_adds_a_format_to_load_and_export(tmp_path, monkeypatch, is_directory):
    def get_data_path(path):
        return path / "data" if is_directory else path

    def write_json(destination, words, matrix):
        get_data_path(destination.path).parent.mkdir(exist_ok=True)
        get_data_path(destination.path).write_text(json.dumps([words, matrix.tolist()]))
        return [destination.path]

    def read_json(source):
        words, rows = json.loads(get_data_path(source.path).read_text())
        yield VectorBlock(words, np.array(rows, np.float32))

    def is_json(source):
        return get_data_path(source.path).is_file() if is_directory else source.head.startswith(b"[[")

    entry = registry.VectorFormat("json", ".json", is_json, read_json, write_json, is_directory)
    monkeypatch.setattr(registry, "FORMATS", [entry, *registry.FORMATS])
    (tmp_path / "vectors.txt").write_bytes(TEXT.encode())
    for _ in range(2):
        [path] = gk.export(tmp_path / "vectors.txt", tmp_path / "vectors.json", overwrite=True)
    assert to_dict(gk.load(path)) == ROWS
    assert gk.load(path, words=["frog"]).words == ["frog"]
    with pytest.raises(FileFormatError, match=r"manifest\.json"):
        gk.load(tmp_path)
