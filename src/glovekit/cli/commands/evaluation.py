"""The command that scores models on evaluation sets."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import glovekit
from glovekit.cli import options
from glovekit.cli.output.messages import print_message
from glovekit.cli.output.results import print_json, print_table

if TYPE_CHECKING:
    from glovekit.evaluation.scoring import Score

_MAX_LISTED_LINES = 8


def evaluate(
    model: str,
    sets: list[str] | None = None,
    /,
    *,
    against: Annotated[list[str] | None, options.VARIADIC] = None,
    shared: bool = False,
    method: options.AnalogyScoring = "3cosadd",
    normalize_features: bool = False,
    case_sensitive: bool = False,
    columns: tuple[int, int, int] | None = None,
    loading: options.Loading = options.DEFAULT_LOADING,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Score vectors on word analogy and word similarity sets.

    Args:
        model: A saved model or a vector file.
        sets: Files, directories, zip archives, or names that glovekit download lists. By default the standard sets.
        against: Other models to score on the same sets.
        shared: Use only the items that every model covers.
        normalize_features: Normalize each dimension to unit length across the vocabulary first, as the paper does.
        case_sensitive: Distinguish words that differ only in case.
        columns: The column numbers of the two words and the score in a similarity set, as in: 2 4 8
    """
    results = glovekit.evaluate(
        [model, *(against or [])],
        sets or None,
        method=method,
        normalize_features=normalize_features,
        case_sensitive=case_sensitive,
        shared=shared,
        columns=columns,
        **options.to_keywords(loading),
    )
    for set_name, score in results[model].items():
        if lines := score.skipped_lines:
            numbers = ", ".join(map(str, lines[:_MAX_LISTED_LINES])) + (", ..." if lines[_MAX_LISTED_LINES:] else "")
            print_message(
                f"{set_name}: skipped line{'s' * (len(lines) > 1)} {numbers} (a title, a header or comments)."
            )
    if json:
        print_json(
            [
                {"model": model_name, "set": set_name, **_serialize_score(score)}
                for model_name, scores in results.items()
                for set_name, score in scores.items()
            ]
        )
        return
    table = [["", "", *(field for name in results for field in (name if against else "score", "coverage", ""))]]
    for set_name in results[model]:
        for row in zip(*(_flatten_score(set_name, scores[set_name]) for scores in results.values()), strict=True):
            label, first_score = row[0]
            metric = first_score.metric if label == set_name else ""
            table.append([label, metric, *(field for _, score in row for field in _format_score(score))])
        if any(all_pairs := [scores[set_name].all_pairs for scores in results.values()]):
            fields = (_format_score(score) if score else ("", "", "") for score in all_pairs)
            table.append(["  all pairs", "", *chain.from_iterable(fields)])
    print_table(table, "  " + ">>>" * len(results))


def _get_category_scores(score: "Score") -> dict[str, "Score"]:
    return {category: subscore for category in ("semantic", "syntactic") if (subscore := getattr(score, category))}


def _flatten_score(name: str, score: "Score", indent: str = "") -> Iterator[tuple[str, "Score"]]:
    """Yield `score` and then its categories and sections, each with an indented label."""
    yield indent + name, score
    for label, subscore in (_get_category_scores(score) or score.sections).items():
        yield from _flatten_score(label, subscore, indent + "  ")


def _format_score(score: "Score") -> tuple[str, str, str]:
    placeholder = "undefined" if score.covered else "no coverage"
    value = placeholder if score.score is None else f"{100 * score.score:.2f}"
    # Coverage is rounded down, so that 100% always means every item.
    return value, f"{score.covered}/{score.total}", f"{100 * score.covered // max(score.total, 1)}%"


def _serialize_score(score: "Score") -> dict[str, Any]:
    content = {name: getattr(score, name) for name in ("metric", "score", "covered", "total", "coverage")}
    content |= {category: _serialize_score(subscore) for category, subscore in _get_category_scores(score).items()}
    if score.all_pairs:
        content["all_pairs"] = _serialize_score(score.all_pairs)
    if score.sections:
        content["sections"] = {name: _serialize_score(subscore) for name, subscore in score.sections.items()}
    return content


COMMANDS = (evaluate,)
