import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import glovekit as gk
from glovekit.errors import CorpusError, QueryError, SettingsError, UnknownOptionError, UnknownWordError
from glovekit.pipeline import Pipeline
from support.corpora import TOPICS, generate_topic_documents

OPTIONS = {"dim": 8, "window": 5, "epochs": 30}
PAIRS = [("frog", "toad"), ("frog", "iron")]


def test_identical_models_have_full_overlap_and_zero_width_intervals(topic_vectors):
    result = gk.stability([topic_vectors] * 5, pairs=PAIRS)
    assert (result.fits, result.overlap) == (5, 1)
    assert [word.word for word in result.words] == ["frog", "toad", "iron"]
    pair = result.pairs[0]
    assert [pair.low, pair.cosine, pair.high] == pytest.approx([topic_vectors.similarity("frog", "toad")] * 3)
    assert gk.stability([topic_vectors] * 5).overlap == 1


def test_intervals_and_overlaps_match_reference():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(40, 20))
    models = [gk.WordVectors(list(range(40)), matrix + 0.4 * rng.normal(size=matrix.shape)) for _ in range(6)]
    model_without_word = gk.WordVectors(list(range(1, 40)), matrix[1:])
    result = gk.stability([*models, model_without_word], pairs=[(0, 1)], words=0, k=5, confidence=0.8)

    cosines = [model.similarity(0, 1) for model in models]
    interval = stats.t.interval(0.8, 5, np.mean(cosines), np.std(cosines, ddof=1))
    assert result.pairs[0].cosines == pytest.approx(cosines)
    assert (result.pairs[0].low, result.pairs[0].high) == pytest.approx(interval)
    neighbor_sets = [{neighbor.word for neighbor in model.most_similar(0, 5)} for model in models]
    (word,) = result.words
    assert word.overlap == pytest.approx(np.mean([len(a & b) / 5 for a, b in combinations(neighbor_sets, 2)]))
    assert word.low < word.overlap < word.high
    assert word.fits == 6
    for neighbor, fraction in word.neighbors:
        assert fraction == sum(neighbor in neighbors for neighbors in neighbor_sets) / 6


def test_refits_separate_related_from_unrelated_pair_deterministically():
    documents = generate_topic_documents()
    result = gk.stability(iter(documents), pairs=PAIRS, samples=5, k=7, **OPTIONS)
    related, unrelated = result.pairs
    assert related.cosine == pytest.approx(gk.train(documents, **OPTIONS).similarity("frog", "toad"))
    assert unrelated.low < unrelated.high < related.low < related.high
    assert len(set(related.cosines)) == 5
    assert dict(result.words[0].neighbors) == dict.fromkeys(TOPICS["animals"][1:], 1)
    repeated = gk.stability(documents, pairs=PAIRS, samples=5, k=7, threads=1, **OPTIONS)
    assert (repeated.pairs, repeated.words) == (result.pairs, result.words)


@pytest.mark.parametrize("objective", ["glove", "pmi"])
def test_refits_keep_vocabulary_and_automatic_hyperparameters(monkeypatch, objective):
    models, original_fit = [], Pipeline.fit

    def record_fit(*arguments, **options):
        models.append(original_fit(*arguments, **options))
        return models[-1]

    monkeypatch.setattr(Pipeline, "fit", record_fit)
    documents = [*generate_topic_documents(150), "frog axolotl toad"]
    result = gk.stability(documents, pairs=[("frog", "axolotl")], samples=6, dim=4, min_count=1, objective=objective)
    full_model, *refits = models
    for refit in refits:
        assert refit.words == full_model.words
        differing_keys = {key for key, value in full_model.settings.items() if refit.settings.get(key) != value}
        assert differing_keys <= {"seed", "counts_digest", "tokens"}
    assert len({model.settings["seed"] for model in models}) == 7

    fits_with_word = sum(refit.word_counts[refit.index("axolotl")] > 0 for refit in refits)
    assert 0 < fits_with_word < 6
    assert len(result.pairs[0].cosines) == result.words[1].fits == fits_with_word


