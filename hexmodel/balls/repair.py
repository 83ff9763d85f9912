"""Make any model meet the constraints, by lowering γ."""

from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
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
    gamma = repaired_gamma(repairable_rows(constraints, graph), rules_of(graph).depths, model.centers, model.gamma)
    return replace(model, gamma=gamma)


def repaired_gamma(rows: ConstraintRows, depths: Ints, centers: Floats, gamma: Floats) -> Floats:
    """Settle the exclusions, and then the implications from parents to children."""
    gamma = gamma.copy()
    stages = np.where(rows.g_j < 0, depths[rows.i], 0)
    for stage in np.unique(stages):
        part = rows[stages == stage]
        shares = part.g_i + np.maximum(part.g_j, 0)
        # The slack grows with |γ|, so a long step can call for a second, tiny one.
        while (steps := excess(part, centers, gamma) / shares).any():
            lowering = np.zeros_like(gamma)
            np.maximum.at(lowering, part.i, steps)
            np.maximum.at(lowering, part.j, steps * (part.g_j > 0))
            gamma -= lowering
            if not np.isfinite(gamma).all():
                raise OverflowError("The model's centres or radii are too large to repair in float64.")
    return gamma


def excess(rows: ConstraintRows, centers: Floats, gamma: Floats) -> Floats:
    """Return how far each row must fall to hold with twice its slack, or 0 if it holds with its slack."""
    sizes = np.abs(gamma) + squared_norms(centers)
    terms = rows.largest_coefficients * (1 + sizes[rows.i] + sizes[rows.j]) + np.abs(rows.h)
    slack = _SLACK * rounding_unit(centers.shape[1]) * terms
    residuals = rows.residuals(centers, gamma)
    return np.where(residuals + slack <= 0, 0, residuals + 2 * slack)
