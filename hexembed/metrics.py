"""Measures of accuracy and consistency that know the label graph, and leave unknown (NaN) labels out.

`Y_true` may have any form that `HexClassifier.fit` takes, and gets its implied labels. It may break an exclusion.
`Y_pred` may have the same forms, and is taken as it is. The columns of a DataFrame and the index of a Series of
frequencies are matched to the labels by name.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from hexembed.estimators.inputs.targets import read_labels
from hexmodel.arrays import Bools, Floats, as_floats, as_matrix, dense
from hexmodel.errors import InputError, counted, did_you_mean
from hexmodel.graph import LabelGraph, broken_rows, rules_of
from hexmodel.graph.columns import in_label_order
from hexmodel.rows.samples import as_weights
from hexmodel.tables import format_table

__all__ = [
    "Figures",
    "Report",
    "evaluate",
    "hierarchical_f1",
    "hierarchical_precision",
    "hierarchical_recall",
    "inconsistent_rows",
    "pooled_average_precision",
    "scorer",
]


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How one predictor did. Every entry of every row is pooled; the last two need probabilities."""

    hamming_loss: float
    micro_f1: float
    exact_match: float
    hierarchical_precision: float
    hierarchical_recall: float
    hierarchical_f1: float
    inconsistent_rows: int
    average_precision: float | None = None
    brier_score: float | None = None


