"""Corpora, reference implementations and process helpers that several test modules share."""
