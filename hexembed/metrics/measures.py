"""The arithmetic of the measures: the true labels, and predictions and probabilities against them.

Labels are sparse, so only the entries that are true, predicted or unknown are touched. Probabilities are held a batch
of rows at a time.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexembed.decisions.beliefs import Coverage, coverage, leaves_of
from hexembed.estimators.inputs.rows import batches_of, on_rows
from hexembed.estimators.inputs.targets import read_entries
from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_floats, as_matrix, dense
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, broken_rows, rules_of
from hexmodel.rows.samples import as_weights
from hexmodel.targets import KnownSigns, Signs, in_label_order

#: A number for each row and label, given a batch of rows at a time.
ByRows: TypeAlias = Callable[[slice], Floats]


class Truth:
    """The entries that are true and those that are unknown, as sparse booleans, and the weight of each row."""

    def __init__(self, Y_true: Any, graph: LabelGraph, sample_weight: Any) -> None:
        self.graph = graph
        self.true, self.unknown = read_entries(Y_true, graph)
        self.shape = self.true.shape
        #: For each row.
        self.n_known: Ints = len(graph) - self.unknown.sum(axis=1)
        self.row_weights = as_weights(sample_weight, self.shape[0]) * (self.n_known > 0)
        if not self.row_weights.any():
            raise InputError("Y_true has no known label, so there is nothing to measure. Give it labelled rows.")

    @cached_property
    def batches(self) -> list[slice]:
        return batches_of(*self.shape)

    def signs(self, rows: slice) -> Signs:
        """Return σ of every entry of some rows."""
        return KnownSigns(self.true[rows]).written_out() + self.unknown[rows].toarray()

    def in_batches(self, values: ByRows) -> Iterator[tuple[Floats, Signs, Floats]]:
        """Yield the values, the signs and the row weights of each batch."""
        return ((values(rows), self.signs(rows), self.row_weights[rows]) for rows in self.batches)

    def n_conflicting(self) -> int:
        """Count the rows that break a rule."""
        parts = map(self.signs, self.batches) if self.unknown.nnz else [KnownSigns(self.true)]
        return sum(int(broken_rows(self.graph, signs).sum()) for signs in parts)

    def matrix(self, values: Any, name: str) -> ByRows:
        """Check an argument that has a number for each row and label. An array is converted a batch at a time."""
        is_array = isinstance(values, np.ndarray) and values.ndim == 2
        matrix = values if is_array else as_matrix(values, name)
        _check_shape(matrix, self.shape, name)

        def in_order(part: Any) -> Floats:
            return in_label_order(dense(as_matrix(part, name)), values, self.graph.labels, name, numbers_are_names=True)

        return partial(on_rows, in_order, matrix)

    def probabilities(self, values: Any) -> ByRows:
        """Like `matrix`, for numbers from 0 to 1."""
        matrix = self.matrix(values, "probabilities")
        return lambda rows: in_unit_interval(matrix(rows), "probabilities")

    def vector(self, values: Any, name: str) -> Floats:
        """Check an argument that has a number for each label."""
        vector = as_floats(values, name)
        _check_shape(vector, (len(self.graph),), name)
        return in_label_order(vector, values, self.graph.labels, name)

    def predictions(self, Y_pred: Any) -> Matrix:
        """Return sparse booleans."""
        predicted, unknown = read_entries(Y_pred, self.graph, close=False)
        _check_shape(predicted, self.shape, "Y_pred")
        if unknown.nnz:
            raise InputError(f"Row {unknown.nonzero()[0].min()} of Y_pred has NaN. Predict every label.")
        return predicted

    def in_every_row(self, labels: Bools) -> Matrix:
        """Return the prediction that gives each row the same labels."""
        return sparse.csr_array(labels[None])[np.zeros(self.shape[0], dtype=np.int64)]


def _check_shape(values: Any, shape: tuple[int, ...], name: str) -> None:
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, to match Y_true and the graph; got {values.shape}.")


def in_unit_interval(values: Floats, name: str) -> Floats:
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"{name} must lie between 0 and 1. For other scores, use pooled_average_precision.")
    return values


class Confusion:
    """The measures of one prediction, which is given as sparse booleans."""

    def __init__(self, truth: Truth, predicted: Matrix) -> None:
        self._truth = truth
        self._predicted = predicted
        self._claimed = predicted > truth.unknown
        self._hits = predicted.multiply(truth.true)
        self._wrong = self._claimed != truth.true

    def closed(self) -> "Confusion":
        """Return that of the prediction with its implied labels."""
        return Confusion(self._truth, rules_of(self._truth.graph).close(self._predicted))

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


class Pooled(NamedTuple):
    """AU(PRC), which is 0 if no entry is true, and the Brier score."""

    average_precision: float
    brier_score: float


def of_scores(truth: Truth, scores: ByRows) -> Pooled:
    """Measure a score for each row and label, with all known entries pooled.

    Average precision is the mean, over the true entries, of the precision at that entry's score. So one pass finds
    those scores, and a second weighs the false entries that reach each.
    """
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
