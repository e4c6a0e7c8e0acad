"""A brute-force reference implementation of counting, in exact fractions."""

from collections import Counter, defaultdict
from fractions import Fraction


def count_by_brute_force(documents, window=15, context="both", weighting="harmonic", min_count=1, max_vocab=None):
    """Return the words in order, and {(word, context word): exact count}."""
    frequencies = Counter(token for document in documents for token in document)
    ranked = sorted(frequencies, key=lambda word: (-frequencies[word], isinstance(word, str), word))
    words = [word for word in ranked if frequencies[word] >= min_count][:max_vocab]
    vocabulary, entries = set(words), defaultdict(Fraction)
    for document in documents:
        line = [token for token in document if token in vocabulary]
        for position, earlier in enumerate(line):
            following = line[position + 1 :] if context == "document" else line[position + 1 : position + 1 + window]
            for distance, later in enumerate(following, 1):
                weights = {"harmonic": Fraction(1, distance), "linear": Fraction(window - distance + 1, window)}
                weight = 1 if context == "document" or weighting == "flat" else weights[weighting]
                if context != "left":
                    entries[earlier, later] += weight
                if context != "right":
                    entries[later, earlier] += weight
    return words, {pair: float(count) for pair, count in entries.items()}
