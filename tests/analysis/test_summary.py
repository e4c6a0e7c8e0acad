import json

import pytest

import glovekit as gk


def test_info_reports_statistics_of_counts(cli, topic_counts):
    matrix = topic_counts.to_scipy().toarray()
    topic_counts.save("counts")
    summary = json.loads(cli("info", "counts", "--x-max", 20, "--json").out)
    assert summary == gk.info(topic_counts, x_max=20)
    assert summary["density"] == pytest.approx((matrix > 0).mean())
    assert summary["share_above_x_max"] == pytest.approx((matrix[matrix > 0] > 20 + 1e-6).mean())
    assert [row["tokens"] for row in summary["forecast"]] == [7200, 72_000, 720_000]
    assert (summary["forecast"][0]["words"], summary["forecast"][0]["cells"]) == (27, topic_counts.nnz)
    out = cli("info", "counts").out
    assert f"{100 * summary['density']:.3g}%" in out
    assert out.splitlines()[-1].split()[:3] == ["100x", "720k", "27"]


def test_info_defaults_to_x_max_that_fit_chooses(topic_counts, topic_vectors):
    assert gk.info(topic_counts)["x_max"] == topic_vectors.settings["x_max"]


def test_info_command_describes_model_and_vector_file(cli, topic_vectors):
    topic_vectors.save("model")
    topic_vectors.export("v.txt")
    assert json.loads(cli("info", "model", "--json").out)["loss"] == topic_vectors.loss
    assert cli("info", "v.txt", "--limit", 5).out.split() == ["kind", "model", "words", "5", "dim", "16"]


def test_info_applies_limit_to_loaded_vectors(topic_vectors):
    assert gk.info(topic_vectors, limit=3)["words"] == 3


def test_scan_progress_is_shown_only_for_large_matrix(cli, topic_counts, monkeypatch):
    monkeypatch.setattr("glovekit.cli.output.progress._MIN_SUMMARIZED_SECONDS", 0)
    topic_counts.save("counts")
    assert cli("ratios", "counts", "frog", "iron").err == cli("info", "counts").err == ""
    monkeypatch.setattr("glovekit.cooccurrence.statistics._MIN_PROGRESS_NNZ", 1)
    assert "Scanning" in cli("info", "counts").err
