"""The scores that inference starts from."""

from typing import Any

import numpy as np

from hexmodel.arrays import Floats, as_matrix, dense
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.targets import in_label_order


def as_scores(scores: Any, graph: LabelGraph) -> Floats:
    """Check a user's scores. Return them as a C-ordered array whose columns follow ``graph.labels``."""
    n_labels = rules_of(graph).n_labels
    matrix = dense(as_matrix(scores, "scores", remedy="Scores must be finite: replace it or drop the row."))
    if matrix.shape[1] != n_labels:
        raise InputError(
            f"scores must have one column per label, {n_labels} in all, but its shape is {matrix.shape}. "
            "The columns follow graph.labels."
        )
    return np.ascontiguousarray(in_label_order(matrix, scores, graph.labels, "scores"))


def summable(scores: Floats) -> Floats:
    """Divide each row whose sums could overflow by a power of two, which changes no best set."""
    headroom = 4 * 2.0 ** scores.shape[1].bit_length()  # room for a sum of all scores, and differences of such sums
    largest = np.finfo(np.float64).max / headroom
    if max(scores.max(), -scores.min()) <= largest:
        return scores
    too_large = np.abs(scores).max(axis=1, keepdims=True) > largest
    return np.where(too_large, scores / headroom, scores)
