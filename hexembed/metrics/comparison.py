"""Predicted labels against the true ones. Only the entries that are true, predicted or unknown are touched."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hexembed.decisions.coverage import Coverage, coverage, leaves_of
from hexembed.metrics.truth import Truth
from hexmodel.arrays import Bools, Ints, Matrix
from hexmodel.graph import rules_of


class Comparison:
    """The measures of one prediction, which is given as sparse booleans."""

    def __init__(self, truth: Truth, predicted: Matrix) -> None:
        self._truth = truth
        self._predicted = predicted
        self._claimed = predicted > truth.unknown
        self._hits = predicted.multiply(truth.true)
        self._wrong = self._claimed != truth.true

    def closed(self) -> "Comparison":
        """Return that of the prediction with its implied labels."""
        return Comparison(self._truth, rules_of(self._truth.graph).close(self._predicted))

    def pooled(self, metric: Callable[..., float], **options: Any) -> float:
        """Apply a binary metric to the four cells of the confusion matrix, which is quicker than to every entry."""
        true, claimed, hits = (entries.sum(axis=1) for entries in (self._truth.true, self._claimed, self._hits))
        by_row = np.array([self._truth.n_known - true - claimed + hits, claimed - hits, true - hits, hits])
        return float(metric([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=by_row @ self._truth.row_weights, **options))

    def level_accuracy(self) -> tuple[float | None, ...]:
        depths = rules_of(self._truth.graph).depths
        tops = (depths <= depth for depth in range(depths.max() + 1))
        unknown = self._truth.unknown
        return tuple(self._share(_count(self._wrong, top) == 0, _count(unknown, top) < top.sum()) for top in tops)

    def leaf_accuracy(self) -> float | None:
        leaves = leaves_of(self._truth.graph)
        has_leaf = _count(self._truth.true, leaves) > 0
        is_right = has_leaf & (_count(self._wrong, leaves) == 0)
        return self._share(is_right, has_leaf | (_count(self._truth.unknown, leaves) == 0))

    def coverage(self) -> tuple[Coverage, ...]:
        truth = self._truth
        return coverage(self._predicted, truth.true, truth.unknown, truth.row_weights, truth.graph)

    def blank_share(self) -> float:
        return float(np.average(self._predicted.sum(axis=1) == 0, weights=self._truth.row_weights))

    def by_label(self) -> list[dict[str, Any]]:
        weights = self._truth.row_weights
        support, claimed, hits = ((weights @ part).tolist() for part in (self._truth.true, self._claimed, self._hits))
        return [
            {
                "label": label,
                "support": support[k],
                "predicted": claimed[k],
                "precision": _ratio(hits[k], claimed[k]),
                "recall": _ratio(hits[k], support[k]),
                "f1": _ratio(2 * hits[k], support[k] + claimed[k]),
            }
            for k, label in enumerate(self._truth.graph.labels)
        ]

    def macro_f1(self) -> float:
        defined = [row["f1"] for row in self.by_label() if row["f1"] is not None]
        return float(np.mean(defined)) if defined else 0.0

    def _share(self, right: Bools, counts: Bools) -> float | None:
        weights = self._truth.row_weights * counts
        return float(np.average(right, weights=weights)) if weights.any() else None


def _count(entries: Matrix, among: Bools) -> Ints:
    """How many entries each row has among some labels."""
    return entries @ among.astype(np.int64)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
