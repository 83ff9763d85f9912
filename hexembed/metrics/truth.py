"""The true labels, checked once, and the measures of a prediction against them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics

from hexembed.estimators.inputs.targets import read_labels
from hexmodel.arrays import Bools, Floats, as_floats, as_matrix, dense
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.columns import in_label_order
from hexmodel.rows.samples import as_weights


class Truth:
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
        return in_label_order(matrix, values, self.graph.labels, name, numbers_are_names=True)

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

    def level_accuracy(self, predicted: Bools) -> tuple[float | None, ...]:
        depths = rules_of(self.graph).depths
        tops = (depths <= depth for depth in range(depths.max() + 1))
        return tuple(self._share(self._right(predicted, top), self.known[:, top].any(axis=1)) for top in tops)

    def leaf_accuracy(self, predicted: Bools) -> float | None:
        leaves = leaves_of(self.graph)
        has_leaf = (self.signs[:, leaves] > 0).any(axis=1)
        return self._share(has_leaf & self._right(predicted, leaves), has_leaf | self.known[:, leaves].all(axis=1))

    def blank_share(self, predicted: Bools) -> float:
        return float(np.average(~predicted.any(axis=1), weights=self.row_weights))

    def by_label(self, predicted: Bools) -> list[dict[str, Any]]:
        support = self._weight_by_label(self.signs > 0)
        claimed = self._weight_by_label(predicted & self.known)
        hits = self._weight_by_label(predicted & (self.signs > 0))
        return [
            {
                "label": label,
                "support": support[k],
                "predicted": claimed[k],
                "precision": _ratio(hits[k], claimed[k]),
                "recall": _ratio(hits[k], support[k]),
                "f1": _ratio(2 * hits[k], support[k] + claimed[k]),
            }
            for k, label in enumerate(self.graph.labels)
        ]

    def macro_f1(self, predicted: Bools) -> float:
        defined = [row["f1"] for row in self.by_label(predicted) if row["f1"] is not None]
        return float(np.mean(defined)) if defined else 0.0

    def _right(self, predicted: Bools, among: Bools) -> Bools:
        """Whether each row has the known ones of some labels right."""
        return ~((predicted[:, among] != (self.signs[:, among] > 0)) & self.known[:, among]).any(axis=1)

    def _share(self, right: Bools, counts: Bools) -> float | None:
        weights = self.row_weights * counts
        return float(np.average(right, weights=weights)) if weights.any() else None

    def _weight_by_label(self, entries: Bools) -> list[float]:
        rows, labels = entries.nonzero()
        return np.bincount(labels, self.row_weights[rows], minlength=len(self.graph)).astype(float).tolist()


def leaves_of(graph: LabelGraph) -> Bools:
    """Whether each label has no child."""
    return np.bincount(rules_of(graph).implications[:, 1], minlength=len(graph)) == 0


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _check_shape(values: Any, shape: tuple[int, ...], name: str) -> None:
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, to match Y_true and the graph; got {values.shape}.")


def in_unit_interval(values: Floats, name: str) -> Floats:
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{name} must lie between 0 and 1. For other scores, use pooled_average_precision.")
    return values
