"""Input is read completely or the run fails: compression, archives and directory walks."""

import io
import lzma
import os
import subprocess
import sys
import tarfile
import time

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import glovekit as gk
from glovekit.errors import CorpusError, FileFormatError
from glovekit.io.streams import open_decompressed
from support.corruption import COMPRESSORS, make_shards, make_zip
from support.processes import GLOVEKIT, run_process

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links or pipes")


def count_words(corpus, **options):
    vocabulary = gk.vocab(corpus, min_count=1, **options)
    return dict(zip(vocabulary.words, vocabulary.counts.tolist(), strict=True))


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def compress_with_damaged_second_stream(compression, parts):
    streams = [bytearray(COMPRESSORS[compression](part)) for part in parts]
    streams[1][20] ^= 0xFF
    return b"".join(streams)


@given(st.sampled_from(list(COMPRESSORS)), st.lists(st.binary(max_size=50), min_size=1, max_size=4), st.integers(1, 9))
def test_concatenated_streams_decompress_to_concatenated_data(compression, parts, read_size):
    stream = open_decompressed(io.BytesIO(b"".join(map(COMPRESSORS[compression], parts))), "name")
    assert b"".join(iter(lambda: stream.read(read_size), b"")) == b"".join(parts)


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("kind", ["corpus", "zip member", "stop words", "vectors", "records"])
def test_damaged_later_stream_raises_error_with_file_name(tmp_path, topic_counts, topic_vectors, compression, kind):
    path, parts = tmp_path / f"damaged.{compression}", make_shards()
    if kind == "vectors":
        lines = topic_vectors.export(tmp_path / "vectors.txt")[0].read_bytes().splitlines(keepends=True)
        parts = [b"".join(lines[start::3]) for start in range(3)]
    if kind == "records":
        records = gk.export(topic_counts, tmp_path / "damaged.bin")[0].read_bytes()
        parts = [records[:1600], records[1600:3200], records[3200:]]
    path.write_bytes(compress_with_damaged_second_stream(compression, parts))
    (tmp_path / "archive.zip").write_bytes(make_zip([(path.name, path.read_bytes())]))
    read = {
        "corpus": lambda: gk.count(path),
        "zip member": lambda: gk.count(tmp_path / "archive.zip"),
        "stop words": lambda: gk.count(["a b w1"], stop_words=path),
    }.get(kind, lambda: gk.load(path))
    with pytest.raises(FileFormatError if kind in ("vectors", "records") else CorpusError, match=path.name):
        read()


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("tail", [b"plain text\n", b"", None], ids=["appended text", "empty file", "truncated"])
def test_trailing_or_missing_bytes_raise_corpus_error(tmp_path, compression, tail):
    stream = COMPRESSORS[compression](b"a b\n")
    (tmp_path / f"text.{compression}").write_bytes(stream + stream[:7] if tail is None else tail and stream + tail)
    (tmp_path / "other.txt").write_text("c d")
    with pytest.raises(CorpusError, match=f"text.{compression}"):
        gk.count(tmp_path)


@pytest.mark.parametrize("padding_bytes", [4, 1 << 17])
def test_xz_stream_padding_is_skipped(tmp_path, padding_bytes):
    padding = bytes(padding_bytes)
    (tmp_path / "text.xz").write_bytes(lzma.compress(b"a b\n") + padding + lzma.compress(b"c d\n") + padding)
    assert count_words(tmp_path / "text.xz") == dict.fromkeys("abcd", 1)


def test_text_with_bzip2_prefix_is_read_as_text(tmp_path):
    (tmp_path / "text").write_text("BZh b")
    assert count_words(tmp_path / "text") == {"bzh": 1, "b": 1}


