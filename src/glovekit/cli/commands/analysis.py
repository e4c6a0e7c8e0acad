"""The commands that analyze co-occurrence counts and models."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import glovekit
from glovekit.cli import options
from glovekit.cli.output.messages import print_message
from glovekit.cli.output.results import print_json, print_result, print_table
from glovekit.config import DEFAULT_DIM, CorpusFormat, DocumentUnit, TokenizerName
from glovekit.runtime.progress import format_bytes, format_compact

if TYPE_CHECKING:
    from glovekit.analysis.ratios import Ratio


def ratios(
    counts: Path,
    a: str,
    b: str,
    /,
    *,
    probe: Annotated[list[str] | None, options.VARIADIC] = None,
    model: Path | None = None,
    k: options.ResultCount = 5,
    floor: float = 5,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """List co-occurrence probability ratios, as the paper does for ice and steam.

    Args:
        counts: A directory written by glovekit count, or a Stanford co-occurrence file.
        a: The word in the numerator of the ratio.
        b: The word in the denominator of the ratio.
        probe: The context words to list. By default the most discriminative ones.
        model: A model fitted to COUNTS, to add the ratio that it predicts.
        k: The maximum number of probe words to select for A, for both and for B.
        floor: The minimum co-occurrence count of a selected probe with A or B. Ratios of smaller counts are noisy.
    """
    from glovekit.vectors.loading import load_counts
    from glovekit.vectors.lookup import WordIndex

    loaded_counts = load_counts(counts, verify=False)
    key_a, key_b, *probes = WordIndex(loaded_counts.words, loaded_counts.settings).parse_keys([a, b, *(probe or [])])
    table = glovekit.ratios(loaded_counts, key_a, key_b, probes or None, model=model, k=k, floor=floor)
    header = ["k", f"X[{table.a},k]", f"X[{table.b},k]", f"P(k|{table.a})", f"P(k|{table.b})", "ratio", "predicted"]
    rows = (row if model else row[:-1] for row in [header, *map(_format_ratio_row, table)])
    print_result(json, {"a": table.a, "b": table.b, "rows": table.rows}, rows, " >>>>>>")


def info(
    path: Path,
    /,
    *,
    x_max: float | None = None,
    dim: int = DEFAULT_DIM,
    loading: options.Loading = options.DEFAULT_LOADING,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Describe a model or counts. For counts, forecast the resources for a larger corpus.

    Args:
        path: A saved model, a vector file or co-occurrence counts.
        x_max: Report the fraction of nonzero entries above this count. By default the value that fit would choose.
        dim: The number of dimensions to assume in the forecast.
    """
    summary = glovekit.info(path, x_max=x_max, dim=dim, **options.to_keywords(loading))
    if json:
        print_json(summary)
        return
    settings, forecasts = summary.pop("settings"), summary.pop("forecast", [])
    if "ngrams" in summary:
        summary["ngrams"] = "{rows:,} rows, {min_length} to {max_length} characters".format_map(summary["ngrams"])
    summary |= {name: f"{100 * summary[name]:.3g}%" for name in ("density", "share_above_x_max") if name in summary}
    print_table((name, _format_value(value)) for name, value in (summary | settings).items() if value not in (None, []))
    if forecasts:
        print(f"\nForecast for more text of the same kind, at dim {dim}:\n")
        header = ["text", "tokens", "words", "entries", "memory", "model memory", "disk"]
        print_table([header, *map(_format_forecast_row, forecasts)], ">" * len(header))


