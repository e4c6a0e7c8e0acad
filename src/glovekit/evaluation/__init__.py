"""Intrinsic evaluation of word vectors on analogy and word similarity sets."""
