"""`init`, `anchor` and `keep_pretrained` on the CPU. test_backends.py covers every back end."""

from itertools import pairwise

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import MissingFileError, SettingsError, TooLargeError
from support.corpora import (
    fail_if_read,
)
from support.fine_tuning import AB_VECTORS, DOCUMENTS, PRETRAINED


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_drift_decreases_as_anchor_increases(objective):
    fits = [
        gk.train(DOCUMENTS, init=PRETRAINED, objective=objective, anchor=anchor) for anchor in (0, 0.1, 1, 10, 1e300)
    ]
    drifts = [np.linalg.norm(fit.embedding_matrix(["a", "b"]).matrix - AB_VECTORS) for fit in fits]
    assert all(weaker > stronger for weaker, stronger in pairwise(drifts))
    assert drifts[-1] < 1e-6


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"dim": 5}, SettingsError, "`dim=5` differs from the 4 dimensions"),
        ({"dim": 100}, SettingsError, "`dim=100` differs from the 4 dimensions"),
        ({"anchor": -1}, SettingsError, "`anchor` must be"),
        ({"keep_pretrained": "no"}, SettingsError, "True or False"),
        ({"init": None, "anchor": 0.1}, SettingsError, "`anchor=0.1` requires"),
        ({"init": None, "keep_pretrained": True}, SettingsError, "`keep_pretrained=True` requires"),
        ({"init": AB_VECTORS}, SettingsError, "WordVectors or a path"),
        ({"init": "no-such-file.txt"}, MissingFileError, "no-such-file.txt"),
        ({"init": gk.WordVectors(["a"], np.array([[1, np.nan]]))}, SettingsError, "finite"),
    ],
)
def test_invalid_options_raise_before_corpus_is_read(options, error_type, message):
    with pytest.raises(error_type, match=message):
        gk.train(fail_if_read(), **{"init": PRETRAINED, **options})


def test_init_without_common_word_raises_settings_error(tmp_path):
    with pytest.raises(SettingsError, match="no word in common"):
        gk.train(["x y z"], init=PRETRAINED, output=tmp_path / "model")
    assert not any(tmp_path.iterdir())


def test_keep_pretrained_appends_and_saves_unmatched_words_unchanged(tmp_path):
    baseline = gk.train(DOCUMENTS, init=PRETRAINED)
    gk.train(DOCUMENTS, init=PRETRAINED, keep_pretrained=True, output=tmp_path / "model")
    extended = gk.load(tmp_path / "model")
    assert extended.words == [*baseline.words, "other"]
    assert np.array_equal(extended.matrix, [*baseline.matrix, PRETRAINED["other"]])
    assert np.array_equal(extended.matrix, extended.word_vectors + extended.context_vectors)
    assert extended.word_counts.tolist() == [*baseline.word_counts, 0]


def test_zero_pretrained_vector_is_not_anchored():
    init = gk.WordVectors(["a", "b"], np.array([AB_VECTORS[0], np.zeros(4)]))
    assert np.linalg.norm(gk.train(DOCUMENTS, init=init, anchor=1e9)["b"]) > 0.01


def test_integer_keys_are_matched_in_memory_and_from_file(tmp_path):
    baskets, init = [[7, 0, 3], [3, 7]], gk.WordVectors([3, 7], AB_VECTORS)
    init.export(tmp_path / "items.txt")
    for source in (init, tmp_path / "items.txt"):
        vectors = gk.train(baskets, min_count=1, init=source, anchor=1e9, keep_pretrained=True)
        assert sorted(vectors.words) == [0, 3, 7]
        assert vectors.embedding_matrix([3, 7]).matrix == pytest.approx(AB_VECTORS, abs=1e-5)
    with pytest.raises(SettingsError, match="pass `words`"):
        gk.fit(np.ones((2, 2)), init=gk.WordVectors(["the", "1"], AB_VECTORS))


def test_init_beyond_memory_budget_raises_too_large_error():
    init = gk.WordVectors(["a", *range(100_000)], np.ones((100_001, 50)))
    with pytest.raises(TooLargeError, match="words of `init`"):
        gk.train(DOCUMENTS, init=init, memory="10MB")


def test_train_command_reads_init_and_its_dim_from_file(cli, tmp_path):
    (tmp_path / "text").write_text("\n".join(DOCUMENTS))
    PRETRAINED.export(tmp_path / "init.txt")
    result = cli("train", "text", "-o", "model", "--init", "init.txt", "--anchor", 1e9, "--keep-pretrained")
    assert "2 of 3 words start from --init" in result.err
    assert gk.load(tmp_path / "model").embedding_matrix(PRETRAINED.words).matrix == pytest.approx(
        PRETRAINED.matrix, abs=1e-5
    )
    failure = cli("train", "text", "-o", "rejected", "--init", "init.txt", "--dim", 100)
    assert failure.status != 0
    assert "the 4 dimensions" in failure.err
