"""Regularizers: penalty terms on the vectors, each minimized by a step that runs after every epoch.

Each step is proximal (the gradient is evaluated where the step ends), so no strength can overshoot. It uses the AdaGrad
rate of each row, step_size / sqrt(G).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from glovekit.runtime.arrays import Array
from glovekit.runtime.parallel import limit_blas_threads, map_ordered
from glovekit.training.state import ACCUMULATOR_COLUMN, CHUNK_FLOATS, iter_row_slices

# With this coefficient, a float32 vector already equals its anchor after one step.
_MAX_ANCHOR_COEFFICIENT = 1e30
# Each chunk costs several kernel launches on a GPU, so chunks there are larger.
_DEVICE_CHUNK_FLOATS = 1 << 22
_MATMUL_CHUNK_FLOATS = 1 << 18


Tables = Sequence[Array]
"""The word table and the context table or, inside TiedTables, the one tied table."""


@dataclass(frozen=True, eq=False)
class Regularizer(ABC):
    """A back end runs one without knowing its type: a GPU uploads its arrays, and a cluster partitions them."""

    is_partitionable: ClassVar[bool] = False
    """Whether it can run on each partition of a cluster. Otherwise it runs on the driver."""

    @property
    def requires_host(self) -> bool:
        """Whether it runs only on NumPy arrays."""
        return False

    @abstractmethod
    def apply_step(self, tables: Tables, step_size: float, array_module: ModuleType = np) -> None:
        """Update the vectors of `tables` in place. `array_module` is the library of the arrays, NumPy or PyTorch."""

    def select_partition(self, partition: int, partition_count: int) -> Self:
        """Return the regularizer for tables that hold the rows `partition::partition_count`, with only their data."""
        assert partition_count == 1
        return self

    def map_arrays(self, convert: Callable[[Any], Any]) -> Self:
        """Return a copy in which `convert` has been applied to each array."""
        return replace(self, **{name: convert(value) for name, value in vars(self).items() if hasattr(value, "dtype")})


@dataclass(frozen=True, eq=False)
class WeightDecay(Regularizer):
    """Adds strength / 2 * (|w_i|^2 + |c_i|^2) to J / 2, for each word i that is not in `exempt_rows`."""

    strength: float
    dim: int
    exempt_rows: Array

    def apply_step(self, tables: Tables, step_size: float, array_module: ModuleType = np) -> None:
        for table in tables:
            factors = 1 / (1 + self.strength * step_size / array_module.sqrt(table[:, ACCUMULATOR_COLUMN, None]))
            factors[self.exempt_rows] = 1
            table[:, : self.dim] *= factors


@dataclass(frozen=True, eq=False)
class AllPairsPenalty(Regularizer):
    """Adds strength / 2 * sum over all pairs of q_i q~_j (w_i . c_j)^2 to J / 2, exactly.

    The sum equals sum_i q_i w_i' M w_i, with the Gramian M = sum_j q~_j c_j c_j', as in implicit ALS (Hu et al. 2008).
    So the step is w_i <- (I + rate_i * strength * q_i * M)^-1 w_i, through one eigendecomposition of M, and the same
    for c. It costs about 6 * dim^2 operations per row, whatever the number of entries.
    """

    strength: float
    probabilities: Array
    """q and q~, with the shape (2, words, 1)."""
    signs: Array
    """The sign of each dimension in c_j = signs * w_j. All are 1 unless the tables are tied."""
    threads: int

    def apply_step(self, tables: Tables, step_size: float, array_module: ModuleType = np) -> None:
        xp, dim = array_module, len(self.signs)
        # The chunks do not depend on the threads, so neither does the rounding. None is smaller than its Gramian.
        chunk_floats = max(_MATMUL_CHUNK_FLOATS if xp is np else _DEVICE_CHUNK_FLOATS, dim * dim)
        chunks = list(iter_row_slices(len(tables[0]), dim, chunk_floats))
        map_chunks = partial(map_ordered, items=chunks, threads=min(self.threads, len(chunks)) if xp is np else 1)

        def scale_rows(table: Array, q: Array, rows: slice) -> Any:
            return table[rows, :dim] * xp.sqrt(q[rows])

        def factor_gramian(table: Array, q: Array) -> Any:
            """Return B with orthogonal columns and B B' = M. For fewer words than dimensions, use the smaller dual."""
            if len(table) < dim:
                scaled = scale_rows(table, q, chunks[0])
                gramian = scaled @ scaled.T
            else:
                gramian = reduce(add, map_chunks(lambda rows: (chunk := scale_rows(table, q, rows)).T @ chunk))
            if not xp.isfinite(gramian).all():
                # Training has diverged, which the loop reports.
                return None
            eigenvalues, axes = xp.linalg.eigh(gramian)
            factor = scaled.T @ axes if len(table) < dim else axes * xp.sqrt(eigenvalues.clip(min=0))
            return self.signs[:, None] * factor

        def shrink_rows(table: Array, q: Array, factor: Array, eigenvalues: Array, rows: slice) -> None:
            rates = self.strength * step_size * q[rows] / xp.sqrt(table[rows, ACCUMULATOR_COLUMN, None])
            coordinates = table[rows, :dim] @ factor
            coordinates *= rates / (1 + rates * eigenvalues)
            table[rows, :dim] -= coordinates @ factor.T

        with limit_blas_threads(), np.errstate(all="ignore"):
            pairs = list(zip(tables, self.probabilities, strict=False))
            factors = [factor_gramian(*pair) for pair in pairs]
            for pair, factor in zip(pairs, factors[::-1], strict=True):
                if factor is not None:
                    list(map_chunks(partial(shrink_rows, *pair, factor, (factor * factor).sum(0))))


