"""Whether stated probabilities come true as often as they say."""

from typing import Any

import numpy as np

from hexembed.decisions.coverage import leaves_of
from hexembed.metrics.truth import Truth
from hexmodel.arrays import as_count
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph


def leaf_calibration_error(
    Y_true: Any, probabilities: Any, graph: LabelGraph, *, n_bins: int = 10, sample_weight: Any = None
) -> float:
    """Return the expected calibration error of each row's likeliest leaf, a leaf being a label with no child.

    The rows are put in `n_bins` bins of equal width by that leaf's probability. The error is the mean over the bins,
    by their weight, of the distance between the mean probability and the share of rows in which the leaf is true.
    A row in which that leaf is unknown is left out.

    Examples
    --------
    >>> leaf_calibration_error(["cat", "dog"], [[0.75, 0.25], [0.75, 0.25]], LabelGraph(["cat", "dog"]))
    0.25
    """
    truth = Truth(Y_true, graph, sample_weight)
    n_bins = as_count(n_bins, "n_bins")
    leaves = np.flatnonzero(leaves_of(graph))
    parts = []
    for values, all_signs, _ in truth.in_batches(truth.probabilities(probabilities)):
        likeliest = np.arange(len(values)), leaves[values[:, leaves].argmax(axis=1)]
        parts.append((values[likeliest], all_signs[likeliest]))
    stated, signs = map(np.concatenate, zip(*parts, strict=True))
    weights = truth.row_weights * (signs != 0)
    if not weights.any():
        raise InputError("Y_true says of no row whether its likeliest leaf is true. Give it rows with known leaves.")
    bins = np.minimum((stated * n_bins).astype(np.int64), n_bins - 1)
    excess = np.bincount(bins, weights * (stated - (signs > 0)))
    return float(np.abs(excess).sum() / weights.sum())
