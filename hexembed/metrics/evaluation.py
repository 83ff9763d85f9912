"""`evaluate`, and some of its figures alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics

from hexembed.estimators.inputs.targets import read_labels
from hexembed.metrics.report import Figures, Report
from hexembed.metrics.truth import Truth, in_unit_interval
from hexmodel.arrays import Bools, Floats
from hexmodel.graph import LabelGraph, broken_rows


def evaluate(
    Y_true: Any,
    Y_pred: Any,
    graph: LabelGraph,
    *,
    probabilities: Any = None,
    baseline: Any = None,
    sample_weight: Any = None,
    by_label: bool = False,
) -> Report:
    """Measure predictions, beside those of the best constant predictor.

    Parameters
    ----------
    Y_true, Y_pred : indicator matrix, lists of label names, or one name a row
    graph : LabelGraph
    probabilities : array of shape (n_samples, n_labels), optional
        For AU(PRC) and the Brier score.
    baseline : array of shape (n_labels,), optional
        Each label's frequency in the training data, such as ``clf.label_frequencies_``. The constant predictor
        gives these as probabilities, and predicts the labels above ½.
    sample_weight : array of shape (n_samples,), optional
        It weights every figure but the counts of rows.
    by_label : bool, default False
        Whether to add a table with each label's precision, recall and F1.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> report = evaluate(["siamese", "dog"], [[1, 0, 0], [0, 0, 1]], graph)
    >>> report.model.exact_match, report.model.inconsistent_rows
    (0.5, 1)
    """
    truth = Truth(Y_true, graph, sample_weight)
    shape = truth.signs.shape
    if probabilities is not None:
        probabilities = in_unit_interval(truth.matrix(probabilities, "probabilities"), "probabilities")
    constant = None
    if baseline is not None:
        frequencies = np.broadcast_to(in_unit_interval(truth.vector(baseline, "baseline"), "baseline"), shape)
        constant = _figures(truth, frequencies > 0.5, frequencies)
    predicted = truth.predictions(Y_pred)
    return Report(
        model=_figures(truth, predicted, probabilities),
        baseline=constant,
        n_rows=shape[0],
        n_labels=shape[1],
        conflicting_rows=int(broken_rows(graph, truth.signs).sum()),
        by_label=truth.by_label(predicted) if by_label else None,
    )


def inconsistent_rows(Y_pred: Any, graph: LabelGraph) -> int:
    """Count the rows that break a rule. ``graph.violations`` says which they are."""
    return int(broken_rows(graph, read_labels(Y_pred, graph, close=False)).sum())


def hierarchical_precision(
    Y_true: Any, Y_pred: Any, graph: LabelGraph, *, sample_weight: Any = None, zero_division: Any = "warn"
) -> float:
    """Return the share of predicted labels that are true, once both sides have their ancestors."""
    return _hierarchical(metrics.precision_score, Truth(Y_true, graph, sample_weight), Y_pred, zero_division)


def hierarchical_recall(
    Y_true: Any, Y_pred: Any, graph: LabelGraph, *, sample_weight: Any = None, zero_division: Any = "warn"
) -> float:
    """Return the share of true labels that are predicted, once both sides have their ancestors."""
    return _hierarchical(metrics.recall_score, Truth(Y_true, graph, sample_weight), Y_pred, zero_division)


def hierarchical_f1(
    Y_true: Any, Y_pred: Any, graph: LabelGraph, *, sample_weight: Any = None, zero_division: Any = "warn"
) -> float:
    """Return the harmonic mean of hierarchical precision and recall. For consistent predictions it is micro-F1."""
    return _hierarchical(metrics.f1_score, Truth(Y_true, graph, sample_weight), Y_pred, zero_division)


def pooled_average_precision(Y_true: Any, scores: Any, graph: LabelGraph, *, sample_weight: Any = None) -> float:
    """Return AU(PRC): the average precision of one ranking of every entry of every row. It is 0 if none is true."""
    truth = Truth(Y_true, graph, sample_weight)
    return truth.average_precision(truth.matrix(scores, "scores"))


def _figures(truth: Truth, predicted: Bools, probabilities: Floats | None) -> Figures:
    closed = truth.closed(predicted)
    level_accuracy = truth.level_accuracy(predicted)
    assert level_accuracy[-1] is not None  # some label is known
    return Figures(
        hamming_loss=truth.pooled(metrics.hamming_loss, predicted),
        micro_f1=truth.pooled(metrics.f1_score, predicted, zero_division=0),
        macro_f1=truth.macro_f1(predicted),
        exact_match=level_accuracy[-1],
        level_accuracy=level_accuracy,
        leaf_accuracy=truth.leaf_accuracy(predicted),
        hierarchical_precision=truth.pooled(metrics.precision_score, closed, zero_division=0),
        hierarchical_recall=truth.pooled(metrics.recall_score, closed, zero_division=0),
        hierarchical_f1=truth.pooled(metrics.f1_score, closed, zero_division=0),
        blank_share=truth.blank_share(predicted),
        inconsistent_rows=inconsistent_rows(predicted, truth.graph),
        average_precision=None if probabilities is None else truth.average_precision(probabilities),
        brier_score=None if probabilities is None else truth.brier_score(probabilities),
    )


def _hierarchical(metric: Callable[..., float], truth: Truth, Y_pred: Any, zero_division: Any) -> float:
    return truth.pooled(metric, truth.closed(truth.predictions(Y_pred)), zero_division=zero_division)