def infer(
    model: Path,
    words: list[str],
    /,
    *,
    contexts: Annotated[list[Path], options.VARIADIC],
    corpus: Annotated[list[Path] | None, options.VARIADIC] = None,
    k: options.ResultCount = 10,
    output: options.OptionalOutputPath = None,
    tokenizer: TokenizerName | None = None,
    encoding: str = options.DEFAULT_TEXT.encoding,
    column: str | None = None,
    corpus_format: CorpusFormat = options.DEFAULT_TEXT.corpus_format,
    document: DocumentUnit = options.DEFAULT_TEXT.document,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Infer vectors for out-of-vocabulary words or phrases from example contexts.

    Args:
        model: A saved model or a vector file.
        words: The words to infer. Quote a phrase.
        contexts: Files, directories or glob patterns of text that contains WORDS, or - for standard input.
        corpus: A large corpus to learn the linear transform from. Required if MODEL is a vector file.
        k: The number of neighbors to list for each word.
        output: A directory in which to save the model with the new words appended.
        tokenizer: How text is split into tokens. By default the tokenizer of MODEL.
        encoding: The character encoding of the files.
        column: The column that holds the text, in JSON Lines, CSV, TSV or Parquet.
        corpus_format: auto detects it from each file's name and first lines.
        document: The unit of plain text that context windows do not cross.
    """
    inferred = glovekit.infer(
        model,
        words,
        contexts,
        corpus=corpus,
        output=output,
        overwrite=output_options.overwrite,
        tokenizer=tokenizer,
        encoding=encoding,
        column=column,
        corpus_format=corpus_format,
        document=document,
        **options.to_keywords(resources),
    )
    records: list[dict[str, Any]] = [
        {"word": word, "contexts": inferred.contexts[word], "vector": inferred[word].tolist(), "neighbors": neighbors}
        for word, neighbors in inferred.neighbors(k).items()
    ]
    if output is not None and not output_options.quiet:
        print_message(f"Saved the model with the new words in {output}")
    rows = [(record["word"], f"{record['contexts']:,}", _join_words(record["neighbors"])) for record in records]
    print_result(output_options.json, records, [("word", "contexts", "neighbors"), *rows], " >")


def compare(
    a: Path,
    b: Path,
    /,
    *,
    words: Annotated[list[str] | None, options.VARIADIC] = None,
    k: options.ResultCount = 20,
    neighbors: int = 5,
    output: options.OptionalOutputPath = None,
    loading: options.Loading = options.DEFAULT_LOADING,
    output_options: options.Output = options.DEFAULT_OUTPUT,
) -> None:
    """Align two models, and rank words by semantic change, adjusted for frequency.

    Args:
        a: A saved model or a vector file.
        b: A second model with the same number of dimensions.
        words: List these words instead of those that changed most.
        k: The number of words to list.
        neighbors: The number of neighbors to list for each word, in each model.
        output: A directory in which to save B, rotated into the vector space of A.
    """
    vectors_a = loading.load_vectors(a)
    result = glovekit.compare(
        vectors_a,
        loading.load_vectors(b),
        words=None if words is None else vectors_a.lookup.parse_keys(words),
        k=k,
        neighbors=neighbors,
        output=output,
        overwrite=output_options.overwrite,
    )
    if output is not None and not output_options.quiet:
        print_message(f"Saved {b}, aligned, in {output}")
    table: list[tuple[object, ...]] = [("word", "distance", "typical", "score", "model", "neighbors")]
    for word, distance, typical, score, neighbors_a, neighbors_b in result.changes:
        table.append((word, *map(_format_decimal, (distance, typical)), f"{score:.1f}", a, _join_words(neighbors_a)))
        table.append(("", "", "", "", b, _join_words(neighbors_b)))
    print_result(output_options.json, {"shared_words": len(result.words), "changes": result.changes}, table, " >>>")


def stability(
    corpus: list[str],
    /,
    *,
    pairs: Annotated[list[tuple[str, str]] | None, options.VARIADIC] = None,
    words: Annotated[list[str] | None, options.VARIADIC] = None,
    samples: int = 20,
    k: options.ResultCount = 10,
    confidence: float = 0.95,
    stretch: int | None = None,
    models: bool = False,
    text: options.Text = options.DEFAULT_TEXT,
    window: options.Window = options.DEFAULT_WINDOW,
    fitting: options.Fitting = options.DEFAULT_FITTING,
    resources: options.Resources = options.DEFAULT_RESOURCES,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Compute bootstrap confidence intervals for cosines and neighbor overlap.

    Args:
        corpus: A corpus, as for train, or several models, to measure their agreement.
        pairs: Pairs of words. Each pair gets a confidence interval for its cosine similarity.
        words: The words whose neighbors are compared. By default those of --pairs, or a sample of all frequencies.
        samples: The number of bootstrap samples. A model is fitted to each.
        k: The number of nearest neighbors to compare.
        confidence: The confidence level of the intervals.
        stretch: Resample blocks of this many tokens instead of documents. By default only if documents are few.
        models: Read CORPUS as vector files, not as text. Saved models are recognized without this flag.
    """
    result = glovekit.stability(
        list(map(Path, corpus)),
        pairs=pairs or (),
        words=words,
        samples=samples,
        k=k,
        confidence=confidence,
        stretch=stretch,
        models=models,
        **options.to_keywords(text, window, fitting, resources),
    )
    if json:
        print_json({"overlap": result.overlap, **vars(result)})
        return
    interval_header = f"{100 * confidence:g}% interval"
    if result.pairs:
        pair_rows = [
            (pair.a, pair.b, _format_decimal(pair.cosine), _format_interval(pair.low, pair.high), len(pair.cosines))
            for pair in result.pairs
        ]
        print_table([("pair", "", "cosine", interval_header, "fits"), *pair_rows], "  >>>")
        print()
    word_rows = [
        (
            entry.word,
            _format_decimal(entry.overlap),
            _format_interval(entry.low, entry.high),
            entry.fits,
            ", ".join(f"{neighbor} {fraction:.0%}" for neighbor, fraction in entry.neighbors[:5]),
        )
        for entry in result.words
    ]
    mean_row = ("(mean)", _format_decimal(result.overlap), "", "", "")
    print_table([("word", "overlap", interval_header, "fits", "most stable neighbors"), *word_rows, mean_row], " >>>")


def _format_ratio_row(row: "Ratio") -> list[str]:
    counts = [_format_value(count) if count else "empty" for count in (row.count_a, row.count_b)]
    probabilities = [f"{value:.1e}" if value else "0" for value in (row.probability_a, row.probability_b)]
    quotients = ["-" if ratio is None else _format_value(float(f"{ratio:.3g}")) for ratio in (row.ratio, row.predicted)]
    return [str(row.probe), *counts, *probabilities, *quotients]


def _format_forecast_row(forecast: dict[str, Any]) -> list[str]:
    counts = [format_compact(forecast[name]) for name in ("tokens", "words", "cells")]
    sizes = [format_bytes(forecast[name]) for name in ("memory", "model_memory", "disk")]
    return [f"{forecast['times']}x", *counts, *sizes]


def _format_value(value: Any) -> str:
    """Round a number and group its digits, or elide the middle of a long list."""
    if isinstance(value, list):
        items = value if len(value) <= 6 else [*value[:3], "...", *value[-2:]]
        return " ".join(map(_format_value, items))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def _format_decimal(number: float | None) -> str:
    return "-" if number is None else f"{number:.2f}"


def _format_interval(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{_format_decimal(low)} to {_format_decimal(high)}"


def _join_words(neighbors: Iterable[tuple[object, float]]) -> str:
    return ", ".join(str(word) for word, _ in neighbors)


COMMANDS = (ratios, info, infer, compare, stability)
