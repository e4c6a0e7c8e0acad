"""The public function that scores one or more models on evaluation sets."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glovekit.config import AnalogyMethod, validate_choice, validate_encoding, validate_integer
from glovekit.datasets import downloads
from glovekit.errors import SettingsError
from glovekit.evaluation.scoring import ModelScorer, Score
from glovekit.evaluation.sets import EvaluationSet, read_local_sets, read_set
from glovekit.io.paths import PathLike
from glovekit.vectors.loading import Model, load_vectors
from glovekit.vectors.terms import list_terms
from glovekit.vectors.word_vectors import WordVectors

_ENGLISH_SETS = ("google", "ws353", "simlex", "men", "rw")
_CHINESE_SETS = ("ca8-semantic", "ca8-morphological", "wordsim297")


def evaluate(
    models: Model | Sequence[Model] | Mapping[str, Model],
    sets: PathLike | Iterable[PathLike] | None = None,
    *more_sets: PathLike | Iterable[PathLike],
    method: AnalogyMethod = "3cosadd",
    normalize_features: bool = False,
    case_sensitive: bool = False,
    shared: bool = False,
    columns: Sequence[int] | None = None,
    limit: int | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Score word vectors by accuracy on analogy sets, and by Spearman's correlation on word similarity sets.

    Parameters
    ----------
    models : WordVectors, path, or a list or dict of them
        The models or vector files to score.
    sets : str, path or iterable of them, optional
        Files, directories, zip archives, or names of standard sets, which are downloaded on first use.
        By default the standard English or Chinese sets, according to the language of the first model.
    *more_sets : str, path or iterable of them
        Further sets.
    method : {"3cosadd", "3cosmul"}, default="3cosadd"
        The objective by which analogies are answered.
    normalize_features : bool, default=False
        First scale each dimension to unit length across the vocabulary, as the paper does for word similarity.
    case_sensitive : bool, default=False
        Distinguish words that differ only in letter case.
    shared : bool, default=False
        Score only the items that every model covers.
    columns : sequence of three int, optional
        The columns of the two words and the score in similarity files, counted from 1. By default they are detected.
    limit : int, optional
        Use only the first `limit` words of each model.
    encoding : str, default="utf-8"
        The character encoding of vector files, and of the sets that are passed as files.

    Returns
    -------
    dict
        The `Score` of each set, by its name. For a list or a dict of models, one such dict for each model, by its key,
        its path, or "model 1", "model 2" and so on.

    Raises
    ------
    GlovekitError
        If an option is invalid, a model or a set is missing or malformed, or a download fails.

    Examples
    --------
    >>> from pathlib import Path
    >>> import glovekit as gk
    >>> vectors = gk.WordVectors(["man", "king", "woman", "queen"], [[1, 0, 0], [1, 0, 1], [0, 1, 0], [0, 1, 1]])
    >>> _ = Path("analogies.txt").write_text("man king woman queen")
    >>> gk.evaluate(vectors, "analogies.txt")
    {'analogies.txt': Score(metric='accuracy', score=1.0, covered=1, total=1)}
    """
    validate_choice("method", method, AnalogyMethod)
    encoding = validate_encoding("encoding", encoding)
    column_numbers = [validate_integer("columns", number) for number in list_terms(() if columns is None else columns)]
    if columns is not None and not len(column_numbers) == len(set(column_numbers)) == 3:
        raise SettingsError(f"`columns` must be three different numbers, for two words and a score, not {columns!r}.")
    is_single_model = isinstance(models, WordVectors | str | os.PathLike)
    models_by_name = _assign_model_names([models] if is_single_model else models)
    # Local sets and models are read first, so that an invalid argument raises before anything is downloaded.
    local_sets = {} if sets is None else read_local_sets([sets, *more_sets], encoding, column_numbers)
    vectors = [load_vectors(model, limit=limit, encoding=encoding) for model in models_by_name.values()]
    set_names = local_sets or (_CHINESE_SETS if vectors[0].lookup.is_chinese else _ENGLISH_SETS)
    sets_by_name = {name: local_sets.get(name) or downloads.read_download(name, read_set) for name in set_names}

    scorers = [
        ModelScorer(model, method, case_sensitive=case_sensitive, normalize_features=normalize_features)
        for model in vectors
    ]
    scores = {name: _score_models(scorers, evaluation_set, shared) for name, evaluation_set in sets_by_name.items()}
    results = [{name: scores[name][index] for name in scores} for index in range(len(scorers))]
    return results[0] if is_single_model else dict(zip(models_by_name, results, strict=True))


def _assign_model_names(models: Any) -> dict[str, Model]:
    """Key each model by its key in a dict, by its path, or by its position in a list."""
    if isinstance(models, list | tuple):
        models = {
            os.fspath(model) if isinstance(model, str | os.PathLike) else f"model {number}": model
            for number, model in enumerate(models, 1)
        }
    sources = models.values() if isinstance(models, Mapping) else ()
    if not sources or not all(isinstance(source, WordVectors | str | os.PathLike) for source in sources):
        raise SettingsError("`models` must be WordVectors or a path, or a nonempty list or dict of them.")
    return dict(models)


def _score_models(scorers: list[ModelScorer], evaluation_set: EvaluationSet, shared: bool) -> list[Score]:
    """Score each model on the items that it covers or, if `shared`, on those that all models cover."""
    variants = [scorer.select_variant(evaluation_set) for scorer in scorers]
    masks = [scorer.compute_coverage(variant.items) for scorer, variant in zip(scorers, variants, strict=True)]
    if shared:
        masks = [np.logical_and.reduce(masks)] * len(masks)
    return [
        replace(scorer.score_set(variant, mask), all_pairs=None if shared else scorer.score_all_pairs(variant))
        for scorer, variant, mask in zip(scorers, variants, masks, strict=True)
    ]
