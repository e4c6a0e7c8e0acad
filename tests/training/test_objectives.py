"""The pmi objective on the CPU. test_backends.py covers every back end."""

import lzma

import numpy as np
import pytest
from scipy import stats

import glovekit as gk
from glovekit.errors import DivergenceError, SettingsError
from support.corpora import TOPICS, generate_topic_documents


@pytest.mark.parametrize("dim", [4, 16, 100])
@pytest.mark.parametrize("document_count", [150, 600])
def test_pmi_nearest_neighbors_have_same_topic(dim, document_count):
    vectors = gk.train(generate_topic_documents(document_count), objective="pmi", dim=dim)
    for topic in TOPICS.values():
        for word in topic:
            assert {neighbor.word for neighbor in vectors.most_similar(word, 3)} <= set(topic)


@pytest.mark.parametrize("X", [np.ones((1, 1)), np.ones((3, 3)), np.eye(4), np.outer([1, 5, 90], [2, 3, 400])])
@pytest.mark.parametrize("epochs", [1, None])
def test_pmi_does_not_raise_divergence_error_for_trivial_matrix(X, epochs):
    assert np.isfinite(gk.fit(X, objective="pmi", dim=4, epochs=epochs).matrix).all()


@pytest.mark.parametrize("subwords", [False, True])
def test_pmi_raises_divergence_error_for_large_step_size(large_counts, subwords, monkeypatch):
    monkeypatch.setattr("glovekit.training.schedule.STEP_SCALE", 500)
    with pytest.raises(DivergenceError, match="epoch 1"):
        gk.fit(large_counts, objective="pmi", dim=4, subwords=subwords)


def test_unknown_objective_raises_settings_error():
    with pytest.raises(SettingsError, match="one of glove, pmi"):
        gk.train(["a b"], objective="ppmi")


def test_train_command_suggests_pmi_only_after_glove(cli, tmp_path):
    (tmp_path / "text").write_text("\n".join(generate_topic_documents()))
    assert "--objective pmi --subwords" in cli("train", "text", "-o", "glove", "--dim", 4).err
    assert "--objective pmi" not in cli("train", "text", "-o", "pmi", "--dim", 4, "--objective", "pmi").err
    assert gk.load(tmp_path / "pmi").settings["objective"] == "pmi"


def test_pmi_has_higher_similarity_score_than_glove_on_real_text(real_data):
    with lzma.open(real_data / "wiki-en-raw.txt.xz", "rt", encoding="utf-8") as lines:
        counts = gk.count(lines)
    pairs = [line.split() for line in (real_data / "eval" / "EN-MEN-TR-3k.txt").read_text().splitlines()]
    vocabulary = set(counts.words)
    pairs = [pair for pair in pairs if vocabulary.issuperset(pair[:2])]

    def compute_score(objective):
        cosines = gk.fit(counts, objective=objective).similarity_batch(pair[:2] for pair in pairs)
        return stats.spearmanr(cosines, [float(pair[2]) for pair in pairs]).statistic

    assert compute_score("pmi") > compute_score("glove") + 0.05
