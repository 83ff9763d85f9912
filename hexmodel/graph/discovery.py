"""Find labels and rules: in paths such as ``pets > dogs > treats``, or in the rows of an indicator matrix."""

from collections.abc import Collection, Iterable
from itertools import pairwise, takewhile
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, dense
from hexmodel.errors import LabelGraphError
from hexmodel.graph.rules import Rules, as_pairs
from hexmodel.rows.targets import Signs

#: The steps from the top down to a label. A plain name has one step.
Steps: TypeAlias = tuple[str, ...]

ARROW, SLASH = " > ", "/"


def is_root(name: str) -> bool:
    return name.casefold() == "root"


def path_joiner(names: Collection[str]) -> str:
    """Tell what joins the steps: a slash only if most names have one, since ``TCP/IP`` is no path."""
    slashes = sum(len(split_path(name, SLASH)) > 1 for name in names)
    return SLASH if slashes > len(names) / 2 and not any(">" in name for name in names) else ARROW


def split_path(name: str, joiner: str) -> Steps:
    """Return the steps of a path. A name with an empty step, such as ``>5 kg``, is no path."""
    steps = tuple(step.strip() for step in name.split(joiner.strip()))
    return steps if all(steps) else (name,)


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, NaN or pandas' NA."""
    return cell is None or (isinstance(cell, float) and np.isnan(cell)) or type(cell).__name__ == "NAType"


def names_along(paths: Any, separator: str | None = None) -> list[list[str]]:
    """Return the labels on each path from the top down, each named by its whole path, less a sole root."""
    if isinstance(paths, str | bytes) or not isinstance(paths, Iterable):
        raise LabelGraphError(f"paths must be a list of paths, such as ['pets > dogs']; got {paths!r}.")
    if separator is not None and not (isinstance(separator, str) and separator.strip()):
        raise LabelGraphError(f"separator must be a string such as '/' or ' > '; got {separator!r}.")
    paths = np.asarray(paths, dtype=object).tolist() if hasattr(paths, "columns") else list(paths)
    joiner = separator or path_joiner({path for path in paths if isinstance(path, str)})
    steps = [_steps(path, joiner, row) for row, path in enumerate(paths)]
    tops = {path[0] for path in steps if path}
    start = int(len(tops) == 1 and is_root(*tops))
    return [[joiner.join(path[start : end + 1]) for end in range(start, len(path))] for path in steps]


def rules_of_paths(paths: Any, separator: str | None) -> tuple[list[str], set[tuple[str, str]]]:
    """Return the labels in the order of their first appearance, and the (child, parent) pairs."""
    chains = names_along(paths, separator)
    labels = list(dict.fromkeys(name for chain in chains for name in chain))
    return labels, {(child, parent) for chain in chains for parent, child in pairwise(chain)}


def column_names(Y: Any) -> list[Any]:
    """Return a DataFrame's columns, or the column numbers of another matrix."""
    try:
        return list(Y.columns if hasattr(Y, "columns") else range(np.shape(Y)[1]))
    except (IndexError, ValueError):
        raise LabelGraphError("Y must be a matrix of 0 and 1 with one column per label.") from None


def rules_of_data(signs: Signs, min_support: int) -> Rules:
    """Return the fewest rules that say all that no row contradicts and `min_support` rows bear out."""
    true, false = signs > 0, signs < 0
    true_and_false = _together(true, false)
    implications = _implications(_together(true, true) >= min_support, true_and_false == 0)
    closed = dense(Rules(signs.shape[1], implications, as_pairs([])).close(true))
    apart = (_together(closed, closed) == 0) & (np.minimum(true_and_false, true_and_false.T) >= min_support)
    return Rules(signs.shape[1], implications, as_pairs(np.argwhere(np.triu(apart, 1)))).sparsest


def _steps(path: Any, joiner: str, row: int) -> Steps:
    if isinstance(path, str):
        return split_path(path, joiner) if path.strip() else ()
    cells = list(path) if isinstance(path, Iterable) else [path]
    texts = ["" if is_missing(cell) else _text(cell, row) for cell in cells]
    steps = tuple(takewhile(bool, texts))
    if any(texts[len(steps) :]):
        raise LabelGraphError(f"Path {row}, {cells!r}, has an empty step above a named one. Name that step.")
    return steps


def _text(cell: Any, row: int) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, Integral) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    raise LabelGraphError(f"Path {row} has the step {cell!r}. Each step must be a string or an integer.")


def _together(first: Bools, second: Bools) -> Ints:
    """Count, for each pair of columns (i, j), the rows with first[i] and second[j]."""
    return sparse.csr_array(first.T, dtype=np.int32) @ second.astype(np.int32)


def _implications(supported: Bools, unrefuted: Bools) -> Ints:
    """Give each label its parents, general labels first.

    A parent must come earlier, so equal columns make no cycle. All that it implies must be unrefuted for the child
    too, which is not a given where some entries are unknown.
    """
    above, placed = np.eye(len(supported), dtype=bool), np.zeros(len(supported), dtype=bool)
    for child in np.argsort((supported & unrefuted).sum(axis=1), kind="stable"):
        parents = np.flatnonzero(placed & supported[child] & unrefuted[child])
        parents = parents[~(above[parents] & ~unrefuted[child]).any(axis=1)]
        above[child] |= above[parents].any(axis=0)
        placed[child] = True
    np.fill_diagonal(above, False)
    return as_pairs(np.argwhere(above))
