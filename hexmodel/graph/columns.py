"""Match the columns of a table of scores or probabilities to a graph's labels."""

from collections.abc import Sequence
from typing import Any

from hexmodel.arrays import Floats
from hexmodel.errors import InputError, did_you_mean
from hexmodel.rows.targets import Label


def in_label_order(
    values: Floats, given: Any, labels: Sequence[Label], name: str, *, numbers_are_names: bool = False
) -> Floats:
    """Put the last axis of `values`, the numbers of the argument `name`, in the order of `labels`.

    A DataFrame's columns and a Series' index are matched by name. Anything else goes by position, as do names
    that do not contradict it. So do the numbers 0, 1, 2, … with which pandas heads columns that have no names,
    unless `numbers_are_names` and they are the labels. The caller has checked that there is one column for each label.
    """
    names = _names(given)
    is_numbered = names == list(range(len(labels)))
    if not names or (is_numbered and not numbers_are_names):
        return values
    position = {column: k for k, column in enumerate(names)}
    missing = [label for label in labels if label not in position]
    if not missing:
        return values[..., [position[label] for label in labels]]
    is_misplaced = any(position.get(label, k) != k for k, label in enumerate(labels))
    if is_misplaced and not is_numbered:
        raise InputError(
            f"{name} has no column for label {missing[0]!r}{did_you_mean(missing[0], set(names) - set(labels))}. "
            "Rename the columns to graph.labels, or pass an array in that order."
        )
    return values


def _names(given: Any) -> list[Any]:
    if hasattr(given, "columns"):
        return list(given.columns)
    return list(given.keys()) if hasattr(given, "keys") and getattr(given, "ndim", None) == 1 else []
