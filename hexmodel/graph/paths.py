"""Labels that are paths, such as ``pets > dogs > treats``, and the tree that they imply."""

from collections.abc import Collection, Iterable
from itertools import pairwise, takewhile
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from hexmodel.errors import LabelGraphError

#: The steps from the top down to a label. A plain name has one step.
Steps: TypeAlias = tuple[str, ...]

ARROW = " > "
SLASH = "/"
#: In place of a step: the path is known only as far as the step before.
UNKNOWN = "?"


def is_root(name: str) -> bool:
    """Whether a node is called root, in any case."""
    return name.casefold() == "root"


def path_joiner(names: Collection[str]) -> str:
    """Tell what joins the steps: a slash only if most names have one, since ``TCP/IP`` is no path."""
    slashes = sum(len(split_path(name, SLASH)) > 1 for name in names)
    has_arrows = any(">" in name for name in names)
    return SLASH if slashes > len(names) / 2 and not has_arrows else ARROW


def split_path(name: str, joiner: str) -> Steps:
    """Return the steps of a path. A name with an empty step, such as ``>5 kg``, is no path."""
    steps = tuple(step.strip() for step in name.split(joiner.strip()))
    return steps if all(steps) else (name,)


def known_steps(steps: Steps) -> Steps:
    """Return a path down to its first unknown step."""
    return steps[: steps.index(UNKNOWN)] if UNKNOWN in steps else steps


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
    steps = [known_steps(_steps(path, joiner, row)) for row, path in enumerate(paths)]
    tops = {path[0] for path in steps if path}
    has_sole_root = len(tops) == 1 and is_root(*tops)
    start = 1 if has_sole_root else 0
    return [[joiner.join(path[start : end + 1]) for end in range(start, len(path))] for path in steps]


def rules_of_paths(paths: Any, separator: str | None) -> tuple[list[str], set[tuple[str, str]]]:
    """Return the labels in the order of their first appearance, and the (child, parent) pairs."""
    chains = names_along(paths, separator)
    labels = list(dict.fromkeys(name for chain in chains for name in chain))
    return labels, {(child, parent) for chain in chains for parent, child in pairwise(chain)}


def _steps(path: Any, joiner: str, row: int) -> Steps:
    if isinstance(path, str):
        return split_path(path, joiner) if path.strip() else ()
    cells = list(path) if isinstance(path, Iterable) else [path]
    texts = ["" if is_missing(cell) else _text(cell, row) for cell in cells]
    steps = tuple(takewhile(bool, texts))
    if UNKNOWN not in steps and set(texts[len(steps) :]) - {"", UNKNOWN}:
        raise LabelGraphError(f"Path {row}, {cells!r}, has an empty step above a named one. Name that step.")
    return steps


def _text(cell: Any, row: int) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, Integral) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    raise LabelGraphError(f"Path {row} has the step {cell!r}. Each step must be a string or an integer.")
