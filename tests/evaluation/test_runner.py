import numpy as np
import pytest

import glovekit as gk
from glovekit.datasets.catalog import EVALUATION_SETS
from glovekit.errors import SettingsError
from support.evaluation_sets import format_pairs, get_only_score


def test_standard_sets_are_selected_by_name_or_by_language(vectors, downloaded_names):
    assert list(gk.evaluate(vectors, ["ws353"], "men")) == downloaded_names == ["ws353", "men"]
    assert list(gk.evaluate(vectors)) == ["google", "ws353", "simlex", "men", "rw"]
    assert "wordsim297" in gk.evaluate(gk.WordVectors(["北京", "上海"], np.eye(2)))
    assert set(downloaded_names) <= set(EVALUATION_SETS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model", "ws353", "ws-353"], "Did you mean 'ws353'"),
        (["model", "data/google"], "neither a file nor a standard set"),
        (["modle", "google"], "modle does not exist"),
        (["model", "model", "google"], "--against"),
        (["model", "google", "--limit", 0], "limit must be"),
    ],
)
def test_invalid_argument_fails_before_any_download(cli, vectors, downloaded_names, arguments, message):
    vectors.save("model")
    status, _, err = cli("evaluate", *arguments)
    assert (status, downloaded_names) == (1, [])
    assert message in err


def test_several_models_are_scored_on_their_own_or_shared_items(cli, vectors, write_set):
    larger = gk.WordVectors([*vectors.words, "unicorn"], np.vstack([vectors.matrix, [-1, 0]]))
    path = write_set(format_pairs())
    results = gk.evaluate({"small": vectors, "large": larger}, path)
    assert [get_only_score(scores).covered for scores in results.values()] == [3, 4]
    assert list(gk.evaluate([vectors, larger], path, shared=True).values()) == [results["small"]] * 2
    vectors.save("small")
    larger.export("large.txt")
    header, row = map(str.split, cli("evaluate", "small", "set.txt", "--against", "large.txt").out.splitlines())
    assert header == ["small", "coverage", "large.txt", "coverage"]
    assert row[2:] == ["50.00", "3/4", "75%", "80.00", "4/4", "100%"]


@pytest.mark.parametrize("models", [[], {}, [None], np.eye(2)], ids=["empty list", "empty dict", "None", "array"])
def test_evaluate_rejects_invalid_models(models):
    with pytest.raises(SettingsError, match="must be WordVectors or a path"):
        gk.evaluate(models)


def test_columns_rejects_single_number(vectors, tmp_path):
    with pytest.raises(SettingsError, match="three different numbers"):
        gk.evaluate(vectors, tmp_path, columns=3)
