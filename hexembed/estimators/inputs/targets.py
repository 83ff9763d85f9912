"""Read Y in any of its forms: indicators, lists of names, one deepest label a row, or paths."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from hexembed.estimators.inputs.rows import batches_of, take_rows
from hexembed.io.source import level_of_caller
from hexmodel.arrays import Bools, Ints, Matrix
from hexmodel.errors import InputError, LabelGraphError, counted
from hexmodel.graph import LabelGraph, broken_rows, broken_rule, rules_of
from hexmodel.graph.from_rows import are_single_paths, column_names
from hexmodel.graph.paths import is_missing, names_along
from hexmodel.targets import KnownSigns, Signs, as_lean_signs, as_signs, true_of, unknown_of

_UNKNOWN_STEP = re.compile(r"(^|[>/])\s*\?\s*($|[>/])")


def read_targets(y: Any, graph: LabelGraph | None) -> tuple[Signs, LabelGraph, NDArray[Any] | None]:
    """Return the signs, the graph or one with no rules, and the classes if there is no graph and one class a row."""
    table = as_table(paths_as_names(y, graph))
    if graph is not None or not is_one_class_a_row(table):
        graph = graph_without_rules(table) if graph is None else graph
        return read_labels(table, graph), graph, None
    y = column_or_1d(table, warn=True)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    classes, column = np.unique(y, return_inverse=True)
    signs = np.where(column[:, None] == np.arange(len(classes)), 1, -1).astype(np.int8)
    return signs, LabelGraph(range(len(classes))), classes


def read_labels(y: Any, graph: LabelGraph, *, close: bool = True) -> Signs:
    """Return +1, −1 and 0 (unknown) for each row and label.

    By default they are targets, which get their implied labels. Without `close` they are taken as they are.
    """
    rules_of(graph)  # refuses anything but a graph
    table = as_table(paths_as_names(y, graph))
    if not _holds_names(table, graph):
        signs = as_signs(table, graph.labels)
    elif close:
        return _named_targets(table, graph)
    else:
        signs = _named(_name_rows(table), graph)
    return closed(signs, graph) if close else signs


def are_indicators(y: Any, graph: LabelGraph) -> bool:
    """Whether Y is a matrix of numbers with a column for each label."""
    table = as_table(y)
    return table.shape[1:] == (len(graph),) and not _holds_names(table, graph)


def _named(rows: list[list[Any] | None], graph: LabelGraph) -> Signs:
    signs = as_signs(_encoded([row or [] for row in rows], graph), graph.labels)
    signs[[row is None for row in rows]] = 0
    return signs


def _named_targets(table: Any, graph: LabelGraph) -> Signs:
    """As in a file, ``?`` is a level that is unknown, and in a table of paths a wholly blank row is unlabelled."""
    rules = rules_of(graph)
    rows = _name_rows(table)
    labels = set(graph.labels)
    known = [row and _down_to_unknown(row, labels) for row in rows]
    signs = closed(_named(known, graph), graph)
    if cut := [k for k, row in enumerate(rows) if row != known[k]]:
        true = signs[cut] > 0
        are_below = true.astype(np.int32) @ rules.ancestors.T == true.sum(axis=1, keepdims=True)
        signs[cut] *= true | ~are_below
    is_blank = (signs < 0).all(axis=1)
    is_table = table.shape[1] > 0 if table.ndim == 2 else not any(map(_is_list, table))
    if is_table and 0 < is_blank.sum() < len(signs) and are_single_paths(rules, signs[~is_blank]):
        signs[is_blank] = 0
    return signs


def _down_to_unknown(names: list[Any], labels: set[Any]) -> list[Any]:
    """The levels above the first that is ``?``, whether each is a name of its own or a step of one."""
    for k, name in enumerate(names):
        if isinstance(name, str) and name not in labels and (step := _UNKNOWN_STEP.search(name)):
            return [*names[:k], *filter(None, [name[: step.start()].strip()])]
    return names


def read_entries(y: Any, graph: LabelGraph, *, close: bool = True) -> tuple[Matrix, Matrix]:
    """Read Y as `read_labels` does, a batch of rows at a time. Return the true and the unknown entries, sparse."""
    rules = rules_of(graph)
    table = as_table(paths_as_names(y, graph))
    if sparse.issparse(table) and np.isin((table := sparse.csr_array(table)).data, (0, 1)).all():
        signs = as_lean_signs(table, graph.labels)
        true, unknown = true_of(signs), unknown_of(signs)
    else:
        true, unknown = _entries_of_batches(table, graph, close)
    if close:
        true = rules.close(true)
    return true, unknown > true


def _entries_of_batches(table: Any, graph: LabelGraph, close: bool) -> tuple[Matrix, Matrix]:
    parts = []
    try:
        for rows in batches_of(table.shape[0], len(graph)) or [slice(0)]:
            signs = read_labels(take_rows(table, rows), graph, close=close)
            parts.append((true_of(signs), unknown_of(signs)))
    except InputError:  # reading them all names the row
        signs = read_labels(table, graph, close=close)
        return true_of(signs), unknown_of(signs)
    true, unknown = (sparse.vstack(entries, format="csr") for entries in zip(*parts, strict=True))
    return true, unknown


def read_known(y: Any, graph: LabelGraph) -> tuple[KnownSigns, Bools] | None:
    """Return the true entries of Y, and which rows are labelled; or None if some row is known only in part."""
    true, unknown = read_entries(y, graph)
    n_unknown = unknown.sum(axis=1)
    return (KnownSigns(true), n_unknown == 0) if np.isin(n_unknown, (0, len(graph))).all() else None


def closed(signs: Signs, graph: LabelGraph) -> Signs:
    """Return the signs with every implied label true."""
    signs = signs.copy()
    signs[rules_of(graph).close(signs > 0).nonzero()] = 1
    return signs


def as_table(y: Any) -> Any:
    """Return a DataFrame or sparse matrix as it is, and anything else as an array, of objects if it holds names."""
    if sparse.issparse(y) or hasattr(y, "columns"):
        return y
    try:
        table = np.asarray(y)
    except ValueError:  # rows of different lengths
        return np.fromiter(y, dtype=object)
    if table.ndim not in (1, 2):
        got = repr(y)[:60] if table.ndim == 0 else f"shape {table.shape}"
        raise InputError(f"Y must have one row per sample, of indicators or of label names; got {got}.")
    # NumPy would turn the numbers in a list of strings and numbers into strings.
    return np.array(y, dtype=object) if table.dtype.kind == "U" else table


def is_one_class_a_row(table: Any) -> bool:
    """Whether Y is the target of an ordinary binary or multiclass problem."""
    if sparse.issparse(table) or table.shape[1:] not in ((), (1,)):
        return False
    cells = np.asarray(table).ravel()
    return cells.dtype != object or not any(map(_is_list, cells))


def graph_without_rules(table: Any) -> LabelGraph:
    """Name the labels of Y: a DataFrame's columns, the names in its lists, or else the column numbers."""
    if table.ndim == 2 and _is_numeric(table):
        return LabelGraph(column_names(table))
    names = {name for row in _name_rows(table) for name in row or ()}
    return LabelGraph(sorted(names, key=lambda name: (isinstance(name, str), name)))