@dataclass(frozen=True, eq=False)
class TiedTables(Regularizer):
    """Projects onto the constraint c_i = signs * w_i, which suits a symmetric matrix, and regularizes the one table.

    Between projections the kernel trains the tables as two copies, on different samples of the entries. So each entry
    needs half the updates, while the kernel and the conflict-free schedule are those of two tables.
    """

    signs: Array
    """One sign for each column of a table, including the bias and the accumulator."""
    regularizers: Sequence[Regularizer]

    @property
    def requires_host(self) -> bool:
        return any(regularizer.requires_host for regularizer in self.regularizers)

    def apply_step(self, tables: Tables, step_size: float, array_module: ModuleType = np) -> None:
        words, contexts = tables
        # If training has diverged, the loop reports it.
        with np.errstate(all="ignore"):
            contexts *= self.signs
            words += contexts
            words *= 0.5
            for regularizer in self.regularizers:
                regularizer.apply_step([words], step_size, array_module)
        array_module.multiply(words, self.signs, out=contexts)

    def map_arrays(self, convert: Callable[[Any], Any]) -> Self:
        regularizers = [regularizer.map_arrays(convert) for regularizer in self.regularizers]
        return replace(self, signs=convert(self.signs), regularizers=regularizers)


@dataclass(frozen=True, eq=False)
class AnchorPenalty(Regularizer):
    """Adds strength * |w_i + c_i - r_i|^2 to J / 2 for each i in `rows`, as in Mittens (Dingwall and Potts 2018)."""

    is_partitionable = True

    strength: float
    dim: int
    rows: Array
    vectors: Array
    """The pretrained vectors r, as a matrix or flattened."""
    vector_rows: Array
    """The index in `vectors` of each of `rows`."""

    def apply_step(self, tables: Tables, step_size: float, array_module: ModuleType = np) -> None:
        xp, dim, vectors = array_module, self.dim, self.vectors.reshape(-1, self.dim)
        coefficient = min(2 * self.strength * step_size, _MAX_ANCHOR_COEFFICIENT)
        for chunk in iter_row_slices(len(self.rows), dim, CHUNK_FLOATS if xp is np else _DEVICE_CHUNK_FLOATS):
            rows = self.rows[chunk]
            w, c = (table[rows, :dim] for table in tables)
            accumulators = xp.stack([table[rows, ACCUMULATOR_COLUMN][:, None] for table in tables])
            rates = coefficient / xp.sqrt(xp.asarray(accumulators, dtype=xp.float64, device=w.device))
            w_fraction, c_fraction = xp.asarray(rates / (1 + rates.sum(0)), dtype=w.dtype, device=w.device)
            residuals = w + c - vectors[self.vector_rows[chunk]]
            tables[0][rows, :dim], tables[1][rows, :dim] = w - w_fraction * residuals, c - c_fraction * residuals

    def select_partition(self, partition: int, partition_count: int) -> Self:
        is_selected = self.rows % partition_count == partition
        rows, vectors = self.rows[is_selected] // partition_count, self.vectors[self.vector_rows[is_selected]]
        return replace(self, rows=rows, vectors=vectors, vector_rows=np.arange(len(rows)))
