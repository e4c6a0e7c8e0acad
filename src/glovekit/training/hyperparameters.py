"""The hyperparameters of a run: choosing those that the user omits, and converting them to and from stored keys."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glovekit.config import Device, FitSettings
from glovekit.cooccurrence.matrix import CooccurrenceMatrix
from glovekit.errors import SettingsError
from glovekit.storage.manifest import IMPLIED_SETTINGS
from glovekit.training.loss import WeightedLeastSquares
from glovekit.training.objectives import OBJECTIVE_TYPES, Objective, interpolate_table, round_to_two_digits
from glovekit.training.pretrained import compute_vectors_digest
from glovekit.training.robust_statistics import compute_upper_quantile

_MIN_UPDATES, _MAX_EPOCHS = 200_000, 1000
_MIN_MEAN_WEIGHT = 1e-9
_MIN_NNZ_FOR_SAMPLING = 1_000_000

# Each stored key after "objective", in stored order, and its field in Hyperparameters or in the Objective.
_FIELD_BY_KEY = {
    "dim": "dim",
    "epochs": "epochs",
    "x_max": "x_max",
    "alpha": "alpha",
    "learning_rate": "learning_rate",
    "seed": "seed",
    "tolerance": "tolerance",
    "visit_weight": "sampling_weight",
    "bias_step": "bias_step",
    "independence": "independence",
    "start_length": "initial_norm",
    "negative_dims": "negative_dims",
    "all_pairs_weight": "all_pairs_weight",
    "weight_decay": "weight_decay",
    "whitening": "whitening",
    "init_digest": "init_digest",
    "anchor": "anchor",
    "keep_pretrained": "keep_pretrained",
    "subwords": "subwords",
    "subword_strength": "subword_strength",
    "min_ngram_length": "min_ngram_length",
    "max_ngram_length": "max_ngram_length",
    "prior_weight": "prior_weight",
    "device": "device",
    "partitions": "partition_count",
}
_ALWAYS_AUTOMATIC_KEYS = (
    "visit_weight",
    "bias_step",
    "independence",
    "start_length",
    "negative_dims",
    "all_pairs_weight",
    "weight_decay",
    "whitening",
    "prior_weight",
)
# The options that are automatic if they are None.
_OPTIONAL_KEYS = ("dim", "epochs", "x_max", "alpha", "learning_rate")


@dataclass(frozen=True)
class Hyperparameters:
    """The objective and the optimizer's settings, which with the matrix determine the vectors."""

    objective: Objective
    dim: int
    epochs: int
    learning_rate: float
    seed: int
    tolerance: float | None
    sampling_weight: float
    """Entries of lower weight are sampled in only some epochs, at about this weight. 0 disables sampling."""
    init_digest: str | None
    anchor: float
    keep_pretrained: bool
    device: Device
    partition_count: int | None = None
    """The number of vocabulary partitions on a cluster."""
    subwords: bool = False
    subword_strength: float | None = None
    """This and the n-gram lengths are None without `subwords`."""
    min_ngram_length: int | None = None
    max_ngram_length: int | None = None