def test_word_in_only_one_model_has_no_interval(topic_vectors):
    result = gk.stability([topic_vectors, gk.WordVectors(["x"], np.ones((1, 2)))], pairs=PAIRS)
    assert (result.pairs[0].low, result.words[0].overlap, result.overlap) == (None, None, None)


def test_result_does_not_depend_on_memory_budget():
    documents = [line for document in generate_topic_documents(300) for line in (document, "frog", "")]
    small, large = (gk.stability(documents, pairs=PAIRS, samples=2, memory=size, **OPTIONS) for size in ("2KB", "1GB"))
    assert (small.pairs, small.words) == (large.pairs, large.words)


def test_refits_support_pmi_objective_and_pretrained_vectors(topic_vectors, tmp_path):
    documents = generate_topic_documents(300)
    related, unrelated = gk.stability(documents, pairs=PAIRS, samples=3, objective="pmi", **OPTIONS).pairs
    assert unrelated.high < related.low
    topic_vectors.save(tmp_path / "init")
    anchored = gk.stability(documents, pairs=PAIRS, samples=3, init=tmp_path / "init", anchor=1e4, epochs=30)
    assert anchored.pairs[1].cosines == pytest.approx([topic_vectors.similarity("frog", "iron")] * 3, abs=0.02)


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"pairs": [("frog", "taod")]}, UnknownWordError, "Did you mean 'toad'"),
        ({"pairs": ["frog", "toad"]}, QueryError, "must have 2 words"),
        ({"words": ["unheard"]}, UnknownWordError, "not in the vocabulary"),
        ({"samples": 1}, SettingsError, "`samples` must be"),
        ({"confidence": 95}, SettingsError, "below 1"),
        ({"stretch": 5, "context": "document"}, SettingsError, "Omit `stretch`"),
        ({"dimm": 5}, UnknownOptionError, "Did you mean 'dim'"),
        ({}, CorpusError, "at least 10 documents, and the corpus has 9"),
    ],
)
def test_invalid_arguments_raise_before_any_fit(options, error_type, message, monkeypatch):
    monkeypatch.setattr(Pipeline, "fit", lambda *_, **__: pytest.fail("a model was fitted"))
    with pytest.raises(error_type, match=message):
        gk.stability(generate_topic_documents(9), **options)


def test_stability_of_models_rejects_single_model_and_training_options(topic_vectors):
    with pytest.raises(SettingsError, match="from 2 to"):
        gk.stability(topic_vectors)
    with pytest.raises(SettingsError, match="compared without refitting"):
        gk.stability([topic_vectors] * 2, dim=5)
    with pytest.raises(SettingsError, match="compared without refitting"):
        gk.stability([topic_vectors] * 2, vocabulary=np.array(["frog", "toad"]))


def test_stability_command_resamples_blocks_of_single_document(cli):
    Path("one-line.txt").write_text(" ".join(sorted(generate_topic_documents(300), key=lambda line: min(line.split()))))
    options = ["--samples", 3, "--dim", 8, "--epochs", 20]
    status, out, err = cli("stability", "one-line.txt", "--pairs", "frog", "toad", "Iron", "gold", *options)
    assert status == 0
    assert [line.split()[:2] for line in out.splitlines()[1:3]] == [["frog", "toad"], ["iron", "gold"]]
    assert "72 blocks of up to 50 tokens" in err
    assert err.count("Fitting") == 1


def test_stability_command_compares_saved_models_and_vector_files(cli, topic_vectors):
    gk.WordVectors(list(range(len(topic_vectors))), topic_vectors.matrix).save("model")
    report = json.loads(cli("stability", "model", "model", "--pairs", 1, 2, "--json").out)
    assert (report["overlap"], report["pairs"][0]["a"]) == (1, 1)
    topic_vectors.export("vectors.txt")
    assert json.loads(cli("stability", "vectors.txt", "vectors.txt", "--models", "--json").out)["overlap"] == 1


def test_vector_files_are_not_fitted_as_text(cli):
    Path("a.txt").write_text("frog 0.5 1\ntoad 0.25 2\n")
    assert "add --models" in cli("stability", "a.txt", "a.txt").err
    Path("baskets.txt").write_text("1 2 3\n2 3 4\n")
    assert "add --models" not in cli("stability", "baskets.txt").err
