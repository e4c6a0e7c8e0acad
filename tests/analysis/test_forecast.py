import lzma

import numpy as np
import pytest

import glovekit as gk
from glovekit.analysis.forecast import compute_forecast
from support.corpora import generate_zipf_documents


@pytest.mark.parametrize("documents", [["a b"], ["a a"], ["a b c d e f g"], ["a b a b"] * 99, ["a b", "c"]])
@pytest.mark.parametrize("context", ["both", "left", "document"])
def test_forecast_from_tiny_corpus_is_between_current_and_dense_nnz(documents, context):
    counts = gk.count(documents, context=context, min_count=1)
    current, *scaled = gk.info(counts)["forecast"]
    assert current["cells"] == counts.nnz
    assert all(current["cells"] <= row["cells"] <= row["words"] ** 2 for row in scaled)


@pytest.mark.parametrize("options", [{}, {"max_vocab": 1500}, {"window": 2, "context": "left"}])
def test_forecast_matches_counts_of_synthetic_text(options):
    ranks = np.random.default_rng(0).zipf(1.4, (5000, 100))
    documents = [" ".join(map(str, row)) for row in ranks.tolist()]
    full_counts = gk.count(documents, min_count=2, **options)
    forecast = compute_forecast(gk.count(documents[:500], min_count=2, **options), 10, 50)
    assert forecast.cells == pytest.approx(full_counts.nnz, rel=0.25)
    assert forecast.words == pytest.approx(len(full_counts.words), rel=0.25)


def test_forecast_matches_counts_of_real_text(real_data):
    documents = lzma.decompress((real_data / "wiki-en-raw.txt.xz").read_bytes()).decode().splitlines()
    sample_counts, full_counts = (
        gk.count(text, min_count=5) for text in (documents[: len(documents) // 10], documents)
    )
    forecast = compute_forecast(sample_counts, full_counts.settings["tokens"] / sample_counts.settings["tokens"], 50)
    assert forecast.cells == pytest.approx(full_counts.nnz, rel=0.25)


def test_disk_forecast_matches_saved_size(tmp_path):
    counts = gk.count(generate_zipf_documents(100_000, 2000), output=tmp_path / "counts")
    gk.fit(counts, dim=16, epochs=1, output=tmp_path / "model")
    saved_bytes = sum(path.stat().st_size for path in tmp_path.glob("*/*"))
    assert compute_forecast(counts, 1, 16).disk == pytest.approx(saved_bytes, rel=0.1)