def conflicts(signs: Signs | KnownSigns, graph: LabelGraph, useful: Bools, on_conflict: str) -> Bools:
    """Return the useful rows that break an exclusion or a clause, after raising or warning as `on_conflict` says."""
    if not isinstance(on_conflict, str) or on_conflict not in ("raise", "drop"):
        raise InputError(f"on_conflict must be 'raise' or 'drop'; got {on_conflict!r}.")
    broken = broken_rows(graph, signs) & useful
    if not broken.any():
        return broken
    first = int(np.argmax(broken))
    count = counted(int(broken.sum()), "row")
    cause = f" of Y {broken_rule(graph, signs[first])}"
    if np.array_equal(broken, useful):
        raise LabelGraphError.at_row(first, f"{cause} Every row breaks a rule, so none is left to train on.")
    if on_conflict == "raise":
        remedy = f"Or pass on_conflict='drop' to leave out such rows ({count} in all)."
        raise LabelGraphError.at_row(first, f"{cause} {remedy}")
    rule = "a rule" if graph.clauses else "an exclusion"
    warnings.warn(f"Left out {count} for breaking {rule}. Row {first}{cause}", stacklevel=level_of_caller())
    return broken


def _encoded(rows: list[list[Any]], graph: LabelGraph) -> Ints:
    """Encode each row's names or, if some are no labels, each row's path as `LabelGraph.from_paths` reads it."""
    try:
        return graph.encode(rows)
    except LabelGraphError:
        with suppress(LabelGraphError):
            return graph.encode(names_along(row[0] if len(row) == 1 else row for row in rows))
        raise


