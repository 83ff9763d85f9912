"""Make any model meet the constraints, by lowering γ."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.groups import GroupRows
from hexmodel.balls.model import ScoreModel, rounding_unit
from hexmodel.balls.proof import check_labels
from hexmodel.constraints import ConstraintFamily, ConstraintRows, repairable_rows
from hexmodel.graph import LabelGraph, rules_of

#: A row's slack, as a multiple of the rounding error of its terms.
_SLACK = 4


def repair(model: ScoreModel, graph: LabelGraph, constraints: ConstraintFamily) -> ScoreModel:
    """Return the model with its balls shrunk until every constraint row holds, with room for rounding.

    This always succeeds, since lowering γ harms only the rows in which a label is the parent.
    """
    check_labels(model, graph)
    groups = GroupRows.of(graph, constraints)
    rows = repairable_rows(constraints, graph if groups is None else groups.other_rules)
    return replace(model, gamma=repaired_gamma(rows, rules_of(graph).depths, model.centers, model.gamma, groups))


def repaired_gamma(
    rows: ConstraintRows,
    depths: Ints,
    centers: Floats,
    gamma: Floats,
    groups: GroupRows | None = None,
) -> Floats:
    """Settle the exclusions, and then the implications from parents to children. `groups` has more exclusions."""
    gamma = gamma.copy()
    stages = np.where(rows.g_j < 0, depths[rows.i], 0)
    for stage in np.union1d(stages, [0]):
        own = rows[stages == stage]
        # The slack grows with |γ|, so a long step can call for a second, tiny one.
        while True:
            more = groups.in_doubt(centers, 2 * _SLACK, gamma) if groups and stage == 0 else ()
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


def excess(rows: ConstraintRows, centers: Floats, gamma: Floats) -> Floats:
    """Return how far each row must fall to hold with twice its slack, or 0 if it holds with its slack."""
    sizes = np.abs(gamma) + squared_norms(centers)
    terms = rows.largest_coefficients * (1 + sizes[rows.i] + sizes[rows.j]) + np.abs(rows.h)
    slack = _SLACK * rounding_unit(centers.shape[1]) * terms
    residuals = rows.residuals(centers, gamma)
    return np.where(residuals + slack <= 0, 0, residuals + 2 * slack)
