"""Measures of each row's ranking of the labels, as other fields define them."""

from typing import Any

import numpy as np

from hexembed.decisions.coherence import above_descendants
from hexembed.metrics.measures import Truth
from hexmodel.arrays import as_count
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

_CAFA_THRESHOLDS = np.arange(1, 101) / 100


def precision_at_k(Y_true: Any, scores: Any, graph: LabelGraph, *, k: int = 1, sample_weight: Any = None) -> float:
    """Return P@k of extreme classification: the mean over the rows of (true labels among the k highest scores) / k.

    Of equal scores the earlier column comes first. A row's unknown labels are not ranked.

    Examples
    --------
    >>> precision_at_k([["a", "c"], ["b"]], [[3, 1, 2], [3, 2, 1]], LabelGraph(["a", "b", "c"]), k=2)
    0.75
    """
    truth = Truth(Y_true, graph, sample_weight)
    if (k := as_count(k, "k")) > len(graph):
        raise InputError(f"k must be at most the number of labels, {len(graph):,}; got {k:,}.")
    hits = 0.0
    for values, signs, weights in truth.in_batches(truth.matrix(scores, "scores")):
        top = np.argsort(np.where(signs == 0, np.inf, -values), axis=1, kind="stable")[:, :k]
        hits += weights @ (np.take_along_axis(signs, top, axis=1) > 0).sum(axis=1)
    return float(hits / (k * truth.row_weights.sum()))


def fmax(Y_true: Any, probabilities: Any, graph: LabelGraph, *, sample_weight: Any = None) -> float:
    """Return CAFA's Fmax: the best harmonic mean of precision and recall over the thresholds 0.01, 0.02, …, 1.

    A row is given the labels that reach the threshold, and all that they imply. Precision is averaged over the rows
    that are given a label, and recall over all rows. A row with no true label is left out, as CAFA has none.

    Examples
    --------
    >>> round(fmax([["a"], ["b"]], [[0.9, 0.1], [0.6, 0.4]], LabelGraph(["a", "b"])), 3)  # precision ¾, recall 1
    0.857
    """
    truth = Truth(Y_true, graph, sample_weight)
    if not (n_rows := truth.row_weights @ (truth.true.sum(axis=1) > 0)):
        raise InputError("Y_true has no true label, so there is no recall. Give it labelled rows.")
    precisions, recalls, n_answered = np.zeros((3, len(_CAFA_THRESHOLDS)))
    for values, signs, all_weights in truth.in_batches(truth.probabilities(probabilities)):
        stated = above_descendants(values, graph) * (signs != 0)
        true = signs > 0
        n_true = true.sum(axis=1)
        weights = all_weights * (n_true > 0)
        for place, threshold in enumerate(_CAFA_THRESHOLDS):
            given = stated >= threshold
            n_given, hits = given.sum(axis=1), (given & true).sum(axis=1)
            precisions[place] += weights @ (hits / np.maximum(n_given, 1))
            recalls[place] += weights @ (hits / np.maximum(n_true, 1))
            n_answered[place] += weights @ (n_given > 0)
    has_hit = recalls > 0
    precision, recall = precisions[has_hit] / n_answered[has_hit], recalls[has_hit] / n_rows
    return float(np.max(2 * precision * recall / (precision + recall), initial=0))
