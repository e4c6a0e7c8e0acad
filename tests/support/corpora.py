"""Synthetic corpora and vectors."""

import numpy as np

import glovekit as gk

TOPICS = {
    "animals": ["frog", "toad", "newt", "snake", "lizard", "turtle", "otter", "heron"],
    "metals": ["iron", "gold", "zinc", "copper", "silver", "nickel", "lead", "tin"],
    "music": ["piano", "violin", "flute", "cello", "drum", "harp", "oboe", "horn"],
}


def generate_topic_documents(documents=600, seed=0):
    """Lines that mix the words of one topic with three words that are common to all topics."""
    rng = np.random.default_rng(seed)
    topics = list(TOPICS.values())
    return [" ".join(rng.choice([*topics[index % 3], "the", "of", "and"], 12)) for index in range(documents)]


def generate_zipf_documents(tokens, words, seed=0, length=100):
    """Lines of `length` tokens whose frequencies follow Zipf's law."""
    ranks = np.exp(np.random.default_rng(seed).random(tokens) * np.log(words + 1)).astype(int).tolist()
    return [" ".join(f"w{rank}" for rank in ranks[start : start + length]) for start in range(0, tokens, length)]


def generate_random_vectors(words, length=1.0, seed=0):
    return gk.WordVectors(words, np.random.default_rng(seed).normal(0, length / 2, (len(words), 4)))


def fail_if_read():
    """A corpus for runs that must raise before they read any text."""
    raise AssertionError("the corpus was read")
    yield