def _holds_names(table: Any, graph: LabelGraph) -> bool:
    """Tell names from indicators. A matrix of numbers is indicators unless it makes sense only as names."""
    if sparse.issparse(table):
        return False
    if table.ndim == 1 or table.shape[1] == 0:
        return True
    if hasattr(table, "columns") and table.shape[1] > 1 and set(table.columns) & set(graph.labels) - {0, 1}:
        return not _is_numeric(table) and set(table.columns) != set(graph.labels)
    if not _is_numeric(table):
        return True
    numbers = [label for label in graph.labels if isinstance(label, int)]
    if not numbers or np.asarray(table).dtype.kind not in "iu" or not np.isin(table, numbers).all():
        return False
    return bool(np.abs(np.asarray(table)).max(initial=0) > 1) or (table.shape[1] == 1 and len(graph) > 1)


def _is_numeric(table: Any) -> bool:
    dtypes = table.dtypes if hasattr(table, "columns") else [table.dtype]
    if all(dtype.kind in "biufc" for dtype in dtypes):
        return True
    return all(isinstance(cell, Real | np.bool_) or is_missing(cell) for cell in np.asarray(table).flat)


def _name_rows(table: Any) -> list[list[Any] | None]:
    """Each row's names, or None where the whole row is unknown. Blank cells pad the rows of a matrix."""
    cells: NDArray[Any] = np.asarray(table)
    if cells.ndim == 2 and cells.shape[1] != 1:
        return [[name for name in row if not is_missing(name) and name != ""] for row in cells.tolist()]
    return [list(row) if _is_list(row) else None if is_missing(row) else [row] for row in cells.ravel().tolist()]


def _is_list(cell: Any) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | bytes)


def paths_as_names(y: Any, graph: Any) -> Any:
    """Return such paths as a list of names for each row, and any other Y as it is."""
    is_in_memory = isinstance(y, list | tuple | np.ndarray) or hasattr(y, "iloc")
    if not isinstance(graph, LabelGraph) or not is_in_memory or getattr(y, "ndim", 1) == 0:
        return y
    if _has_several_paths(y):
        rows = [
            [path if _is_sequence(path) else [path] for path in row] if _is_sequence(row) else None for row in _cells(y)
        ]
        chains = iter(names_along(path for row in rows for path in row or ()))
        return _one_a_row([row and [name for chain in islice(chains, len(row)) for name in chain] for row in rows])
    if _may_be_integer_paths(y, graph):
        with suppress(LabelGraphError):  # Then it is a faulty matrix of indicators, and is refused as one.
            names = names_along(y)
            graph.encode(names)
            return _one_a_row(names)
    return y


def _is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def _cells(y: Any) -> Any:
    return y.to_numpy() if hasattr(y, "iloc") else y


def _has_several_paths(y: Any) -> bool:
    """Whether rows hold lists of names. In a table of one column, those are the labels themselves."""
    if hasattr(y, "columns") or getattr(y, "ndim", 1) == 2:
        return False
    is_numbers = isinstance(y, np.ndarray) and y.dtype.kind not in "OU"
    return not is_numbers and any(_is_sequence(row) and len(row) > 0 and _is_sequence(row[0]) for row in _cells(y))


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
