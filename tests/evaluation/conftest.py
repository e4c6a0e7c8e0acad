import numpy as np
import pytest

import glovekit as gk
from glovekit.datasets import downloads
from support.evaluation_sets import format_pairs


@pytest.fixture
def vectors():
    """A model that covers all of PAIRS but the last, with a Spearman correlation of 0.5."""
    angles = np.array([0, 0.2, 0.5, 1.4, 2.1])
    return gk.WordVectors(["tiger", "cat", "dog", "car", "road"], np.c_[np.cos(angles), np.sin(angles)])


@pytest.fixture
def write_set(tmp_path):
    def write_file(content, name="set.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file


@pytest.fixture(autouse=True)
def downloaded_names(monkeypatch, write_set):
    """The names of the requested standard sets. Each resolves to the same local file, with no network access."""
    names = []

    def record_download(name):
        names.append(name)
        return write_set(format_pairs(), "standard.txt")

    monkeypatch.setattr(downloads, "download", record_download)
    return names
