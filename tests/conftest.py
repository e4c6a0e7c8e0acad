from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import glovekit as gk
from glovekit.cli.app import run
from support.checkpoints import use_frequent_checkpoints
from support.clusters import DaskProcesses
from support.corpora import generate_topic_documents, generate_zipf_documents

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, with the test's own directory as the working directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def frequent_checkpoints():
    with use_frequent_checkpoints():
        yield


@pytest.fixture(scope="session")
def real_data():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real corpora and evaluation sets are not in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def shared_processes(tmp_path_factory):
    with DaskProcesses(tmp_path_factory.mktemp("dask")) as processes:
        yield processes


@pytest.fixture
def cluster(shared_processes, tmp_path, monkeypatch):
    """A scheduler and two workers. The test runs in tmp_path, and must leave no scratch directory there."""
    monkeypatch.chdir(tmp_path)
    shared_processes.scale(2)
    yield shared_processes
    assert not list(tmp_path.rglob(".glovekit-cluster-*"))


@pytest.fixture(scope="session")
def large_counts():
    """Enough nonzero entries for several row blocks and column blocks, and for low-weight entries to be sampled."""
    counts = gk.count(generate_zipf_documents(200_000, 5000), min_count=1)
    assert counts.nnz > 1_000_000
    return counts


@pytest.fixture(scope="session")
def topic_counts():
    return gk.count(generate_topic_documents(), window=5)


@pytest.fixture(scope="session")
def topic_vectors(topic_counts):
    return gk.fit(topic_counts, dim=16)
