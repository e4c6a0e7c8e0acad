"""NumPy reference implementations of the loss, its gradients and the training kernels."""

import numpy as np
from scipy import optimize


def compute_dense_terms(X, x_max, alpha):
    """Return f(X) and log X, which are both 0 at the zero entries."""
    X = np.asarray(X, float)
    weights = np.where(X > 0, np.where(x_max > X, (X / x_max) ** alpha, 1), 0)
    return weights, np.log(np.where(X > 0, X, 1))


def compute_half_cost(X, W, C, bw, bc, x_max, alpha=0.75):
    """Return J / 2."""
    weights, targets = compute_dense_terms(X, x_max, alpha)
    return 0.5 * np.sum(weights * (W @ C.T + np.reshape(bw, (-1, 1)) + np.reshape(bc, (1, -1)) - targets) ** 2)


def compute_dense_gradients(X, W, C, bw, bc, x_max, alpha=0.75):
    weights, targets = compute_dense_terms(X, x_max, alpha)
    R = weights * (W @ C.T + bw + bc.T - targets)
    return R @ C, R.T @ W, R.sum(axis=1)[:, None], R.sum(axis=0)[:, None]


def run_dense_adagrad(X, initial_parameters, step_count, x_max, alpha, learning_rate):
    """Return the parameters after `step_count` full-batch steps, and J / 2 before each."""
    parameters = [array.copy() for array in initial_parameters]
    accumulators = [np.full(array.shape, 0.1) for array in initial_parameters]
    errors = []
    for _ in range(step_count):
        errors.append(compute_half_cost(X, *parameters, x_max, alpha))
        for index, gradient in enumerate(compute_dense_gradients(X, *parameters, x_max, alpha)):
            accumulators[index] = accumulators[index] + gradient**2
            parameters[index] = parameters[index] - learning_rate * gradient / np.sqrt(accumulators[index])
    return parameters, errors


def compute_exact_loss(X, vectors):
    arrays = vectors.word_vectors, vectors.context_vectors, vectors.word_biases, vectors.context_biases
    x_max, alpha = vectors.settings["x_max"], vectors.settings["alpha"]
    return compute_half_cost(X, *(array.astype(float) for array in arrays), x_max, alpha) / np.count_nonzero(X)


def minimize_pmi_objective(X, vectors, compute_penalty):
    """Return the pmi objective at `vectors`, at the minimum that L-BFGS reaches from them, and at zero.

    `compute_penalty` returns the penalty of one table. If the tables are tied, the minimum is over one table.
    """
    settings, dim = vectors.settings, vectors.dim
    weights, log_counts = compute_dense_terms(X, settings["x_max"], settings["alpha"])
    marginal_products = np.outer(X.sum(axis=1), X.sum(axis=0))
    pmi, all_pairs_weights = log_counts - np.log(marginal_products / X.sum()), np.sqrt(marginal_products)
    all_pairs_weights *= settings["all_pairs_weight"] / all_pairs_weights.sum()
    tables, signs = [vectors.word_vectors, vectors.context_vectors], 1
    if "negative_dims" in settings:
        signs = np.where(np.arange(dim) < dim - settings["negative_dims"], 1, -1)
        assert np.array_equal(tables.pop(), signs * vectors.word_vectors)

    def compute_cost(flat):
        free_tables = flat.reshape(-1, len(X), dim)
        W, C = free_tables[0], signs * free_tables[-1]
        penalty = compute_penalty(W) + compute_penalty(C)
        return np.sum(weights * (W @ C.T - pmi) ** 2 + all_pairs_weights * (W @ C.T) ** 2) + penalty

    trained = np.stack(tables).astype(float).ravel()
    minimum = optimize.minimize(compute_cost, trained, method="L-BFGS-B").fun
    return compute_cost(trained), minimum, compute_cost(0 * trained)


def decode_records(tiles, row_block, records, column_block):
    """Return the rows, columns, targets and weights of `records`."""
    columns = records["column"].astype(int) * tiles.column_block_count + column_block
    targets = row_block.target_origin + row_block.target_step * records["target"]
    return (
        row_block.rows[records["row"]],
        columns,
        targets,
        (records["weight"].astype(np.uint32) << 16).view(np.float32),
    )


def iter_updates(tiles, training_pass):
    """Yield (row, column, target, weight, step size) for each update of a pass, in order."""
    for block_index, step_size in zip(training_pass.row_block_order, training_pass.step_sizes, strict=True):
        row_block = tiles.row_blocks[block_index]
        records, (offsets_by_period,) = tiles.read_records([row_block], training_pass.phase)
        for column_block in training_pass.column_block_order:
            tile = np.concatenate([records[slice(*offsets[column_block:][:2])] for offsets in offsets_by_period])
            fields = decode_records(tiles, row_block, tile, column_block)
            for entry in zip(*(field.tolist() for field in fields), strict=True):
                yield *entry, float(step_size)


def run_reference_pass(tiles, training_pass, words, contexts, hyperparameters):
    """The reference implementation of the CPU kernel."""
    tables = (contexts, words) if training_pass.transposed else (words, contexts)
    return apply_updates(iter_updates(tiles, training_pass), *tables, hyperparameters)


def apply_updates(updates, words, contexts, hyperparameters):
    """Apply AdaGrad updates sequentially, and return J. A row is a vector, padding, a bias and an accumulator."""
    cost, dim, objective = 0.0, hyperparameters.dim, hyperparameters.objective
    for i, j, target, weight, step_size in updates:
        w, c = words[i].copy(), contexts[j].copy()
        residual = w[:dim] @ c[:dim] + w[-2] + c[-2] - target
        cost += weight * residual**2
        gradient = weight * residual
        for row, other in ((words[i], c), (contexts[j], w)):
            row[-1] += gradient**2
            rate = step_size / np.sqrt(row[-1])
            row[:dim] -= rate * gradient * other[:dim]
            row[-2] -= rate * gradient * objective.bias_step
    return cost
