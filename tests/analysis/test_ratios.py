import json

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import QueryError, SettingsError, UnknownWordError
from support.corpora import TOPICS, generate_topic_documents, generate_zipf_documents

ICE_AND_STEAM = ["ice solid"] * 9 + ["steam solid", "ice gas"] + ["steam gas"] * 9 + ["ice water", "steam water"] * 8
ICE_AND_STEAM += ["ice hockey"] * 6 + ["steam engine"] * 5 + ["steam fluke", "fashion week"] + ["of the"] * 50


@pytest.fixture(scope="module")
def ice_counts():
    return gk.count(ICE_AND_STEAM, min_count=1)


@pytest.mark.parametrize("context", ["both", "left", "document"])
def test_ratios_match_dense_matrix(context, tmp_path):
    gk.count(generate_zipf_documents(60_000, 3000), context=context, min_count=1).save(tmp_path / "counts")
    counts = gk.load(tmp_path / "counts")
    assert len(counts.matrix.split_rows()) > 1
    i, j = 700, 3
    rows = counts.to_scipy()[[i, j]].toarray()
    table = gk.ratios(tmp_path / "counts", counts.words[i], counts.words[j], counts.words)
    probabilities = rows / rows.sum(axis=1, keepdims=True)
    np.testing.assert_allclose([row[1:5] for row in table], np.vstack([rows, probabilities]).T, rtol=1e-6)
    assert [row.ratio for row in table] == [pytest.approx(a / b) if a and b else None for a, b in probabilities.T]


def test_default_probes_exclude_counts_below_floor(ice_counts):
    assert [row.probe for row in gk.ratios(ice_counts, "Ice", "steam")] == ["hockey", "solid", "water", "engine", "gas"]
    assert [row.probe for row in gk.ratios(ice_counts, "ice", "steam", k=1, floor=7)] == ["solid", "water", "gas"]
    assert gk.ratios(ice_counts, "ice", "steam", floor=0)["fluke"].count_b == 1


def test_ratios_command_prints_no_ratio_for_zero_count(cli, ice_counts):
    ice_counts.save("counts")
    probes = [argument for word in ("solid", "hockey", "fashion") for argument in ("--probe", word)]
    assert [line.split() for line in cli("ratios", "counts", "ice", "steam", *probes).out.splitlines()] == [
        ["k", "X[ice,k]", "X[steam,k]", "P(k|ice)", "P(k|steam)", "ratio"],
        ["solid", "9", "1", "3.8e-01", "4.2e-02", "9"],
        ["hockey", "6", "empty", "2.5e-01", "0", "-"],
        ["fashion", "empty", "empty", "0", "0", "-"],
    ]
    rows = json.loads(cli("ratios", "counts", "ice", "steam", *probes, "--json").out)["rows"]
    assert [row["ratio"] for row in rows] == [pytest.approx(9), None, None]


def test_converged_model_predicts_observed_ratios(cli):
    counts = gk.count(generate_topic_documents(), window=5, context="left")
    vectors = gk.fit(counts, dim=32, epochs=500)
    table = gk.ratios(counts, "frog", "the", [*TOPICS["animals"], "of"], model=vectors)
    np.testing.assert_allclose([row.predicted for row in table], [row.ratio for row in table], rtol=0.1)
    counts.save("counts")
    vectors.save("model")
    fields = cli("ratios", "counts", "frog", "the", "--probe", "toad", "--model", "model").out.split()
    assert (fields[6], fields[-1]) == ("predicted", f"{table['toad'].predicted:.3g}")


@pytest.mark.parametrize(
    ("words", "options", "error_type", "message"),
    [
        (["ice", "steem"], {}, UnknownWordError, "Did you mean 'steam'"),
        (["ice", "steam", "plasma"], {}, UnknownWordError, "'plasma' is not in"),
        (["ice", "ICE"], {}, QueryError, "two different words"),
        (["ice", "steam"], {"floor": 100}, QueryError, "Decrease `floor`"),
        (["ice", "steam"], {"floor": -1}, SettingsError, "`floor` must be"),
        (["ice", "steam"], {"model": gk.WordVectors(["ice", "steam"], np.eye(2))}, QueryError, "context vectors"),
    ],
)
def test_ratios_rejects_invalid_arguments(ice_counts, words, options, error_type, message):
    with pytest.raises(error_type, match=message):
        gk.ratios(ice_counts, *words, **options)


def test_ratios_rejects_word_without_context():
    with pytest.raises(QueryError, match="'a' has no context words"):
        gk.ratios(gk.count(["a b"], context="left"), "b", "a")


def test_ratios_command_names_vocabulary_file_of_stanford_records(cli, topic_counts):
    gk.export(topic_counts, "wiki.bin")
    assert "wiki.vocab.txt" in cli("ratios", "wiki.bin", "frog", "iron").err


def test_table_lookup_normalizes_probe(topic_counts):
    table = gk.ratios(topic_counts, "frog", "iron", ["Toad", "toad"])
    assert list(table) == [table["Toad"]]
    with pytest.raises(UnknownWordError, match="as a probe"):
        table["gold"]
