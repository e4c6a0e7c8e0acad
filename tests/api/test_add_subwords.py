import json
from pathlib import Path

import numpy as np
import pytest

import glovekit as gk
from glovekit.errors import OutputExistsError, SettingsError
from support.subwords import make_inflected_vectors


def test_known_words_and_training_results_are_unchanged(topic_vectors):
    vectors = gk.add_subwords(topic_vectors)
    assert (vectors.words, vectors.matrix.tobytes()) == (topic_vectors.words, topic_vectors.matrix.tobytes())
    assert (vectors.settings, vectors.loss) == (topic_vectors.settings, topic_vectors.loss)
    assert topic_vectors.subwords is None


def test_thread_count_does_not_change_the_table():
    vectors = make_inflected_vectors(dim=50)
    assert len({gk.add_subwords(vectors, threads=threads).subwords.matrix.tobytes() for threads in (1, 3)}) == 1


def test_chinese_vocabulary_uses_single_characters():
    vectors = gk.add_subwords(gk.WordVectors(["青蛙", "树蛙", "钢铁", "铁矿"], [[1, 0], [1, 0], [0, 1], [0, 1]]))
    assert vectors.similarity("蛙类", "青蛙") == pytest.approx(1)


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ([1, 2], {}, "integer key 1"),
        (["ab", "cd"], {}, "No two words share"),
        (["frog", "frogs"], {"max_ngram_length": 2}, "exceeds"),
        (["frog", "frogs"], {"threads": 0}, "`threads`"),
    ],
)
def test_invalid_input_raises_settings_error_and_writes_nothing(tmp_path, words, options, message):
    with pytest.raises(SettingsError, match=message):
        gk.add_subwords(gk.WordVectors(words, np.eye(2)), output=tmp_path / "model", **options)
    assert not any(tmp_path.iterdir())


def test_model_is_replaced_only_with_overwrite(tmp_path):
    path = tmp_path / "model"
    gk.add_subwords(make_inflected_vectors(), output=path)
    with pytest.raises(OutputExistsError):
        gk.add_subwords(path, output=path)
    gk.add_subwords(path, max_ngram_length=4, output=path, overwrite=True)
    assert gk.load(path).subwords.lengths == (3, 4)


def test_command_equals_the_python_function(cli):
    make_inflected_vectors().export("vectors.txt")
    result = cli("add-subwords", "vectors.txt", "-o", "model", "--min-ngram-length", 2, "--limit", 40)
    assert result.out.startswith("Saved 40 words")
    expected = gk.add_subwords("vectors.txt", min_ngram_length=2, limit=40)
    assert np.array_equal(gk.load("model")["froglet"], expected["froglet"])
    assert "2 to 5 characters" in cli("info", "model").out
    assert json.loads(cli("add-subwords", "model", "-o", "other", "--json").out)["words"] == 40
    result = cli("add-subwords", "model", "-o", "invalid", "--min-ngram-length", 9)
    assert (result.status, Path("invalid").exists()) == (1, False)
    assert "--min-ngram-length 9 exceeds --max-ngram-length 5" in result.err
