"""Y as paths that could not be taken for names as they stand: paths of integers, and several paths a row."""

from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from hexmodel.errors import LabelGraphError
from hexmodel.graph import LabelGraph
from hexmodel.graph.paths import names_along


def paths_as_names(y: Any, graph: Any) -> Any:
    """Return such paths as a list of names for each row, and any other Y as it is."""
    is_in_memory = isinstance(y, list | tuple | np.ndarray) or hasattr(y, "iloc")
    if not isinstance(graph, LabelGraph) or not is_in_memory or getattr(y, "ndim", 1) == 0:
        return y
    if _has_several_paths(y):
        rows = [[path if _is_list(path) else [path] for path in row] if _is_list(row) else None for row in _rows(y)]
        chains = iter(names_along(path for row in rows for path in row or ()))
        return _one_a_row([row and [name for chain in islice(chains, len(row)) for name in chain] for row in rows])
    if _may_be_integer_paths(y, graph):
        with suppress(LabelGraphError):  # Then it is a faulty matrix of indicators, and is refused as one.
            names = names_along(y)
            graph.encode(names)
            return _one_a_row(names)
    return y


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def _rows(y: Any) -> Any:
    return y.to_numpy() if hasattr(y, "iloc") else y


def _has_several_paths(y: Any) -> bool:
    """Whether rows hold lists of names. In a table of one column, those are the labels themselves."""
    if hasattr(y, "columns") or getattr(y, "ndim", 1) == 2:
        return False
    is_numbers = isinstance(y, np.ndarray) and y.dtype.kind not in "OU"
    return not is_numbers and any(_is_list(row) and len(row) > 0 and _is_list(row[0]) for row in _rows(y))


def _may_be_integer_paths(y: Any, graph: LabelGraph) -> bool:
    """Whether the graph is named by such paths, and Y has a width or a value that indicators could not have."""
    if not any(isinstance(label, str) and label.isdecimal() for label in graph.labels):
        return False
    if hasattr(y, "columns") and not set(y.columns).isdisjoint(graph.labels):
        return False
    try:
        cells = y.to_numpy(dtype=float, na_value=np.nan) if hasattr(y, "iloc") else np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        return False
    are_strings = not hasattr(y, "iloc") and np.asarray(y).dtype.kind == "U"
    return cells.ndim == 2 and not are_strings and (cells.shape[1] != len(graph) or bool((np.abs(cells) > 1).any()))


def _one_a_row(lists: list[Any]) -> Any:
    return np.fromiter(lists, dtype=object, count=len(lists))
