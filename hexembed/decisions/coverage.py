"""How many rows get an answer at each level, and how many of those answers are right."""

from dataclasses import dataclass

import numpy as np

from hexmodel.arrays import Floats, Matrix
from hexmodel.graph import LabelGraph, rules_of


@dataclass(frozen=True)
class Coverage:
    """The answers at one level, which are the labels given at that level, and the leaves given above it.

    Attributes
    ----------
    answered : float
        The share of rows that have one.
    right : float or None
        The share of the answers that are true, among those that are known. None if there is none.
    """

    answered: float
    right: float | None


def coverage(given: Matrix, true: Matrix, unknown: Matrix, weights: Floats, graph: LabelGraph) -> tuple[Coverage, ...]:
    """Return that of each level, from sparse booleans with a column for each label."""
    rules = rules_of(graph)
    is_leaf = np.bincount(rules.implications[:, 1], minlength=len(graph)) == 0
    judged = weights @ (given > unknown)
    hits = weights @ given.multiply(true)
    levels = []
    for depth in range(rules.depths.max() + 1):
        are_answers = (rules.depths == depth) | (is_leaf & (rules.depths < depth))
        answered = np.average(given @ are_answers.astype(np.int64) > 0, weights=weights)
        total = judged[are_answers].sum()
        levels.append(Coverage(float(answered), float(hits[are_answers].sum() / total) if total else None))
    return tuple(levels)
