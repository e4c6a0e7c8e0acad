"""The commands that query a model: nearest neighbors, analogies and cosine similarity."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from glovekit.cli import options
from glovekit.cli.output.messages import print_message
from glovekit.cli.output.results import print_json, print_result

if TYPE_CHECKING:
    from glovekit.text.tokenizers import Word
    from glovekit.vectors.word_vectors import Neighbor, WordVectors


def similar(
    model: Path,
    words: list[str],
    /,
    *,
    k: options.ResultCount = 10,
    minus: Annotated[list[str] | None, options.VARIADIC] = None,
    each: bool = False,
    loading: options.Loading = options.DEFAULT_LOADING,
    json: options.Json = False,
) -> None:
    """List the nearest neighbors of a word, or of the sum of several words.

    Args:
        model: A saved model or a vector file.
        words: The words to sum.
        k: The number of neighbors to list.
        minus: The words to subtract, as in: paris italy --minus france
        each: List the neighbors of each word instead of their sum.
    """
    vectors = loading.load_vectors(model)
    positive, negative = vectors.lookup.parse_keys(words), vectors.lookup.parse_keys(minus or [])
    queries = [[key] for key in positive] if each else [positive]
    neighbor_lists = vectors.most_similar_batch(queries, k, minus=[negative] * len(queries))
    _report_built_words(vectors, positive + negative)
    if not each:
        _print_neighbors(neighbor_lists[0], json)
        return
    results = dict(zip(words, neighbor_lists, strict=True))
    rows = ((query, word, f"{score:.4f}") for query, neighbors in results.items() for word, score in neighbors)
    print_result(json, results, rows, "  >")


def analogy(
    model: Path,
    a: str,
    b: str,
    c: str,
    /,
    *,
    k: options.ResultCount = 10,
    method: options.AnalogyScoring = "3cosadd",
    loading: options.Loading = options.DEFAULT_LOADING,
    json: options.Json = False,
) -> None:
    """Solve the analogy "A is to B as C is to what?", as in: man king woman

    Args:
        model: A saved model or a vector file.
        a: The first word of the example pair.
        b: The second word of the example pair.
        c: The first word of the pair to complete.
        k: The number of answers to list.
    """
    vectors = loading.load_vectors(model)
    keys = vectors.lookup.parse_keys([a, b, c])
    [answers] = vectors.analogy_batch([keys], k, method=method)
    _report_built_words(vectors, keys)
    _print_neighbors(answers, json)


def similarity(
    model: Path, a: str, b: str, /, *, loading: options.Loading = options.DEFAULT_LOADING, json: options.Json = False
) -> None:
    """Print the cosine similarity of two words.

    Args:
        model: A saved model or a vector file.
        a: The first word.
        b: The second word.
    """
    vectors = loading.load_vectors(model)
    keys = vectors.lookup.parse_keys([a, b])
    cosine = vectors.similarity(*keys)
    _report_built_words(vectors, keys)
    if json:
        print_json(cosine)
    else:
        print(f"{cosine:.4f}")


def _report_built_words(vectors: "WordVectors", keys: "list[Word]") -> None:
    """Name the out-of-vocabulary words of a query that has succeeded."""
    for key in dict.fromkeys(keys):
        if key not in vectors:
            print_message(f"{key!r} is not in the vocabulary, so its vector was built from character n-grams.")


def _print_neighbors(neighbors: "list[Neighbor]", as_json: bool) -> None:
    print_result(as_json, neighbors, ((word, f"{score:.4f}") for word, score in neighbors), " >")


COMMANDS = (similar, analogy, similarity)
