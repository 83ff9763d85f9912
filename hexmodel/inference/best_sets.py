"""`map_inference`: check the scores, threshold them, and hand what breaks a rule to an exact method."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.errors import InputError, ProblemTooLargeError, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules
from hexmodel.inference.best_path import BestPath
from hexmodel.inference.components import components, illegal_rows
from hexmodel.inference.enumeration import Enumeration
from hexmodel.inference.integer_program import IntegerProgram
from hexmodel.inference.junction_tree import JunctionTree
from hexmodel.inference.scores import as_scores, summable

#: From the scores of one connected component, of shape (n_rows, n_labels), to its best legal sets.
Solver: TypeAlias = Callable[[Floats], Bools]
#: For how many pairs of a graph and a method the solvers are kept.
CACHED_GRAPHS = 16


def _tree_or_program(rules: Rules) -> Solver:
    try:
        return BestPath.of(rules) or JunctionTree(rules)
    except ProblemTooLargeError:
        return IntegerProgram(rules)


_BUILDERS: dict[str, Callable[[Rules], Solver]] = {
    "auto": _tree_or_program,
    "enumeration": Enumeration,
    "junction_tree": JunctionTree,
    "milp": IntegerProgram,
}
METHODS = tuple(_BUILDERS)


def map_inference(scores: Any, graph: LabelGraph, *, method: str = "auto") -> Ints:
    """Return, for each row, the legal label set whose scores have the highest sum.

    Where ``scores > 0`` is legal, it is the result. A label that scores 0 or less is true only if switching it off
    would break a rule. The empty set sums to 0, and is legal unless a clause has no premise. Rows never interact.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        Finite numbers. Columns follow ``graph.labels``; those of a DataFrame are matched to the labels by name.
    graph : LabelGraph
        What is built for a graph on the first call is kept for later ones.
    method : {"auto", "junction_tree", "milp", "enumeration"}
        All are exact, up to the rounding of a row's sums. "auto" gives each connected component of the graph
        a junction tree if that is within its limits, and an integer program otherwise. Where a legal set is one
        path, it passes the tree's messages a level at a time.

    Returns
    -------
    ndarray of int64, shape (n_rows, n_labels)
        Zeros and ones. Columns follow ``graph.labels``.

    Raises
    ------
    InputError
        For scores that are not finite or have the wrong shape, or an unknown method.
    ProblemTooLargeError
        If "enumeration" or "junction_tree" would have to list over 100,000 states of one component or clique,
        or a junction tree has over 1,000,000 states in all.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> map_inference([[3, -1, 1], [3, -1, 4]], graph).tolist()
    [[1, 1, 0], [0, 0, 1]]
    """
    matrix = as_scores(scores, graph)
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(
            f"Unknown inference method {method!r}{did_you_mean(method, METHODS)}. "
            f"Choose from {', '.join(map(repr, METHODS))}."
        )
    true = np.ascontiguousarray((matrix > 0).T)  # a row for each label, so that a component's labels are whole rows
    for labels, rules, solve in solvers(graph, method):
        part = true[labels]
        rows = illegal_rows(rules, part)
        if len(rows):
            # A flat take is twice as quick as np.ix_, and lays out each label's scores side by side.
            own_scores = matrix.take(labels[:, None] + rows * len(graph)).T
            part[:, rows] = solve(summable(own_scores)).T
            true[labels] = part
    return true.T.astype(np.int64, order="C")


@lru_cache(maxsize=CACHED_GRAPHS)
def solvers(graph: LabelGraph, method: str) -> tuple[tuple[Ints, Rules, Solver], ...]:
    """Return the labels, rules and solver of each connected component."""
    parts = components(rules_of(graph).sparsest)
    return tuple((labels, rules, _BUILDERS[method](rules)) for labels, rules in parts)
