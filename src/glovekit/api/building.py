"""The public functions that build co-occurrence counts and models."""

import os
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from glovekit.config import (
    Context,
    CorpusFormat,
    Device,
    DocumentUnit,
    FitSettings,
    ObjectiveName,
    ResourceSettings,
    TextSettings,
    TokenizerOption,
    Weighting,
    WindowSettings,
    WordsOption,
    document_options,
)
from glovekit.cooccurrence.assembly import create_spill_factory
from glovekit.cooccurrence.counts import Counts
from glovekit.corpus.source import Corpus, CorpusSource
from glovekit.corpus.vocabulary_budget import check_vocabulary_file
from glovekit.errors import MergeError, SettingsError
from glovekit.io.paths import PathLike
from glovekit.pipeline import Pipeline
from glovekit.text.vocabulary import Vocabulary, validate_words
from glovekit.training.loop import OnEpoch
from glovekit.vectors.loading import Model, load_counts, measure_counts
from glovekit.vectors.word_vectors import WordVectors

if TYPE_CHECKING:
    from distributed import Client


@document_options
def train(
    corpus: Corpus,
    *,
    cluster: "str | Client | None" = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    on_epoch: OnEpoch | None = None,
    tokenizer: TokenizerOption = "auto",
    encoding: str = "utf-8",
    column: str | None = None,
    corpus_format: CorpusFormat = "auto",
    document: DocumentUnit = "line",
    min_count: int | None = None,
    max_vocab: int | None = None,
    vocabulary: WordsOption | None = None,
    stop_words: WordsOption | None = None,
    phrases: bool | None = None,
    phrase_threshold: float = 0.5,
    window: int = 15,
    context: Context = "both",
    weighting: Weighting = "harmonic",
    objective: ObjectiveName | None = None,
    dim: int | None = None,
    epochs: int | None = None,
    x_max: float | None = None,
    alpha: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    init: Model | None = None,
    anchor: float = 0.0,
    keep_pretrained: bool = False,
    device: Device = "cpu",
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> WordVectors:
    """Count the co-occurrences of a corpus, and fit word vectors to them.

    Parameters
    ----------
    corpus : path or iterable
        A string or Path names a file, a directory or a glob pattern. In any other iterable, a Path is a file, a string
        is the text of a document, and a list is its tokens.
    cluster : str or distributed.Client, optional
        The address of a Dask scheduler, or a client, whose workers run the stages.
    output : path, optional
        The directory to save the model in. A long run keeps checkpoints beside it.
    overwrite : bool, default=False
        Replace an existing model in `output`.
    resume : bool, default=False
        Continue from the checkpoint of an interrupted run with the same arguments.
    on_epoch : callable, optional
        Called with an `Epoch` after each epoch.
    {options}

    Returns
    -------
    WordVectors
        The sum of the word and context vectors, with the most frequent word first.

    Raises
    ------
    DivergenceError
        If the loss diverges.
    GlovekitError
        If an option or the corpus is invalid, `output` exists, or the job exceeds the memory budget or the free disk.

    Examples
    --------
    >>> import glovekit as gk
    >>> vectors = gk.train(["ice is solid", "steam is gas"] * 20, dim=8)
    >>> vectors["ice"].shape
    (8,)
    """
    arguments = locals()
    text, counting = TextSettings.from_arguments(arguments), WindowSettings.from_arguments(arguments)
    fitting, resources = FitSettings.from_arguments(arguments), ResourceSettings.from_arguments(arguments)
    _validate_callback(on_epoch)
    check_vocabulary_file(text, resources)
    source = CorpusSource(corpus, text)
    with Pipeline(
        "model", resources, source=source, cluster=cluster, output=output, overwrite=overwrite, resume=resume
    ) as pipeline:
        return pipeline.train(text, counting, fitting, on_epoch)


@document_options
def count(
    corpus: Corpus,
    *,
    cluster: "str | Client | None" = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    tokenizer: TokenizerOption = "auto",
    encoding: str = "utf-8",
    column: str | None = None,
    corpus_format: CorpusFormat = "auto",
    document: DocumentUnit = "line",
    min_count: int | None = None,
    max_vocab: int | None = None,
    vocabulary: WordsOption | None = None,
    stop_words: WordsOption | None = None,
    phrases: bool | None = None,
    phrase_threshold: float = 0.5,
    window: int = 15,
    context: Context = "both",
    weighting: Weighting = "harmonic",
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> Counts:
    """Build the word co-occurrence matrix of a corpus.

    Parameters
    ----------
    corpus : path or iterable
        As for `train`.
    cluster : str or distributed.Client, optional
        The address of a Dask scheduler, or a client, whose workers run the stages.
    output : path, optional
        The directory that the entries are written to as they are counted.
    overwrite : bool, default=False
        Replace existing counts in `output`.
    resume : bool, default=False
        Continue from the checkpoint of an interrupted run with the same arguments.
    {options}

    Returns
    -------
    Counts
        The co-occurrence matrix and its vocabulary.

    Raises
    ------
    GlovekitError
        If an option or the corpus is invalid, `output` exists, or the job exceeds the memory budget or the free disk.

    Examples
    --------
    >>> import glovekit as gk
    >>> gk.count(["ice is solid"], min_count=1).to_scipy().toarray()
    array([[0. , 1. , 0.5],
           [1. , 0. , 1. ],
           [0.5, 1. , 0. ]])
    """
    arguments = locals()
    text, counting = TextSettings.from_arguments(arguments), WindowSettings.from_arguments(arguments)
    resources = ResourceSettings.from_arguments(arguments)
    check_vocabulary_file(text, resources)
    source = CorpusSource(corpus, text)
    with Pipeline(
        "counts", resources, source=source, cluster=cluster, output=output, overwrite=overwrite, resume=resume
    ) as pipeline:
        return pipeline.count(text, counting)


@document_options
def fit(
    counts: Any,
    *,
    words: Iterable[Any] | None = None,
    cluster: "str | Client | None" = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    on_epoch: OnEpoch | None = None,
    objective: ObjectiveName | None = None,
    dim: int | None = None,
    epochs: int | None = None,
    x_max: float | None = None,
    alpha: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    init: Model | None = None,
    anchor: float = 0.0,
    keep_pretrained: bool = False,
    device: Device = "cpu",
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> WordVectors:
    """Fit word vectors to a co-occurrence matrix.

    Parameters
    ----------
    counts : Counts, path or matrix
        The result of `count`, its directory, a file of Stanford's records, or a square NumPy, SciPy or pandas matrix.
    words : iterable, optional
        The label of each row of a matrix. By default the labels of a DataFrame, or the row indices.
    cluster : str or distributed.Client, optional
        The address of a Dask scheduler, or a client, whose workers train the model.
    output : path, optional
        The directory to save the model in. A long run keeps checkpoints beside it.
    overwrite : bool, default=False
        Replace an existing model in `output`.
    resume : bool, default=False
        Continue from the checkpoint of an interrupted run with the same arguments.
    on_epoch : callable, optional
        Called with an `Epoch` after each epoch.
    {options}

    Returns
    -------
    WordVectors
        The sum of the word and context vectors, in the order of the matrix rows.

    Raises
    ------
    DivergenceError
        If the loss diverges.
    GlovekitError
        If an option or the matrix is invalid, `output` exists, or the model exceeds the memory budget or the free disk.

    Examples
    --------
    >>> import glovekit as gk
    >>> gk.fit([[0, 4, 1], [4, 0, 2], [1, 2, 0]], words=["ice", "is", "solid"], dim=8).matrix.shape
    (3, 8)
    """
    fitting, resources = FitSettings.from_arguments(locals()), ResourceSettings.from_arguments(locals())
    _validate_callback(on_epoch)
    with Pipeline("model", resources, cluster=cluster, output=output, overwrite=overwrite, resume=resume) as pipeline:
        fitting, workspace = pipeline.prepare_fit(fitting, measure_counts(counts)), pipeline.workspace
        if not isinstance(counts, Counts | str | os.PathLike):
            from glovekit.cooccurrence.conversion import (
                convert_sparse_matrix,
                get_labels,
                validate_matrix,
                warn_if_one_sided,
            )

            sparse_matrix = validate_matrix(counts)
            warn_if_one_sided(sparse_matrix)
            matrix = convert_sparse_matrix(sparse_matrix)
            del sparse_matrix
            labels = validate_words(get_labels(counts, words), matrix.row_count)
            counts = Counts(Vocabulary(labels, np.zeros(len(labels), np.int64)), matrix, {})
        elif words is not None:
            raise SettingsError("`words` labels the rows of a matrix, but these counts have their own vocabulary.")
        create_array = create_spill_factory(workspace.counts_memory, workspace)
        counts = load_counts(counts, create_array=create_array, workspace=workspace, verify=False)
        counts.verify_checksums(pipeline.executor.hash_ranges)
        return pipeline.fit(counts, fitting, on_epoch)


@document_options
def merge(
    *counts: Counts | PathLike | Iterable[Counts | PathLike],
    output: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    memory: str | float | None = None,
    temp_dir: PathLike | None = None,
) -> Counts:
    """Sum co-occurrence counts, with exactly the result of one pass over all their text.

    Parameters
    ----------
    *counts : Counts, path or iterable of them
        Counts with equal settings, and either one shared `vocabulary` or no word removed.
    output : path, optional
        The directory to save the sum in.
    overwrite : bool, default=False
        Replace existing counts in `output`.
    {options}

    Returns
    -------
    Counts
        The summed matrix, over the union of the vocabularies.

    Raises
    ------
    GlovekitError
        If the counts are incompatible or damaged, `output` exists, or the vocabulary exceeds the memory budget.

    Examples
    --------
    >>> import glovekit as gk
    >>> gk.merge(gk.count(["ice is solid"], min_count=1), gk.count(["steam is gas"], min_count=1)).words
    ['is', 'gas', 'ice', 'solid', 'steam']
    """
    from glovekit.cooccurrence.merge import merge_counts

    resources = ResourceSettings.from_arguments(locals())
    inputs: list[Any] = []
    for item in counts:
        inputs += item if isinstance(item, Iterable) and not isinstance(item, str) else [item]
    if not inputs or not all(isinstance(item, Counts | str | os.PathLike) for item in inputs):
        raise MergeError("`counts` must be one or more Counts, or their paths.")
    shards = [
        (f"shard {number}" if isinstance(item, Counts) else os.fspath(item), partial(load_counts, item))
        for number, item in enumerate(inputs, 1)
    ]
    with Pipeline("counts", resources, output=output, overwrite=overwrite) as pipeline:
        return pipeline.save_counts(partial(merge_counts, shards, pipeline.workspace))


def _validate_callback(on_epoch: object) -> None:
    if on_epoch is not None and not callable(on_epoch):
        raise SettingsError(f"`on_epoch` must be a function of one argument, not {on_epoch!r}.")
