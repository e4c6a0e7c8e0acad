"""Finding evaluation sets by name, or in files, directories and archives, and detecting the kind of each."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from glovekit.corpus.discovery import find_files
from glovekit.datasets.catalog import EVALUATION_SETS
from glovekit.errors import FileFormatError, MissingFileError, SettingsError, format_suggestions
from glovekit.evaluation.analogy_sets import (
    AnalogySet,
    detect_analogy_layout,
    is_relation,
    parse_analogies,
    parse_relation,
)
from glovekit.evaluation.similarity_sets import PairLayout, SimilaritySet, detect_pair_layout, parse_word_pairs
from glovekit.evaluation.tables import OTHER_MODELS_HINT, Table, is_rated_pair, read_table, sample_rows
from glovekit.io.input_files import InputFile
from glovekit.io.paths import PathLike, as_path, is_documentation
from glovekit.runtime import progress
from glovekit.storage import is_artifact

EvaluationSet = AnalogySet | SimilaritySet


def read_local_sets(arguments: list[Any], encoding: str, columns: Sequence[int]) -> dict[str, EvaluationSet | None]:
    """Return the sets by the names of their results, with None for a standard set, which is not downloaded here.

    Each argument is a source or an iterable of sources. Only a string can name a standard set, and a file of that name
    takes precedence. `columns` is empty, or has the 1-based columns of the two words and the score.
    """
    sources = [
        source
        for argument in arguments
        for source in (argument if isinstance(argument, Iterable) and not isinstance(argument, str) else [argument])
    ]
    if not sources or not all(isinstance(source, str | os.PathLike) for source in sources):
        raise SettingsError("`sets` must be the paths or the names of evaluation sets. Omit it for the default sets.")
    standard_names = {
        name for name in sources if isinstance(name, str) and name in EVALUATION_SETS and not as_path(name).is_file()
    }
    sets_by_name: dict[str, EvaluationSet | None] = {}
    read_paths = set()
    for source in sources:
        if isinstance(source, str) and source in standard_names:
            sets_by_name[source] = None
            continue
        for path, evaluation_set in _read_source(source, encoding, columns).items():
            if path not in read_paths:
                base_name = Path(path).name
                is_taken = base_name in sets_by_name or base_name in standard_names
                qualified_name = f"./{path}" if path == base_name else path
                sets_by_name[qualified_name if is_taken else base_name] = evaluation_set
                read_paths.add(path)
    return sets_by_name


def read_set(path: Path) -> EvaluationSet:
    """Read a UTF-8 file that contains exactly one set."""
    (evaluation_set,) = _read_file(path, "utf-8", ()).values()
    return evaluation_set


def _read_source(source: PathLike, encoding: str, columns: Sequence[int]) -> dict[str, EvaluationSet]:
    """Return the sets of a file, a directory, a glob pattern or an archive, by path."""
    if is_artifact(as_path(source)):
        raise SettingsError(
            f"{source} is a glovekit directory, not an evaluation set. To compare models, {OTHER_MODELS_HINT}."
        )
    try:
        paths = find_files(source)
    except MissingFileError:
        hint = format_suggestions(str(source).lower(), EVALUATION_SETS)
        hint = hint or f" The standard sets are {', '.join(EVALUATION_SETS)}."
        raise MissingFileError(f"{os.fspath(source)!r} is neither a file nor a standard set.{hint}") from None
    sets_by_path: dict[str, EvaluationSet] = {}
    for path in paths:
        if path == as_path(source) or not _skip_if_documentation(path):
            sets_by_path |= _read_file(path, encoding, columns)
    if not sets_by_path:
        raise FileFormatError(f"{source} contains no evaluation set. Documentation and hidden files are not read.")
    return sets_by_path


def _read_file(path: Path, encoding: str, columns: Sequence[int]) -> dict[str, EvaluationSet]:
    """Return the set of a file, or those of an archive's members, by path. A single set is keyed by `path` itself."""
    members = [
        (name, _parse_table(read_table(stream, name, encoding), columns))
        for name, stream in InputFile(path).iter_streams()
        if name == str(path) or not _skip_if_documentation(name)
    ]
    return {str(path): members[0][1]} if len(members) == 1 else dict(members)


def _skip_if_documentation(path: str | Path) -> bool:
    """Return whether `path` is documentation, such as a README, and if so log that it is skipped."""
    if is_skipped := is_documentation(path):
        progress.log_info(f"Skipped {path}, which is documentation.")
    return is_skipped


def _parse_table(table: Table, columns: Sequence[int]) -> EvaluationSet:
    """Detect the kind of set and parse it. An invalid line raises, unless it is a title, a header or a comment."""
    if analogy_layout := detect_analogy_layout(table.rows):
        return parse_analogies(table, analogy_layout)
    if any(is_rated_pair(row.fields) for row in sample_rows(table.rows)):
        layout = PairLayout(columns[0] - 1, columns[1] - 1, [columns[2] - 1]) if columns else detect_pair_layout(table)
        return parse_word_pairs(table, layout)
    if not columns and is_relation(table):
        return parse_relation(table)
    has_three_words = len(table.rows) > 1 and all(len(row.fields) == 3 for row in table.rows)
    raise FileFormatError(
        f"{table.name} is not an evaluation set. Each line must have two words and a score, the four words of an "
        "analogy, or one word pair of a relation."
        + (" If the answers are in a separate file, add them as a fourth column." if has_three_words else "")
    )
