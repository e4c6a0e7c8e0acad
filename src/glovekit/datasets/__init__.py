"""Downloadable corpora, pretrained vectors and evaluation sets."""