def choose_hyperparameters(matrix: CooccurrenceMatrix, settings: FitSettings) -> Hyperparameters:
    """Return the hyperparameters in `settings`, with the objective's defaults for `matrix` where they are None."""
    objective_type, sample, nnz = OBJECTIVE_TYPES[settings.effective_objective], matrix.sample_values(), matrix.nnz
    default_x_max = round_to_two_digits(compute_upper_quantile(sample, objective_type.DEFAULTS.full_weight_fraction))
    default_rate = objective_type.choose_learning_rate(matrix, settings)
    alpha = interpolate_table(objective_type.DEFAULTS.alpha, nnz) if settings.alpha is None else settings.alpha
    x_max, learning_rate = settings.x_max or default_x_max, settings.learning_rate or default_rate

    mean_weight = WeightedLeastSquares(x_max, alpha).compute_mean_weight(sample)
    if mean_weight < _MIN_MEAN_WEIGHT:
        raise SettingsError(
            f"`x_max={x_max:g}` and `alpha={alpha:g}` give a mean entry weight of {mean_weight:.2g}, below the minimum "
            f"of {_MIN_MEAN_WEIGHT:g}. The median entry is {np.median(sample):.2g}. Decrease `x_max` or `alpha`, or "
            "omit them."
        )
    objective = objective_type.from_matrix(matrix, settings, x_max, alpha)
    default_mean_weight = WeightedLeastSquares(default_x_max, alpha).compute_mean_weight(sample)
    step_ratio = default_rate / learning_rate * default_mean_weight / mean_weight
    sampling_weight = objective.choose_sampling_weight(nnz, settings.effective_dim, mean_weight)
    return Hyperparameters(
        objective=objective,
        dim=settings.effective_dim,
        epochs=settings.epochs or _clamp_epochs(objective.choose_epochs(matrix, settings, step_ratio), nnz),
        learning_rate=learning_rate,
        seed=settings.seed,
        tolerance=settings.tolerance,
        sampling_weight=round_to_two_digits(sampling_weight) if nnz >= _MIN_NNZ_FOR_SAMPLING else 0.0,
        init_digest=None if settings.init is None else compute_vectors_digest(settings.init),
        anchor=settings.anchor,
        keep_pretrained=settings.keep_pretrained,
        device=settings.device,
        subwords=bool(settings.subwords),
        subword_strength=settings.subword_strength if settings.subwords else None,
        min_ngram_length=settings.min_ngram_length,
        max_ngram_length=settings.max_ngram_length,
    )


def _clamp_epochs(epochs: float, nnz: int) -> int:
    return min(max(round(epochs), math.ceil(_MIN_UPDATES / nnz)), _MAX_EPOCHS)


def resolve_hyperparameters(
    matrix: CooccurrenceMatrix,
    settings: FitSettings,
    partition_count: int | None,
    saved_settings: Mapping[str, Any] | None = None,
) -> Hyperparameters:
    """Choose the hyperparameters, taking every automatic value from `saved_settings` unless that is None.

    A resumed run thus keeps its values, although another release or another cluster would choose differently.
    """
    hyperparameters = replace(choose_hyperparameters(matrix, settings), partition_count=partition_count)
    if saved_settings is None:
        return hyperparameters
    saved = {**IMPLIED_SETTINGS, **saved_settings}
    keys = [*_ALWAYS_AUTOMATIC_KEYS, *(key for key in _OPTIONAL_KEYS if getattr(settings, key) is None)]
    # Moving to or from a cluster would change the result, which the checkpoint rejects.
    if partition_count is not None and saved["partitions"] is not None:
        keys.append("partitions")
    return replace_settings(hyperparameters, {key: saved[key] for key in keys if key in saved})


def serialize_hyperparameters(hyperparameters: Hyperparameters) -> dict[str, Any]:
    """Return the training keys of `settings`, omitting each that has the value which its absence implies."""
    fields = vars(hyperparameters) | vars(hyperparameters.objective)
    items = ((key, fields[name]) for key, name in _FIELD_BY_KEY.items() if name in fields)
    return {
        "objective": hyperparameters.objective.NAME,
        **dict(item for item in items if item not in IMPLIED_SETTINGS.items()),
    }


def replace_settings(hyperparameters: Hyperparameters, values_by_key: Mapping[str, Any]) -> Hyperparameters:
    """Return a copy with the values of some stored keys. Keys that belong to another objective are ignored."""

    def select_fields(owner: object) -> dict[str, Any]:
        return {_FIELD_BY_KEY[key]: value for key, value in values_by_key.items() if _FIELD_BY_KEY[key] in vars(owner)}

    objective = replace(hyperparameters.objective, **select_fields(hyperparameters.objective))
    return replace(hyperparameters, objective=objective, **select_fields(hyperparameters))
