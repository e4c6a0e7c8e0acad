"""Adding out-of-vocabulary lookup to finished vectors."""

from contextlib import nullcontext

from glovekit.config import ResourceSettings
from glovekit.errors import SettingsError
from glovekit.io.paths import PathLike
from glovekit.runtime import progress, resources
from glovekit.storage import ArtifactWriter
from glovekit.vectors.loading import Model, load_vectors
from glovekit.vectors.ngram_regression import NgramRegression
from glovekit.vectors.subword_fitting import attach_subwords, choose_ngram_lengths
from glovekit.vectors.word_vectors import WordVectors


def add_subwords(
    model: Model,
    *,
    min_ngram_length: int | None = None,
    max_ngram_length: int | None = None,
    limit: int | None = None,
    encoding: str = "utf-8",
    threads: int | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> WordVectors:
    """Fit character n-gram vectors to any word vectors, so that out-of-vocabulary words get a vector too.

    The vector of every known word is unchanged. Any n-grams that `model` already has are replaced.

    Parameters
    ----------
    model : WordVectors or path
        The vectors, a saved model or a vector file.
    min_ngram_length, max_ngram_length : int, optional
        The range of characters in an n-gram. By default 3 to 5, or 1 to 2 for a Chinese vocabulary.
    limit : int, optional
        Use only the first `limit` words.
    encoding : str, default="utf-8"
        The character encoding of a vector file.
    threads : int, optional
        The number of threads, which does not affect the result. By default one for each core.
    output : path, optional
        The directory to save the result in.
    overwrite : bool, default=False
        Replace an existing model in `output`.

    Returns
    -------
    WordVectors
        The same words and vectors, with `subwords`.

    Raises
    ------
    SettingsError
        If an option is invalid, the vocabulary has integer keys, or no two words share an n-gram.
    OutputError
        If `output` exists or cannot be written.
    MissingFileError, FileFormatError
        If `model` does not exist or cannot be loaded.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["frog", "frogs", "iron", "irons"], [[1, 0], [9, 1], [0, 1], [1, 9]])
    >>> vectors = gk.add_subwords(vectors)
    >>> "froglet" in vectors, vectors.most_similar("froglet")[0].word
    (False, 'frog')
    """
    threads = resources.limit_thread_count(ResourceSettings(threads=threads).threads or resources.count_cores())
    # Entering the writer validates `output` before any work.
    with nullcontext() if output is None else ArtifactWriter(output, "model", overwrite=overwrite) as writer:
        vectors = load_vectors(model, limit=limit, encoding=encoding)
        lengths = choose_ngram_lengths(vectors.words, min_ngram_length, max_ngram_length)
        with progress.track_stage("Fitting n-grams", len(vectors), "words") as stage:
            regression = NgramRegression(list(map(str, vectors.words)), lengths, threads)
            if len(regression.hashes) == 0:
                raise SettingsError(
                    f"No two words share an n-gram of {lengths.min_length} to {lengths.max_length} characters, so "
                    "there is nothing to fit. Use a larger vocabulary, or decrease `min_ngram_length`."
                )
            vectors = attach_subwords(vectors, regression, lengths)
            stage.advance(len(vectors))
        if writer:
            vectors.write(writer)
    return vectors
