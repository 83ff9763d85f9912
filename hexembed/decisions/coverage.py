"""How many rows get an answer at each level, and how many of those answers are right."""

from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Bools, Floats, Matrix
from hexmodel.graph import LabelGraph, rules_of


@dataclass(frozen=True)
class Coverage:
    """The answers at one level, which are the labels given at that level, and the leaves given above it.

    Attributes
    ----------
    answered : float
        The share of rows that have one.
    right : float or None
        The share of the answers that are true, in the rows whose own answer is known. None if there is none.
    """

    answered: float
    right: float | None


def leaves_of(graph: LabelGraph) -> Bools:
    """Whether each label has no child."""
    return np.bincount(rules_of(graph).implications[:, 1], minlength=len(graph)) == 0


def coverage(given: Matrix, true: Matrix, unknown: Matrix, weights: Floats, graph: LabelGraph) -> tuple[Coverage, ...]:
    """Return that of each level, from sparse booleans with a column for each label."""
    rules = rules_of(graph)
    is_leaf = leaves_of(graph)
    judged, hits = given > unknown, given.multiply(true)
    levels = []
    for depth in range(rules.depths.max() + 1):
        are_answers = ((rules.depths == depth) | (is_leaf & (rules.depths < depth))).astype(np.int64)
        answered = np.average(given @ are_answers > 0, weights=weights)
        # Of a row whose true answer is unknown, only the wrong answers could be judged.
        counted = weights * ((true @ are_answers > 0) | (unknown @ are_answers == 0))
        total = counted @ (judged @ are_answers)
        levels.append(Coverage(float(answered), float(counted @ (hits @ are_answers) / total) if total else None))
    return tuple(levels)
