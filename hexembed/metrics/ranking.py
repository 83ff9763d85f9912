"""The measures of probabilities, with all known entries pooled and only a batch of them held at a time.

Average precision is the mean, over the true entries, of the precision at that entry's score. So one pass finds those
scores, and a second weighs the false entries that reach each.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hexembed.metrics.truth import ByRows, Truth
from hexmodel.arrays import Floats


class Pooled(NamedTuple):
    """AU(PRC), which is 0 if no entry is true, and the Brier score."""

    average_precision: float
    brier_score: float


def of_scores(truth: Truth, scores: ByRows) -> Pooled:
    """Measure a score for each row and label."""
    if len(truth.batches) == 1:
        only = scores(truth.batches[0])
        scores = lambda rows: only  # noqa: E731
    true = truth.true.tocoo()
    of_true = np.concatenate([scores(rows)[truth.true[rows].tocoo().coords] for rows in truth.batches])
    thresholds, places = np.unique(of_true, return_inverse=True)
    false_above = np.zeros(len(thresholds))
    squared_error = 0.0
    for values, signs, weights in truth.in_batches(scores):
        false_above += _weight_reaching(thresholds, np.where(signs < 0, values, -np.inf), weights)
        with np.errstate(over="ignore", invalid="ignore"):  # scores that are no probabilities may be huge
            errors = (values - (signs > 0)) * (signs != 0)
            squared_error += weights @ np.einsum("ik,ik->i", errors, errors)
    true_at = np.bincount(places, truth.row_weights[true.row], minlength=len(thresholds))
    return Pooled(_average_precision(true_at, false_above), float(squared_error / (truth.row_weights @ truth.n_known)))


def of_constants(truth: Truth, frequencies: Floats) -> Pooled:
    """Measure the same probabilities in every row."""
    true = truth.row_weights @ truth.true
    false = np.maximum(truth.row_weights.sum() - truth.row_weights @ truth.unknown - true, 0)
    _, places = np.unique(frequencies, return_inverse=True)
    precision = _average_precision(np.bincount(places, true), _from_the_top(np.bincount(places, false)))
    squared_error = true @ (1 - frequencies) ** 2 + false @ frequencies**2
    return Pooled(precision, float(squared_error / (truth.row_weights @ truth.n_known)))


def _weight_reaching(thresholds: Floats, values: Floats, weights: Floats) -> Floats:
    """For each of the rising thresholds, the weight of the values that are at least as high."""
    if (weights == weights[0]).all():  # sorting alone is several times as quick
        return weights[0] * (values.size - np.searchsorted(np.sort(values, axis=None), thresholds))
    n_reached = np.searchsorted(thresholds, values.ravel(), side="right")
    return _from_the_top(np.bincount(n_reached, weights.repeat(values.shape[1]), minlength=len(thresholds) + 1))[1:]


def _average_precision(true_at: NDArray[Any], false_above: Floats) -> float:
    """From the weight of the true entries at each rising threshold, and of the false ones that reach it."""
    true_above = _from_the_top(true_at)
    used = true_at > 0
    if not used.any():
        return 0.0
    return float(np.average(true_above[used] / (true_above + false_above)[used], weights=true_at[used]))


def _from_the_top(weights: NDArray[Any]) -> Floats:
    return np.cumsum(weights[::-1])[::-1]
