"""`evaluate`, some of its figures alone, and the calibration error."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics

from hexembed.decisions.beliefs import leaves_of
from hexembed.estimators.inputs.targets import read_entries, read_labels
from hexembed.metrics.measures import ByRows, Confusion, Pooled, Truth, in_unit_interval, of_constants, of_scores
from hexembed.metrics.report import Figures, Report
from hexmodel.arrays import Floats, Matrix, as_count
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, broken_rows
from hexmodel.targets import KnownSigns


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
    stated = None if probabilities is None else truth.probabilities(probabilities)
    frequencies = None if baseline is None else in_unit_interval(truth.vector(baseline, "baseline"), "baseline")
    return report_of(truth, truth.predictions(Y_pred), stated, frequencies, by_label=by_label)


def report_of(
    truth: Truth, predicted: Matrix, probabilities: ByRows | None, frequencies: Floats | None, *, by_label: bool
) -> Report:
    """Return what `evaluate` does, for arguments that are checked."""
    constant = None
    if frequencies is not None:
        constant = _figures(truth, truth.in_every_row(frequencies > 0.5), of_constants(truth, frequencies))
    return Report(
        model=_figures(truth, predicted, None if probabilities is None else of_scores(truth, probabilities)),
        baseline=constant,
        n_rows=truth.shape[0],
        n_labels=truth.shape[1],
        conflicting_rows=truth.n_conflicting(),
        by_label=Confusion(truth, predicted).by_label() if by_label else None,
    )


def inconsistent_rows(Y_pred: Any, graph: LabelGraph) -> int:
    """Count the rows that break a rule. ``graph.violations`` says which they are."""
    true, unknown = read_entries(Y_pred, graph, close=False)
    return int(broken_rows(graph, read_labels(Y_pred, graph, close=False) if unknown.nnz else KnownSigns(true)).sum())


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
    return of_scores(truth, truth.matrix(scores, "scores")).average_precision


def _figures(truth: Truth, predicted: Matrix, pooled: Pooled | None) -> Figures:
    given = Confusion(truth, predicted)
    closed = given.closed()
    level_accuracy = given.level_accuracy()
    assert level_accuracy[-1] is not None  # some label is known
    return Figures(
        hamming_loss=given.pooled(metrics.hamming_loss),
        micro_f1=given.pooled(metrics.f1_score, zero_division=0),
        macro_f1=given.macro_f1(),
        exact_match=level_accuracy[-1],
        level_accuracy=level_accuracy,
        leaf_accuracy=given.leaf_accuracy(),
        hierarchical_precision=closed.pooled(metrics.precision_score, zero_division=0),
        hierarchical_recall=closed.pooled(metrics.recall_score, zero_division=0),
        hierarchical_f1=closed.pooled(metrics.f1_score, zero_division=0),
        coverage=given.coverage(),
        blank_share=given.blank_share(),
        inconsistent_rows=int(broken_rows(truth.graph, KnownSigns(predicted)).sum()),
        average_precision=None if pooled is None else pooled.average_precision,
        brier_score=None if pooled is None else pooled.brier_score,
    )


def _hierarchical(metric: Callable[..., float], truth: Truth, Y_pred: Any, zero_division: Any) -> float:
    return Confusion(truth, truth.predictions(Y_pred)).closed().pooled(metric, zero_division=zero_division)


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
