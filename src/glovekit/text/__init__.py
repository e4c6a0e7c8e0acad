"""Tokenizers, phrases, word lists and the vocabulary. Nothing here reads a corpus."""
