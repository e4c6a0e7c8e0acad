from dataclasses import replace

import pytest

import glovekit as gk
from glovekit.config import FitSettings
from glovekit.runtime.budget import Workspace
from glovekit.training import tiling
from glovekit.training.hyperparameters import choose_hyperparameters
from support.backends import backend  # noqa: F401
from support.corpora import generate_zipf_documents


@pytest.fixture(scope="session")
def medium_counts():
    """Enough nonzero entries for thousands of GPU lanes."""
    return gk.count(generate_zipf_documents(60_000, 3000), min_count=1)


@pytest.fixture(params=["both", "left"])
def small_counts(request):
    return gk.count(generate_zipf_documents(2000, 150), window=4, min_count=1, context=request.param)


@pytest.fixture
def build_small_tiles(small_counts, monkeypatch):
    """A function from fit options to hyperparameters and the tiles of `small_counts`, with sampling."""
    monkeypatch.setattr(tiling, "_MIN_ROW_BLOCK_ENTRIES", 512)
    monkeypatch.setattr(tiling, "_TILE_ENTRIES", 100)

    def build_tiles(**options):
        settings = FitSettings(x_max=10, epochs=100, **options)
        hyperparameters = replace(choose_hyperparameters(small_counts.matrix, settings), sampling_weight=0.5)
        tiles = tiling.build_tiles(small_counts.matrix, hyperparameters, Workspace())
        assert len(tiles.row_blocks) > 3
        assert tiles.column_block_count > 3
        return hyperparameters, tiles

    return build_tiles
