"""Turn `class_weight` into a factor for each row's weight."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.inputs.training_set import Layout
from hexmodel.arrays import Floats, Matrix, as_number, is_dask
from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph import rules_of
from hexmodel.targets import Signs


def class_factors(class_weight: Any, rows: Rows, layout: Layout) -> Callable[[Any], Floats]:
    """Return the function from targets to factors. With one class a row, or one path, they are scikit-learn's."""
    if isinstance(class_weight, Mapping):
        return partial(_by_row, partial(_products, _label_weights(class_weight, layout)))
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise InputError(
            f"class_weight must be None, 'balanced' or a dict from labels to weights; got {class_weight!r}."
        )
    classes_of = partial(_classes, rules_of(layout.graph).ancestors)
    totals = np.asarray(rows.weights @ _chunkwise(classes_of, rows.signs, len(layout.graph) + 1))
    shares = np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.zeros_like(totals), where=totals > 0)
    return partial(_by_row, lambda signs: classes_of(signs) @ shares)


def _label_weights(class_weight: Mapping[Any, Any], layout: Layout) -> Floats:
    column = {name: k for k, name in enumerate(layout.label_names)}
    weights = np.ones(len(column))
    for name, weight in class_weight.items():
        if name not in column:
            raise InputError(f"class_weight names the unknown label {name!r}{did_you_mean(name, column)}. Correct it.")
        weights[column[name]] = as_number(weight, f"The class_weight of {name!r}", allow_zero=True)
    return weights


def _products(weights: Floats, signs: Signs) -> Floats:
    """The product of the weights of each row's true labels."""
    return np.where(signs > 0, weights, 1).prod(axis=1)


def _classes(ancestors: Matrix, signs: Signs) -> Floats:
    """Share each row equally among its deepest true labels. A last column holds the rows that have none."""
    true = signs > 0
    deepest = true.astype(np.int32) @ ancestors == 1
    members = np.column_stack([deepest & true, ~true.any(axis=1)])
    return members / members.sum(axis=1, keepdims=True)


def _by_row(function: Callable[[Signs], Floats], signs: Any) -> Floats:
    return np.asarray(_chunkwise(lambda chunk: function(chunk)[:, None], signs, 1))[:, 0]


def _chunkwise(function: Callable[[Signs], Floats], signs: Any, width: int) -> Any:
    if not is_dask(signs):
        return function(signs)
    from hexmodel.arrays import map_rows

    return map_rows(function, signs, width)
