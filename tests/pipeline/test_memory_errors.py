"""Data that cannot stream is rejected before it is loaded, with a budget that is then sufficient."""

import re

import numpy as np
import pytest

import glovekit as gk
from glovekit.config import ResourceSettings
from glovekit.cooccurrence import stanford
from glovekit.cooccurrence.counts import Counts
from glovekit.corpus import vocabulary_budget
from glovekit.errors import TooLargeError
from glovekit.io.spill import SpillArray
from glovekit.runtime import budget
from support.corpora import generate_zipf_documents
from support.results import read_directory

WORDS = [f"w{index}" for index in range(5000)]


@pytest.fixture(autouse=True)
def remove_minimum_budgets(monkeypatch, tmp_path):
    monkeypatch.setattr(budget, "ALWAYS_ALLOWED_BYTES", 0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved_model():
    matrix = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    gk.WordVectors(WORDS, matrix, word_counts=np.arange(len(WORDS), 0, -1)).save("model")
    return "model"


def get_suggested_budget(run, memory="500KB"):
    with pytest.raises(TooLargeError, match=r"need [\d.]+ MB of memory, and the budget is") as error:
        run(memory=memory)
    return re.search(r"`memory='(\d+MB)'`", str(error.value))[1]


def forbid_loading(patch, cls):
    patch.setattr(cls, "read", lambda *_: pytest.fail(f"{cls.__name__} was loaded"))


@pytest.mark.parametrize("vocabulary", [None, WORDS], ids=["union", "supplied"])
def test_merge_rejects_large_shards_before_loading(tmp_path, monkeypatch, vocabulary):
    for index, words in enumerate([WORDS[:3000], WORDS[2000:]]):
        gk.count([words], min_count=1, window=2, vocabulary=vocabulary, output=f"shard{index}")

    def merge(output="small", **options):
        return gk.merge("shard0", "shard1", output=output, **options)

    with monkeypatch.context() as patch:
        forbid_loading(patch, Counts)
        suggested_budget = get_suggested_budget(merge)
    merge(memory=suggested_budget)
    merge("large")
    assert read_directory(tmp_path / "small") == read_directory(tmp_path / "large")


@pytest.mark.parametrize(("shift", "expected"), [(1000, "5MB"), (200, "2MB")])
def test_merge_budget_follows_distinct_words(shift, expected):
    shards = [gk.count([range(shift * index, shift * index + 1000)], min_count=1, window=1) for index in range(20)]
    assert get_suggested_budget(lambda **options: gk.merge(shards, **options)) == expected
    assert len(gk.merge(shards, memory=expected).words) == 19 * shift + 1000


@pytest.mark.parametrize("options", [{}, {"output": "extended"}, {"corpus": generate_zipf_documents(20_000, 300)}])
def test_infer_rejects_large_model_before_loading(saved_model, monkeypatch, options):
    def infer(**resources):
        return gk.infer(saved_model, "new", ["w1 w2 new w3"], overwrite=True, **options, **resources)

    with monkeypatch.context() as patch:
        forbid_loading(patch, gk.WordVectors)
        suggested_budget = get_suggested_budget(infer)
    assert infer(memory=suggested_budget)["new"].tobytes() == infer()["new"].tobytes()


def test_stability_rejects_largest_model_before_loading(saved_model, monkeypatch):
    gk.load(saved_model, limit=100).save("small")
    with monkeypatch.context() as patch:
        forbid_loading(patch, gk.WordVectors)
        suggested_budget = get_suggested_budget(lambda **options: gk.stability(["small", saved_model], **options))
    assert gk.stability(["small", saved_model], memory=suggested_budget).fits == 2


def test_stability_rejects_large_init_before_loading(saved_model, monkeypatch):
    def run(**options):
        return gk.stability(generate_zipf_documents(3000, 50), init=saved_model, samples=2, epochs=1, **options)

    with monkeypatch.context() as patch:
        forbid_loading(patch, gk.WordVectors)
        suggested_budget = get_suggested_budget(run)
    assert run(memory=suggested_budget).fits == 2


@pytest.mark.parametrize("source", ["counts", "records.bin"])
def test_fit_rejects_large_counts_before_loading(monkeypatch, source):
    gk.export(gk.count([WORDS], min_count=1, window=2, output="counts"), "records.bin")

    def fit(**options):
        return gk.fit(source, dim=8, epochs=1, **options)

    with monkeypatch.context() as patch:
        patch.setattr("glovekit.api.building.load_counts", lambda *_, **__: pytest.fail("the counts were loaded"))
        suggested_budget = get_suggested_budget(fit)
    assert fit(memory=suggested_budget).matrix.tobytes() == fit().matrix.tobytes()


@pytest.mark.parametrize("command", ["fit", "infer", "stability"])
def test_large_vector_file_is_rejected_while_loading(saved_model, monkeypatch, command):
    gk.export(saved_model, "vectors.txt")
    documents = generate_zipf_documents(20_000, 300)
    run = {
        "fit": lambda **options: gk.fit(gk.count(documents), init="vectors.txt", epochs=1, **options),
        "infer": lambda **options: gk.infer("vectors.txt", "new", ["w1 new"], corpus=documents, **options),
        "stability": lambda **options: gk.stability(["vectors.txt"] * 2, models=True, **options),
    }[command]
    with monkeypatch.context() as patch:
        patch.setattr(gk.WordVectors, "__init__", lambda *_, **__: pytest.fail("the file was loaded"))
        suggested_budget = get_suggested_budget(run)
    run(memory=suggested_budget)


@pytest.mark.parametrize("command", ["train", "count", "vocab", "stability"])
def test_large_vocabulary_file_is_rejected_before_loading(tmp_path, monkeypatch, command):
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    monkeypatch.setattr("glovekit.text.word_lists.read_vocabulary", lambda *_: pytest.fail("the file was loaded"))
    get_suggested_budget(lambda **options: getattr(gk, command)(["w1 w2"], vocabulary="words.txt", **options))


def test_large_supplied_vocabulary_is_rejected():
    def count(**options):
        return gk.count(["w1 w2"], vocabulary=WORDS, **options)

    assert count(memory=get_suggested_budget(count)).words == WORDS


def test_required_budget_grows_with_word_length(monkeypatch):
    monkeypatch.setattr(vocabulary_budget, "MIN_TABLE_BYTES", 2_500_000)

    def count(prefix="long" * 25, **options):
        return gk.count([[prefix + word] * 2 for word in WORDS], min_count=1, **options)

    assert len(count("", memory="500KB").words) == len(count(memory=get_suggested_budget(count)).words)


@pytest.mark.parametrize("context", ["both", "left"])
def test_external_sort_of_records_gives_same_counts(tmp_path, monkeypatch, context):
    expected = gk.count(generate_zipf_documents(5000, 200), context=context)
    gk.export(expected, "records.bin")
    entries = np.fromfile("records.bin", stanford.RECORD)
    zeros = np.array([(len(expected.words), len(expected.words), 0)], stanford.RECORD)
    np.random.default_rng(0).permutation(np.concatenate([entries, entries, zeros])).tofile("records.bin")
    monkeypatch.setattr(stanford, "_RECORDS_PER_CHUNK", 1000)
    monkeypatch.setattr(stanford, "_RANGE_NNZ", 1000)
    monkeypatch.setattr(stanford.MultipassSorter, "sort_rows", lambda *_: pytest.fail("sorted in memory"))
    rows = np.arange(len(expected.words), dtype=np.int32)
    records = stanford.RecordFile(tmp_path / "records.bin", tmp_path / "records.vocab.txt", rows)
    workspace = budget.Workspace(ResourceSettings(memory="10KB"))
    matrix = stanford.sort_records(records, lambda _, dtype: SpillArray(dtype), workspace)
    assert (matrix.symmetric, matrix.nnz) == (context == "both", expected.nnz)
    assert (Counts(expected.vocabulary, matrix, {}).to_scipy() != 2 * expected.to_scipy()).nnz == 0
