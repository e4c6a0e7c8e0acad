"""Helpers for the tests of reading and tokenizing a corpus."""

import glovekit as gk
from support.results import get_entries_by_word

NEW_YORK_DOCUMENTS = [f"left{index % 25} New York right{index % 23} end{index % 19}" for index in range(50)]


def count_entries(corpus, **options):
    return get_entries_by_word(gk.count(corpus, **options))


def get_word_counts(corpus, **options):
    """Return the count of every word, from `count`, which stores the corpus as ids."""
    counts = gk.count(corpus, min_count=1, **options)
    return dict(zip(counts.words, counts.word_counts.tolist(), strict=True))


def get_vocabulary_counts(corpus, **options):
    """Return the count of each selected word, from `vocab`."""
    vocabulary = gk.vocab(corpus, **options)
    return dict(zip(vocabulary.words, vocabulary.counts.tolist(), strict=True))


def write_file(directory, name, content):
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name
