"""A part-of-speech probe: logistic regression from a word's unit vector to its tag, for known and unknown words.

    python benchmarks/tagging.py TRAIN.tsv TEST.tsv MODEL...

Each line of the two files is a word, a tab and a tag. Only alphabetic words count, lowercased. The probe sees no
context. A word without a vector gets zeros, so the probe can only guess one tag for all such words.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from xopen import xopen

import glovekit as gk


def read_tagged_words(path):
    """Return the distinct pairs of a word and a tag, as two lists, and the count of each pair."""
    with xopen(path, encoding="utf-8") as file:
        rows = (line.rstrip("\n").split("\t") for line in file if line.strip())
        counts = Counter((word.lower(), tag) for word, tag in rows if word.isalpha())
    words, tags = map(list, zip(*counts, strict=True))
    return words, np.array(tags), np.array(list(counts.values()))


def compute_tagging_accuracy(vectors, train_path, test_path):
    """Return the percentage of test tokens that are tagged correctly, among known and among unknown words."""
    train_words, train_tags, train_counts = read_tagged_words(train_path)
    test_words, test_tags, test_counts = read_tagged_words(test_path)
    train_features = normalize(vectors.embedding_matrix(train_words).matrix)
    probe = LogisticRegression(C=10, max_iter=1000).fit(train_features, train_tags, sample_weight=train_counts)
    test_features, is_known = vectors.embedding_matrix(test_words)
    is_correct = probe.predict(normalize(test_features)) == test_tags
    return [100 * np.average(is_correct[rows], weights=test_counts[rows]) for rows in (is_known, ~is_known)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()
    for path in options.models:
        known, unknown = compute_tagging_accuracy(gk.load(path), options.train, options.test)
        print(f"{path}: known words {known:.1f}, unknown words {unknown:.1f}")


if __name__ == "__main__":
    main()
