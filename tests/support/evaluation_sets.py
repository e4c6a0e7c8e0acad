"""A small similarity set, and access to the results of `evaluate`."""

PAIRS = [("tiger", "cat", 9.5), ("cat", "dog", 4.25), ("dog", "road", 6), ("cat", "unicorn", 3.5)]


def format_pairs(template="{}\t{}\t{}\n", pairs=PAIRS):
    """Return the text of a similarity set. `template` receives the two words, the rating and the row's `index`."""
    return "".join(template.format(*pair, index=index) for index, pair in enumerate(pairs))


def get_only_score(scores):
    (score,) = scores.values()
    return score
