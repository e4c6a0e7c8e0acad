"""The AdaGrad update (Duchi et al. 2011), in the two forms that glovekit uses.

`fit` updates one nonzero entry at a time, with one accumulator G for each row of a table. With the gradient
g = f(X_ij) * residual, the row of w_i gets the following update, and that of c_j the same with w and c exchanged:

    G += g^2
    w_i -= step_size * g * c_j / sqrt(G)
    b_i -= step_size * g * bias_step / sqrt(G)

`step_size` starts at STEP_SCALE and follows `schedule`. Each back end compiles this update, in `cpu.kernels` and
`cuda.kernels`. The GloVe class takes full-batch steps, with one accumulator for each parameter as in the paper.
"""

import numpy as np

from glovekit.runtime.arrays import Array

STEP_SCALE = 1.5
"""The initial `step_size`, which bounds |step_size * g / sqrt(G)|."""
FULL_BATCH_INITIAL_ACCUMULATOR = 0.1


def compute_initial_accumulator(learning_rate: float) -> float:
    """Return the G for which STEP_SCALE / sqrt(G) is `learning_rate`, clipped to the range of float32."""
    return float(np.clip(STEP_SCALE / learning_rate, 1e-15, 1e15) ** 2)


def apply_full_batch_update(values: Array, gradient: Array, accumulator: Array, learning_rate: float) -> None:
    """Update `accumulator` and then `values`, in place."""
    accumulator += gradient**2
    values -= learning_rate * gradient / np.sqrt(accumulator)
