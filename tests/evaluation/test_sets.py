"""Finding evaluation sets in files, directories and archives, and naming their results."""

import zipfile
from pathlib import Path

import pytest

import glovekit as gk
from glovekit.errors import FileFormatError, MissingFileError, SettingsError
from support.evaluation_sets import PAIRS, format_pairs


@pytest.fixture(params=["directory", "zip"])
def write_collection(request, tmp_path, write_set):
    def write_files(files):
        if request.param == "directory":
            for name, content in files.items():
                write_set(content, f"sets/{name}")
            return tmp_path / "sets"
        with zipfile.ZipFile(tmp_path / "sets.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return tmp_path / "sets.zip"

    return write_files


def test_collection_gives_one_score_per_set(vectors, write_collection):
    documentation = ["README", "de/readme.txt", "LICENSE", "LICENSE-MIT", "notes.md", "instructions.txt"]
    path = write_collection(
        {
            "de/pairs.txt": format_pairs(),
            "en/pairs.txt": format_pairs(pairs=PAIRS[:3]),
            "license-pairs.txt": format_pairs(pairs=PAIRS[:2]),
            **dict.fromkeys(documentation, "Version 2.0 of the data\n"),
        }
    )
    totals = {name: score.total for name, score in gk.evaluate(vectors, path).items()}
    assert list(totals.values()) == [4, 3, 2]
    assert list(map(Path, totals)) == [Path("pairs.txt"), path / "en" / "pairs.txt", Path("license-pairs.txt")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pairs.txt": format_pairs(), "notes.txt": "Collected last year\n"}, r"notes\.txt is not an evaluation set"),
        ({"pairs.txt": format_pairs(), "todo.txt": "buy milk\ncall home\n"}, r"todo\.txt is not an evaluation set"),
        ({"README.md": "Nothing else\n"}, "contains no evaluation set"),
    ],
)
def test_collection_with_an_invalid_file_raises(vectors, write_collection, files, message):
    with pytest.raises(FileFormatError, match=message):
        gk.evaluate(vectors, write_collection(files))


def test_explicit_file_is_read_whatever_its_name(vectors, write_set):
    assert gk.evaluate(vectors, write_set(format_pairs(), "README"))["README"].total == 4


def test_file_takes_precedence_over_standard_name_and_path_is_never_a_name(
    vectors, downloaded_names, write_set, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_set(format_pairs(pairs=PAIRS[:3]), "men")
    assert gk.evaluate(vectors, "men")["men"].total == 3
    with pytest.raises(MissingFileError):
        gk.evaluate(vectors, Path("google"))
    with pytest.raises(SettingsError, match="paths or the names"):
        gk.evaluate(vectors, sets=Path().glob("*.none"))
    assert downloaded_names == []


def test_files_with_equal_base_names_are_both_scored(vectors, write_set):
    results = gk.evaluate(vectors, write_set(format_pairs()), write_set(format_pairs(pairs=PAIRS[:3]), "other/set.txt"))
    assert [score.total for score in results.values()] == [4, 3]


@pytest.mark.parametrize(
    "content",
    ["", "<html><body>Not found</body></html>", "JJ_JJR rougher\nJJ_JJR bigger\nJJ_JJR older\nJJ_JJR newer\n"],
    ids=["empty", "html", "answer key"],
)
def test_file_of_another_kind_raises(vectors, write_set, content):
    with pytest.raises(FileFormatError, match="not an evaluation set"):
        gk.evaluate(vectors, write_set(content))
