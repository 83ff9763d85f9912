"""Make any model meet the constraints, by lowering γ."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.balls.neighbours import near_pairs
from hexmodel.balls.proof import check_labels
from hexmodel.constraints import ConstraintFamily, ConstraintRows, repairable_rows
from hexmodel.graph import LabelGraph, rules_of, with_rules
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules
from hexmodel.margins import per_label

#: A row's slack, as a multiple of the rounding error of its terms.
_SLACK = 4


def repair(model: ScoreModel, graph: LabelGraph, constraints: ConstraintFamily) -> ScoreModel:
    """Return the model with its balls shrunk until every constraint row holds, with room for rounding.

    This always succeeds, since lowering γ harms only the rows in which a label is the parent.
    """
    check_labels(model, graph)
    listed = listed_part(graph, constraints)
    rows = repairable_rows(constraints, listed)
    of_groups = None if listed is graph else partial(_rows_of_near_pairs, graph, constraints, model.centers)
    return replace(model, gamma=repaired_gamma(rows, rules_of(graph).depths, model.centers, model.gamma, of_groups))


def listed_part(graph: LabelGraph, constraints: ConstraintFamily | None) -> LabelGraph:
    """Return the rules whose rows `repair` writes out: all but those of large groups, if the family allows that."""
    rules = rules_of(graph).sparsest
    if not rules.rivals.groups or not isinstance(constraints, ConstraintFamily) or constraints.separation() is None:
        return graph
    return with_rules(graph, Rules(rules.n_labels, rules.implications, replace(rules.rivals, groups=())))


def repaired_gamma(
    rows: ConstraintRows,
    depths: Ints,
    centers: Floats,
    gamma: Floats,
    of_groups: Callable[[Floats], Iterable[ConstraintRows]] | None = None,
) -> Floats:
    """Settle the exclusions, and then the implications from parents to children.

    `of_groups` gives more rows of exclusions, in blocks: all those that some γ may not meet.
    """
    gamma = gamma.copy()
    stages = np.where(rows.g_j < 0, depths[rows.i], 0)
    for stage in np.union1d(stages, [0]):
        own = rows[stages == stage]
        # The slack grows with |γ|, so a long step can call for a second, tiny one.
        while True:
            more = of_groups(gamma) if of_groups and stage == 0 else ()
            if not (lowering := _lowering(chain([own], more), centers, gamma)).any():
                break
            gamma -= lowering
            if not np.isfinite(gamma).all():
                raise OverflowError("The model's centres or radii are too large to repair in float64.")
    return gamma


def _lowering(parts: Iterable[ConstraintRows], centers: Floats, gamma: Floats) -> Floats:
    """How far each γ must fall, if each row's labels fall alike."""
    lowering = np.zeros_like(gamma)
    for part in filter(len, parts):
        steps = excess(part, centers, gamma) / (part.g_i + np.maximum(part.g_j, 0))
        if steps.any():
            np.maximum.at(lowering, part.i, steps)
            np.maximum.at(lowering, part.j, steps * (part.g_j > 0))
    return lowering


def _rows_of_near_pairs(
    graph: LabelGraph, constraints: ConstraintFamily, centers: Floats, gamma: Floats
) -> Iterator[ConstraintRows]:
    """Yield the rows of the large groups, less those that surely hold with their slack."""
    rules = rules_of(graph).sparsest
    weights = constraints.separation()
    assert weights is not None
    delta = per_label(constraints.margin, rules.n_labels).false
    sizes = 1 + np.abs(gamma) + squared_norms(centers) + delta
    room = 2 * _SLACK * rounding_unit(centers.shape[1]) * max(weights) * sizes
    as_first, as_second = (weight * (gamma + delta) + room for weight in weights)
    for pairs in near_pairs(centers, rules.rivals.groups, lambda i, j: as_first[i] + as_second[j]):
        alone = Rules(rules.n_labels, rules.implications[:0], Rivals(rules.n_labels, pairs))
        yield constraints.rows(with_rules(graph, alone))


def excess(rows: ConstraintRows, centers: Floats, gamma: Floats) -> Floats:
    """Return how far each row must fall to hold with twice its slack, or 0 if it holds with its slack."""
    sizes = np.abs(gamma) + squared_norms(centers)
    terms = rows.largest_coefficients * (1 + sizes[rows.i] + sizes[rows.j]) + np.abs(rows.h)
    slack = _SLACK * rounding_unit(centers.shape[1]) * terms
    residuals = rows.residuals(centers, gamma)
    return np.where(residuals + slack <= 0, 0, residuals + 2 * slack)
