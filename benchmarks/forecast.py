"""Compare the forecast made from a fraction of a corpus with the counts of the full corpus."""

import argparse
import json
from pathlib import Path

import numpy as np

import glovekit as gk
from glovekit.analysis.forecast import compute_forecast


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+", help="plain UTF-8 text, one document per line")
    parser.add_argument("--times", type=float, nargs="+", default=[3, 10, 30, 100], help="full size / sample size")
    parser.add_argument("--from-end", action="store_true", help="sample the end of the corpus instead of its start")
    parser.add_argument("--options", type=json.loads, default={}, help='options of count, such as {"window": 5}')
    arguments = parser.parse_args()
    options = {"min_count": 5, **arguments.options}

    for corpus in arguments.corpora:
        documents = corpus.read_text("utf-8").split("\n")[:: -1 if arguments.from_end else 1]
        end_offsets = np.cumsum([len(document) for document in documents])
        full_counts = gk.count(corpus, **options)
        token_count, word_count = full_counts.settings["tokens"], len(full_counts.words)
        print(f"{corpus.name}: {token_count:,} tokens, {word_count:,} words, {full_counts.nnz:,} nonzero entries")
        for scale_factor in arguments.times:
            stop = np.searchsorted(end_offsets, end_offsets[-1] / scale_factor) + 1
            sample_counts = gk.count(documents[:stop], **options)
            forecast = compute_forecast(sample_counts, token_count / sample_counts.settings["tokens"], dim=100)
            print(
                f"  from 1/{scale_factor:<4g} {sample_counts.settings['tokens']:>10,} tokens: "
                f"{forecast.cells:>12,} nonzero entries ({forecast.cells / full_counts.nnz - 1:+.0%}), "
                f"{forecast.words:,} words ({forecast.words / word_count - 1:+.0%})"
            )


if __name__ == "__main__":
    main()
