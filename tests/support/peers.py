"""gensim, as a reference implementation. Its tests are skipped on Python versions for which it has no wheels."""

import pytest


def _import_gensim(module):
    return pytest.importorskip(f"gensim.{module}", reason="gensim is not installed")


def get_keyed_vectors_class():
    return _import_gensim("models").KeyedVectors


def get_fasttext_module():
    return _import_gensim("models.fasttext")


def get_gensim_sample(name):
    return _import_gensim("test.utils").datapath(name)
