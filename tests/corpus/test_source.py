"""Files, directories, streams and iterables as a corpus."""

import bz2
import glob
import gzip
import json
import lzma
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.config import TextSettings
from glovekit.corpus import source
from glovekit.errors import CorpusError, MissingFileError
from support.processes import GLOVEKIT, run_process
from support.results import get_entries_by_word

TEXT = "the café is open\nthe shop is shut\n"
EXPECTED = {"is": 2, "the": 2, "café": 1, "open": 1, "shop": 1, "shut": 1}


def assert_counts_match_text(counts):
    assert dict(zip(counts.words, counts.word_counts, strict=True)) == EXPECTED
    assert get_entries_by_word(counts) == get_entries_by_word(gk.count([line.split() for line in TEXT.splitlines()]))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("has_suffix", [True, False])
def test_compressed_file_is_read_with_or_without_a_suffix(tmp_path, compress, has_suffix):
    suffix = {gzip.compress: ".gz", bz2.compress: ".bz2", lzma.compress: ".xz"}[compress] if has_suffix else ""
    path = tmp_path / f"text{suffix}"
    path.write_bytes(compress(TEXT.encode()))
    assert_counts_match_text(gk.count(path))


def test_zip_is_read_like_a_directory(tmp_path):
    with zipfile.ZipFile(tmp_path / "text.zip", "w") as archive:
        for name, line in zip(["one", "in/two"], TEXT.splitlines(), strict=True):
            archive.writestr(name, line)
        archive.writestr("__MACOSX/._one", b"\xff\x00")
    assert_counts_match_text(gk.count(tmp_path / "text.zip"))