_LINES = {
    "hamming_loss": ("Hamming loss", ".2%"),
    "micro_f1": ("Micro-F1", ".3f"),
    "exact_match": ("Exact match", ".3f"),
    "hierarchical_precision": ("Hierarchical precision", ".3f"),
    "hierarchical_recall": ("Hierarchical recall", ".3f"),
    "hierarchical_f1": ("Hierarchical F1", ".3f"),
    "average_precision": ("AU(PRC)", ".3f"),
    "brier_score": ("Brier score", ".4f"),
    "inconsistent_rows": ("Inconsistent rows", ","),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """What `evaluate` found. It prints as a table.

    Attributes
    ----------
    model, baseline : Figures
        `baseline` is the constant predictor's, or None if no training frequencies were given.
    n_rows, n_labels : int
    conflicting_rows : int
        Rows of `Y_true` that break an exclusion, and which no consistent prediction can match.
    """

    model: Figures
    baseline: Figures | None
    n_rows: int
    n_labels: int
    conflicting_rows: int

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values fit for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        columns = {"model": self.model} | ({"constant": self.baseline} if self.baseline else {})
        rows = [[f"{counted(self.n_rows, 'row')}, {counted(self.n_labels, 'label')}", *columns]]
        for name, (title, form) in _LINES.items():
            if getattr(self.model, name) is not None:
                rows.append([title, *(format(getattr(figures, name), form) for figures in columns.values())])
        note = f"\nThe true labels break a rule in {counted(self.conflicting_rows, 'row')}."
        return format_table(rows) + (note if self.conflicting_rows else "")


def evaluate(
    Y_true: Any,
    Y_pred: Any,
    graph: LabelGraph,
    *,
    probabilities: Any = None,
    baseline: Any = None,
    sample_weight: Any = None,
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

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> report = evaluate(["siamese", "dog"], [[1, 0, 0], [0, 0, 1]], graph)
    >>> report.model.exact_match, report.model.inconsistent_rows
    (0.5, 1)
    """
    truth = _Truth(Y_true, graph, sample_weight)
    shape = truth.signs.shape
    if probabilities is not None:
        probabilities = _in_unit_interval(truth.matrix(probabilities, "probabilities"), "probabilities")
    constant = None
    if baseline is not None:
        frequencies = np.broadcast_to(_in_unit_interval(truth.vector(baseline, "baseline"), "baseline"), shape)
        constant = truth.figures(frequencies > 0.5, frequencies)
    return Report(
        model=truth.figures(truth.predictions(Y_pred), probabilities),
        baseline=constant,
        n_rows=shape[0],
        n_labels=shape[1],
        conflicting_rows=int(broken_rows(graph, truth.signs).sum()),
    )


def inconsistent_rows(Y_pred: Any, graph: LabelGraph) -> int:
    """Count the rows that break a rule. ``graph.violations`` says which they are."""
    return int(broken_rows(graph, read_labels(Y_pred, graph, close=False)).sum())


def hierarchical_precision(
    Y_true: Any, Y_pred: Any, graph: LabelGraph, *, sample_weight: Any = None, zero_division: Any = "warn"
) -> float:
    """Return the share of predicted labels that are true, once both sides have their ancestors."""
    return _hierarchical(metrics.precision_score, _Truth(Y_true, graph, sample_weight), Y_pred, zero_division)


def hierarchical_recall(
    Y_true: Any, Y_pred: Any, graph: LabelGraph, *, sample_weight: Any = None, zero_division: Any = "warn"
) -> float:
    """Return the share of true labels that are predicted, once both sides have their ancestors."""
    return _hierarchical(metrics.recall_score, _Truth(Y_true, graph, sample_weight), Y_pred, zero_division)


def hierarchical_f1(
    Y_true: Any, Y_pred: Any, graph: LabelGraph, *, sample_weight: Any = None, zero_division: Any = "warn"
) -> float:
    """Return the harmonic mean of hierarchical precision and recall. For consistent predictions it is micro-F1."""
    return _hierarchical(metrics.f1_score, _Truth(Y_true, graph, sample_weight), Y_pred, zero_division)


def pooled_average_precision(Y_true: Any, scores: Any, graph: LabelGraph, *, sample_weight: Any = None) -> float:
    """Return AU(PRC): the average precision of one ranking of every entry of every row. It is 0 if none is true."""
    truth = _Truth(Y_true, graph, sample_weight)
    return truth.average_precision(truth.matrix(scores, "scores"))


def scorer(name: str = "micro_f1") -> Callable[..., float]:
    """Return a `scoring` for GridSearchCV and `cross_val_score` that takes NaN and every form of Y.

    Parameters
    ----------
    name : str
        A field of `Figures`. The Hamming loss, the Brier score and inconsistent rows are negated, so that
        higher is always better.
    """
    if not isinstance(name, str) or name not in _LINES:
        raise InputError(f"Unknown measure {name!r}{did_you_mean(name, _LINES)}. Choose from {', '.join(_LINES)}.")
    return partial(_score, name)


def _score(name: str, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    last = estimator
    while hasattr(last, "steps") or hasattr(last, "best_estimator_"):
        last = last.steps[-1][1] if hasattr(last, "steps") else last.best_estimator_
    if not getattr(last, "multilabel_", False):
        raise InputError("This scorer needs a HexClassifier or InferenceClassifier fitted to multilabel targets.")
    probabilities = estimator.predict_proba(X) if name in ("average_precision", "brier_score") else None
    predicted = estimator.predict(X) if probabilities is None else probabilities > 0.5
    report = evaluate(y, predicted, last.graph_, probabilities=probabilities, sample_weight=sample_weight)
    sign = -1 if name in ("hamming_loss", "brier_score", "inconsistent_rows") else 1
    return float(sign * getattr(report.model, name))


class _Truth:
    """The true labels, and their known entries pooled into one binary problem."""

    def __init__(self, Y_true: Any, graph: LabelGraph, sample_weight: Any) -> None:
        self.graph = graph
        self.signs = read_labels(Y_true, graph)
        self.row_weights = as_weights(sample_weight, len(self.signs)) * self.signs.any(axis=1)
        if not self.row_weights.any():
            raise InputError("Y_true has no known label, so there is nothing to measure. Give it labelled rows.")
        self.known = self.signs != 0
        self.true = self.signs[self.known] > 0
        self.weights = np.repeat(self.row_weights, self.known.sum(axis=1))

    def matrix(self, values: Any, name: str) -> Floats:
        """Check an argument that has a number for each row and label."""
        matrix = dense(as_matrix(values, name))
        _check_shape(matrix, self.signs.shape, name)
        return in_label_order(matrix, values, self.graph.labels, name)

    def vector(self, values: Any, name: str) -> Floats:
        """Check an argument that has a number for each label."""
        vector = as_floats(values, name)
        _check_shape(vector, (len(self.graph),), name)
        return in_label_order(vector, values, self.graph.labels, name)

    def predictions(self, Y_pred: Any) -> Bools:
        signs = read_labels(Y_pred, self.graph, close=False)
        _check_shape(signs, self.signs.shape, "Y_pred")
        if not signs.all():
            raise InputError(f"Row {np.argmin(signs.all(axis=1))} of Y_pred has NaN. Predict every label.")
        return signs > 0

    def pooled(self, metric: Callable[..., float], predicted: Bools, **options: Any) -> float:
        """Apply a binary metric to the four cells of the confusion matrix, which is quicker than to every entry."""
        cells = np.bincount(2 * self.true + predicted[self.known], self.weights, minlength=4)
        return float(metric([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=cells, **options))

    def closed(self, predicted: Bools) -> Bools:
        return dense(rules_of(self.graph).close(predicted))

    def average_precision(self, scores: Floats) -> float:
        if not self.weights[self.true].any():
            return 0.0
        return float(metrics.average_precision_score(self.true, scores[self.known], sample_weight=self.weights))

    def brier_score(self, probabilities: Floats) -> float:
        return float(metrics.mean_squared_error(self.true, probabilities[self.known], sample_weight=self.weights))

    def figures(self, predicted: Bools, probabilities: Floats | None) -> Figures:
        closed = self.closed(predicted)
        wrong = (predicted != (self.signs > 0)) & self.known
        return Figures(
            hamming_loss=self.pooled(metrics.hamming_loss, predicted),
            micro_f1=self.pooled(metrics.f1_score, predicted, zero_division=0),
            exact_match=float(np.average(~wrong.any(axis=1), weights=self.row_weights)),
            hierarchical_precision=self.pooled(metrics.precision_score, closed, zero_division=0),
            hierarchical_recall=self.pooled(metrics.recall_score, closed, zero_division=0),
            hierarchical_f1=self.pooled(metrics.f1_score, closed, zero_division=0),
            inconsistent_rows=inconsistent_rows(predicted, self.graph),
            average_precision=None if probabilities is None else self.average_precision(probabilities),
            brier_score=None if probabilities is None else self.brier_score(probabilities),
        )


def _hierarchical(metric: Callable[..., float], truth: _Truth, Y_pred: Any, zero_division: Any) -> float:
    return truth.pooled(metric, truth.closed(truth.predictions(Y_pred)), zero_division=zero_division)


def _check_shape(values: Any, shape: tuple[int, ...], name: str) -> None:
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, to match Y_true and the graph; got {values.shape}.")


def _in_unit_interval(values: Floats, name: str) -> Floats:
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{name} must lie between 0 and 1. For other scores, use pooled_average_precision.")
    return values
