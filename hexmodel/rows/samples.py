"""Check the training rows, and cut them into blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, Matrix, as_features, as_floats, check_magnitude, frozen, own_copy
from hexmodel.errors import InputError, LabelGraphError, counted
from hexmodel.graph import LabelGraph, broken_rows, broken_rule
from hexmodel.rows.blocks import Blocks, feature_basis, split_rows
from hexmodel.targets import Signs, as_indicators, as_signs


@dataclass(frozen=True, eq=False)
class Samples:
    """Checked rows, both as a `Problem` shows them and as solvers take them."""

    X: Matrix
    Y: Any
    weights: Floats
    basis: Matrix
    blocks: Blocks


def samples_in_memory(X: Any, Y: Any, sample_weight: Any, graph: LabelGraph, fit_intercept: bool) -> Samples:
    """Prepare rows that this process holds."""
    X, signs = checked_rows(X, Y, graph)
    weights = as_weights(sample_weight, len(signs))
    basis = feature_basis(X)
    blocks = split_rows(X, signs, weights, basis, fit_intercept)
    return Samples(X, frozen(as_indicators(signs, np.int8)), frozen(weights), basis, blocks)


def checked_rows(X: Any, Y: Any, graph: LabelGraph, *, is_chunk: bool = False) -> tuple[Matrix, Signs]:
    """Return finite features and the σ of targets that obey the graph."""
    X = own_copy(as_features(X))
    signs = as_signs(Y, graph.labels)
    check_shapes(X.shape, len(signs))
    check_magnitude(X, "X")
    broken = np.flatnonzero(broken_rows(graph, signs))
    if len(broken):
        scope = "In its chunk" if is_chunk else "In all"
        more = f" {scope}, {len(broken):,} rows break a rule: see graph.violations(Y)." if len(broken) > 1 else ""
        raise LabelGraphError.at_row(broken[0], f" of Y {broken_rule(graph, signs[broken[0]])}{more}")
    return X, signs


def check_shapes(shape: tuple[int, ...], n_targets: int) -> None:
    """Refuse features that are empty, or that do not have one row for each row of Y."""
    check_row_counts(shape[0], n_targets)
    if 0 in shape:
        raise InputError(f"X has shape {shape}. Training needs at least one row and one feature.")


def check_row_counts(n_rows: int, n_targets: int) -> None:
    """Refuse an X and a Y of different lengths."""
    if n_rows != n_targets:
        raise InputError(f"X has {counted(n_rows, 'row')} and Y has {n_targets:,}. Give both one row a sample.")


def as_weights(sample_weight: Any, n_samples: int) -> Floats:
    """Check one finite weight of 0 or more for each row. None gives every row a weight of 1."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = as_floats(sample_weight, "sample_weight").copy()
    if weights.shape != (n_samples,):
        raise InputError(f"sample_weight must have shape ({n_samples},), one weight a row; got {weights.shape}.")
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError.at_row(row, f" has sample_weight {weights[row]}. Weights must be finite and 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to learn. Give some row a weight.")
    return weights