def test_tar_archive_raises_corpus_error(tmp_path):
    (tmp_path / "text").write_text("a b")
    with tarfile.open(tmp_path / "texts.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "text")
    with pytest.raises(CorpusError, match="tar archive"):
        gk.count(tmp_path / "texts.tar.gz")


@pytest.fixture
def directory(tmp_path):
    first, second = TEXT.splitlines()
    (tmp_path / "texts/nested").mkdir(parents=True)
    (tmp_path / "texts/.git").mkdir()
    (tmp_path / "texts/.git/config").write_text("not text at all")
    (tmp_path / "texts/.DS_Store").write_bytes(b"\x00\xff")
    (tmp_path / "texts/a[1].txt").write_text(first, "utf-8")
    (tmp_path / "texts/nested/b.txt.gz").write_bytes(gzip.compress(second.encode()))
    return tmp_path / "texts"


def test_directories_patterns_and_path_lists_give_equal_counts(directory):
    paths = [directory / "a[1].txt", directory / "nested/b.txt.gz"]
    for corpus in (directory, str(directory), f"{directory}/**/*.txt*", f"{directory}/**", paths, iter(paths)):
        assert_counts_match_text(gk.count(corpus))


def test_directory_logs_its_file_count_and_skips_saved_counts(cli, directory):
    for _ in range(2):
        result = cli("count", "texts", "-o", "texts/counts", "--overwrite")
        assert "Read 2 files" in result.err
        assert_counts_match_text(gk.load("texts/counts"))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_standard_input_is_read_plain_or_compressed(tmp_path, compress):
    process = run_process(*GLOVEKIT, "count", "-", "-o", tmp_path / "counts", input=compress(TEXT.encode()))
    assert process.returncode == 0, process.stderr
    assert_counts_match_text(gk.load(tmp_path / "counts"))


def test_every_iterable_type_gives_equal_counts(tmp_path):
    lines = TEXT.splitlines()
    (tmp_path / "first").write_text(lines[0], "utf-8")
    (tmp_path / "all").write_text(TEXT, "utf-8")

    def iter_reused_list():
        tokens = []
        for line in lines:
            tokens[:] = line.split()
            yield tokens

    with (tmp_path / "all").open(encoding="utf-8") as open_file:
        for corpus in (
            lines,
            (line for line in lines),
            np.array(lines),
            open_file,
            iter_reused_list(),
            [tuple(lines[0].split()), lines[1]],
            [tmp_path / "first", lines[1].split()],
        ):
            assert_counts_match_text(gk.count(corpus))


def test_string_in_a_list_is_tokenized_as_text():
    assert gk.count(["hello world"]).words == ["hello", "world"]


def test_token_lists_are_not_normalized():
    tokens = ["New York", "a\nb", "", "A", "a", "7", 7, "\udc80"]
    assert set(gk.count([tokens]).words) == set(tokens)


@pytest.mark.parametrize("wrap", [list, iter])
def test_strings_that_all_name_files_raise_corpus_error(tmp_path, monkeypatch, wrap):
    monkeypatch.chdir(tmp_path)
    for name in ("one two.txt", "three four.txt"):
        Path(name).write_text(TEXT, "utf-8")
    with pytest.raises(CorpusError, match=r"Path\(name\)"):
        gk.count(wrap(glob.glob("*.txt")))  # noqa: PTH207
    with pytest.raises(CorpusError, match=r"such as 'elsewhere\.txt',"):
        gk.count(wrap(np.array(["elsewhere.txt", "PART-2.JSONL.gz"])))
    assert "readme" in gk.count(wrap(["notes.txt", "see readme.txt"])).words


@pytest.mark.parametrize(
    "corpus", [None, 3, b"a b", {"id": "a b"}, ["a b", None], [b"a b"], [[["a", "b"]]], [[1.5, 2]]]
)
def test_invalid_corpus_type_raises_corpus_error(corpus):
    with pytest.raises(CorpusError, match=r"corpus is|document is|token must"):
        gk.count(corpus)


@pytest.mark.parametrize("name", ["missing.txt", "missing/*.txt", "", "the cat sat on the mat " * 50])
def test_path_without_a_match_raises_missing_file_error(name):
    with pytest.raises(MissingFileError, match="No file matches"):
        gk.count(name)


@pytest.mark.parametrize("data", [b"\xef\xbb\xbfa b\r\na b\r\n", b"a b\ra b\r", b"a\tb  \n\n\n a b"])
@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_line_endings_and_byte_order_marks_do_not_change_counts(tmp_path, data, tokenizer):
    (tmp_path / "text").write_bytes(data)
    assert get_entries_by_word(gk.count(tmp_path / "text", tokenizer=tokenizer)) == {("a", "b"): 2, ("b", "a"): 2}


def test_ascii_locale_does_not_change_counts(tmp_path):
    (tmp_path / "text").write_text(TEXT, "utf-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = run_process(*GLOVEKIT, "count", tmp_path / "text", "-o", tmp_path / "counts", env=ascii_locale)
    assert process.returncode == 0, process.stderr
    assert_counts_match_text(gk.load(tmp_path / "counts"))


@pytest.mark.parametrize(("encoding", "line"), [("gb18030", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_encoding_other_than_utf8_requires_the_option(tmp_path, encoding, line):
    text = "plain first line\n" + ("今天 天气 不错\n" if encoding != "utf-16-le" else "")
    (tmp_path / "text").write_bytes(text.encode(encoding))
    with pytest.raises(CorpusError, match=rf"text, line {line}: .*encoding"):
        gk.count(tmp_path / "text")
    assert get_entries_by_word(gk.count(tmp_path / "text", encoding=encoding)) == get_entries_by_word(
        gk.count(text.splitlines())
    )


@pytest.mark.parametrize(
    ("name", "compress"), [("a.gz", gzip.compress), ("a.xz", lzma.compress), ("a.bz2", bz2.compress)]
)
def test_truncated_file_is_named_in_the_error(tmp_path, name, compress):
    (tmp_path / name).write_bytes(compress(TEXT.encode() * 1000)[:-12])
    with pytest.raises(CorpusError, match=f"{name} is truncated"):
        gk.count(tmp_path / name)


def test_pattern_skips_saved_counts(tmp_path):
    (tmp_path / "text").write_text("a b")
    gk.count(tmp_path / "text", output=tmp_path / "counts")
    assert gk.count(f"{tmp_path}/**/*").words == ["a", "b"]


@pytest.mark.skipif(sys.platform == "win32", reason="creating a link requires a privilege on Windows")
def test_hidden_link_is_not_followed(tmp_path):
    (tmp_path / "text").write_text(TEXT, "utf-8")
    (tmp_path / ".loop").symlink_to(".loop")
    assert_counts_match_text(gk.count(tmp_path))


def test_file_listed_twice_warns_and_is_counted_twice(tmp_path):
    (tmp_path / "text").write_text("a b")
    with pytest.warns(gk.GlovekitWarning, match="more than once"):
        assert gk.count([tmp_path / "text", tmp_path / "t*"]).word_counts.tolist() == [2, 2]


def test_fingerprint_changes_with_files_options_and_word_lists(tmp_path):
    def compute_fingerprint(corpus=tmp_path / "text", **options):
        return json.dumps(source.CorpusSource(corpus, TextSettings(**options)).compute_fingerprint())

    fingerprints = set()
    for text, words in (("a b", "a"), ("a b", "b"), ("a b c", "b")):
        (tmp_path / "text").write_text(text)
        (tmp_path / "words").write_text(words)
        fingerprints |= {compute_fingerprint(**{option: tmp_path / "words"}) for option in ("stop_words", "vocabulary")}
    assert len(fingerprints | {compute_fingerprint(), compute_fingerprint(), compute_fingerprint(phrases=True)}) == 8
    assert compute_fingerprint(["a b"]) == compute_fingerprint(tokenizer=str.split) == "null"


def test_corpus_of_only_generated_files_raises_locally_and_on_a_cluster(cluster, tmp_path):
    gk.vocab(["a b"], output=tmp_path / "words.txt")
    for client in (None, cluster.client):
        with pytest.raises(CorpusError, match=r"words\.txt is a vocabulary file"):
            gk.count(tmp_path / "words.txt", cluster=client)