@requires_posix
def test_compression_is_detected_on_pipe_with_short_first_read(tmp_path):
    data = lzma.compress(b"a b\n")
    command = [*GLOVEKIT, "vocab", "-", "-o", tmp_path / "words.txt", "--encoding", "latin-1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(data[:1])
        while process.poll() is None and not list(tmp_path.glob(".glovekit-*")):
            time.sleep(0.05)
        time.sleep(0.5)
        process.communicate(data[1:], 120)
    assert (tmp_path / "words.txt").read_text().splitlines()[1:3] == ["a 1", "b 1"]


@pytest.mark.parametrize("kind", ["a zip archive", "a tar archive", "compressed twice"])
def test_nested_container_is_rejected_with_single_byte_encoding(tmp_path, kind):
    tar_bytes = tarfile.TarInfo("text").tobuf() + bytes(1024)
    content = {"a zip archive": make_zip([("a", b"a b")]), "a tar archive": tar_bytes}.get(kind, lzma.compress(b"a b"))
    (tmp_path / "text.gz").write_bytes(COMPRESSORS["gz"](content))
    with pytest.raises(CorpusError, match=kind):
        gk.count(tmp_path / "text.gz", encoding="latin-1")


@pytest.mark.parametrize(
    "names", [("./a.txt", "b.txt"), ("../a.txt", "/b.txt"), ("a.txt", "a.txt"), (".\\a", "b.gz/c")]
)
def test_every_zip_member_is_read(tmp_path, names):
    (tmp_path / "texts.zip").write_bytes(make_zip([*zip(names, [b"a b", b"c d"], strict=True), ("./.hidden", b"e f")]))
    assert count_words(tmp_path / "texts.zip") == dict.fromkeys("abcd", 1)


def test_vector_file_is_found_under_dot_directory_in_zip(tmp_path):
    (tmp_path / "vectors.zip").write_bytes(make_zip([("./v.txt", b"a 1.0 2.0\n")]))
    assert gk.load(tmp_path / "vectors.zip").words == gk.load(tmp_path / "vectors.zip/v.txt").words == ["a"]


def test_concatenated_zips_are_rejected(tmp_path):
    (tmp_path / "texts.zip").write_bytes(make_zip([("a", b"a b")]) + make_zip([("b", b"c d")]))
    with pytest.raises(CorpusError, match="no listed member"):
        gk.count(tmp_path / "texts.zip")


def test_npz_with_damaged_shape_is_rejected(tmp_path):
    gk.WordVectors([f"w{row}" for row in range(3000)], np.ones((3000, 9))).export(tmp_path / "vectors.npz")
    (tmp_path / "vectors.npz").write_bytes((tmp_path / "vectors.npz").read_bytes().replace(b"(3000, 9)", b"(3000, 8)"))
    with pytest.raises(FileFormatError, match="damaged"):
        gk.load(tmp_path / "vectors.npz")


def test_parquet_directory_matches_pyarrow(tmp_path):
    table = pa.table({"text": ["a b", "c d"]})
    for name in ("1/part-0.parquet", "2/part-0.parq", "_temporary/0/part-0.parquet", "_old/x.parquet"):
        (tmp_path / name).parent.mkdir(parents=True)
        parquet.write_table(table, tmp_path / name)
    for name in ("_metadata", "_common_metadata"):
        parquet.write_metadata(table.schema, tmp_path / name)
    write_files(tmp_path, {"_SUCCESS": "{}", "_committed_123": '{"added": []}'})
    expected = count_words(parquet.read_table(tmp_path), column="text")
    assert count_words(tmp_path, column="text") == expected == dict.fromkeys("abcd", 2)


def test_parquet_page_checksum_is_verified(tmp_path):
    path = tmp_path / "table.parquet"
    parquet.write_table(pa.table({"text": ["frog toad"]}), path, compression=None, write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"frog", b"flog"))
    with pytest.raises(CorpusError, match=path.name):
        gk.count(path, column="text")


def test_delta_table_with_removed_files_is_rejected(tmp_path):
    write_files(tmp_path, {"part-0.txt": "a b", "_delta_log/0.json": '{"add":{}}\n'})
    assert count_words(tmp_path) == {"a": 1, "b": 1}
    write_files(tmp_path, {"_delta_log/1.json": '{"remove":{}}\n'})
    with pytest.raises(CorpusError, match="Delta Lake"):
        gk.count(tmp_path)


