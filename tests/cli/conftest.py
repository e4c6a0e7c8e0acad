import pytest

from support.corpora import generate_topic_documents


@pytest.fixture
def corpus_path(tmp_path):
    """A small corpus in the file "text" of the `cli` fixture's working directory."""
    (tmp_path / "text").write_text("\n".join(generate_topic_documents()))
    return tmp_path / "text"
