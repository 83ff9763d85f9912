"""Random models on the edge of what a set of constraint rows allows.

Nothing here knows what the rows ought to say, and `repair` is not used. If a row is too weak, some model
drawn from it breaks its rule; if it is contradictory, the balls come out empty.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from hexmodel.arrays import Bools, Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import ConstraintRows
from hexmodel.errors import SolverError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.margins import Margin, Margins, largest, per_label

#: Rows are met with this much room, relative to their constant terms: ten times the linear program's tolerance.
SLACK = 1e-6
_SHARE_OF_ZEROS = 0.1


def draw_model(
    graph: LabelGraph, rows: ConstraintRows, margin: Margin, rank: int, rng: np.random.Generator
) -> ScoreModel:
    """Draw centres and radii, then move γ no further than the rows demand. U is the identity, so x is μ."""
    steps = _steps(graph, rng) * np.sqrt(1 + largest(margin))
    centers = _layout(graph, steps[:, None] * rng.normal(size=(len(graph), rank)) / np.sqrt(rank))
    wanted = steps**2 * rng.lognormal(0, 1.5, len(graph)) - per_label(margin, len(graph)).false
    return ScoreModel(np.eye(rank), centers, _nearest(rows, centers, wanted, rng) if len(rows) else wanted)


def draw_margins(n_labels: int, rng: np.random.Generator) -> Margins:
    """Draw both margins of each label. A few are 0."""
    true, false = rng.lognormal(-0.3, 1, (2, n_labels)) * (rng.random((2, n_labels)) > _SHARE_OF_ZEROS)
    return Margins(true=true, false=false)


def tight_rows(rows: ConstraintRows, model: ScoreModel) -> Bools:
    """Mark the rows that a drawn model meets with next to no room."""
    return rows.residuals(model.centers, model.gamma) >= -2 * _slack(rows, model.centers)


def _steps(graph: LabelGraph, rng: np.random.Generator) -> Floats:
    """Each label's distance from its parents. Nested balls need steps that grow towards the top."""
    depths = rules_of(graph).depths
    growth = min(rng.uniform(1, 4), 300 ** (1 / max(1, depths.max())))
    return growth ** (depths.max() - depths) * rng.lognormal(0.3, 0.5, len(graph))


def _layout(graph: LabelGraph, moves: Floats) -> Floats:
    """Put each centre at the mean of its parents' centres, plus its own move."""
    rules = rules_of(graph).sparsest
    centers = moves.copy()
    child, parent = rules.implications.T
    shares = 1 / np.bincount(child, minlength=len(graph))[child, None]
    for depth in range(1, rules.depths.max() + 1):
        level = rules.depths[child] == depth
        np.add.at(centers, child[level], shares[level] * centers[parent[level]])
    return centers


def _slack(rows: ConstraintRows, centers: Floats) -> Floats:
    return SLACK * (1 + np.abs(rows.residuals(centers, np.zeros(rows.n_labels))))


def _nearest(rows: ConstraintRows, centers: Floats, wanted: Floats, rng: np.random.Generator) -> Floats:
    """The feasible γ nearest to `wanted` in a random weighted 1-norm, in which to shrink a ball costs more."""
    costs = rng.lognormal([[0], [1]], 1, (2, len(wanted)))
    room = -rows.residuals(centers, wanted) - _slack(rows, centers)
    result = linprog(costs.ravel(), A_ub=sparse.hstack([rows.G, -rows.G]), b_ub=room)
    gamma = wanted + np.subtract(*result.x.reshape(2, -1)) if result.success else None
    if gamma is None or (rows.residuals(centers, gamma) >= 0).any():
        raise SolverError("No γ was found that meets the constraint rows, though lowering γ should always do so.")
    return gamma