@pytest.mark.parametrize("pattern", ["", "/*", "/**/*"])
def test_uncommitted_spark_output_is_skipped_and_other_underscores_are_read(tmp_path, pattern):
    write_files(tmp_path, {"e=mc2/part-0": "a b", "_posts/notes.txt": "c d", "_temporary/0/part-0": "a b"})
    assert count_words(f"{tmp_path}{pattern}") == dict.fromkeys("abcd", 1)


@requires_posix
@pytest.mark.parametrize("pattern", ["", "/**/*"])
def test_file_with_several_links_is_read_once(tmp_path, pattern):
    write_files(tmp_path, {"2026/text": "a b"})
    (tmp_path / "latest").symlink_to("2026")
    (tmp_path / "link").symlink_to("2026/text")
    assert count_words(f"{tmp_path}{pattern}") == {"a": 1, "b": 1}


@pytest.mark.parametrize("pattern", ["", "/*/*", "/**/text"])
def test_unreadable_directory_raises_corpus_error(tmp_path, monkeypatch, pattern):
    write_files(tmp_path, {"public/text": "a b", "private/text": "c d"})
    scandir = os.scandir

    def deny_private_directory(path):
        if os.fspath(path).rstrip("/").endswith("private"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(CorpusError, match="private: Permission denied"):
        patch.setattr(os, "scandir", deny_private_directory)
        gk.count(f"{tmp_path}{pattern}")


def test_generated_files_are_excluded_from_corpus(cli, tmp_path, topic_vectors):
    write_files(tmp_path, {"corpus/text": "a b"})
    assert cli("vocab", "corpus", "-o", "corpus/words.txt").status == 0
    assert cli("vocab", "corpus", "-o", "corpus/words.txt", "--overwrite").status == 0
    assert cli("vocab", "corpus", "-o", "corpus/words.txt.gz").status == 0
    for name in ("vectors.txt", "vectors.vec.gz", "vectors.bin", "vectors.tsv"):
        topic_vectors.export(tmp_path / "corpus" / name)
    gk.export(gk.count(["c d"]), tmp_path / "corpus/records.bin")
    gk.explore(topic_vectors, output=tmp_path / "corpus/page.html")
    gk.plot(topic_vectors, kind="loss", output=tmp_path / "corpus/loss.svg")
    assert count_words(tmp_path / "corpus") == count_words(list(tmp_path.glob("corpus/*"))) == {"a": 1, "b": 1}
    assert "words.txt is a vocabulary file" in cli("count", "corpus", "-o", "counts").err
    with pytest.raises(CorpusError, match=r"vectors\.txt is a file of word vectors"):
        gk.count(tmp_path / "corpus/vectors.txt")
    assert "frog" in count_words(tmp_path / "corpus/vectors.txt", corpus_format="text")


def test_oversized_vocabulary_beside_records_is_rejected_unless_specified(tmp_path, topic_counts):
    records, vocabulary = gk.export(topic_counts, tmp_path / "records.bin")
    vocabulary.write_text("".join(f"w{row} {999 - row}\n" for row in range(99)))
    with pytest.raises(FileFormatError, match="only the first 27 of the 99 words"):
        gk.load(records)
    assert len(gk.load(records, vocabulary=vocabulary).words) == 99


def test_text_with_numeric_columns_is_not_detected_as_vectors(tmp_path):
    write_files(tmp_path, {"text": "milk 1.5 2.25\nbread 0.5 1.75\n"})
    assert "milk" in count_words(tmp_path / "text")


def test_zstandard_export_has_checksum(tmp_path, topic_vectors):
    path = topic_vectors.export(tmp_path / "vectors.txt.zst")[0]
    has_checksum_flag = bool(path.read_bytes()[4] & 0b100)
    assert has_checksum_flag
    assert np.array_equal(gk.load(path).matrix, topic_vectors.matrix)


@requires_posix
def test_vocabulary_from_standard_input_never_replaces_unrelated_file(tmp_path):
    write_files(tmp_path, {"text": "a b"})
    process = run_process(*GLOVEKIT, "vocab", "-", "-o", "text", "--overwrite", input=b"a b", cwd=tmp_path)
    assert (process.returncode, (tmp_path / "text").read_text()) == (1, "a b")
