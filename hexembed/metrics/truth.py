"""The true labels, checked once, and the other arguments that must match them."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hexembed.estimators.inputs.batches import batches_of, on_rows
from hexembed.estimators.inputs.targets import read_entries
from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_floats, as_matrix, dense
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, broken_rows
from hexmodel.graph.columns import in_label_order
from hexmodel.rows.samples import as_weights
from hexmodel.rows.targets import KnownSigns, Signs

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
