"""The models to test on: random ones on the edge of what a set of constraint rows allows, and those of toy problems.

The draws do not know what the rows ought to say, and `repair` is not used. If a row is too weak, some model drawn from
it breaks its rule; if it is contradictory, the balls come out empty. The solves give no warning, since the checks read
the gap.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from exact import solver as full
from hexmodel.arrays import Bools, Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import ConstraintFamily, ConstraintRows
from hexmodel.errors import SolverError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.toy_graphs import sample_rows
from hexmodel.margins import Margin, Margins, largest, per_label
from hexmodel.problem import Problem
from hexmodel.solution import Solution
from scalable import solver as low_rank

#: Rows are met with this much room, relative to their constant terms: ten times the linear program's tolerance.
SLACK = 1e-6
_SHARE_OF_ZEROS = 0.1
#: The gap that both solvers must certify when they are compared.
TOL = 1e-5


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


def toy_problem(
    graph: LabelGraph, loss: str, constraints: ConstraintFamily | None, rng: np.random.Generator, *, noise: float = 0.5
) -> Problem:
    """Draw 30 rows of 4 features. The regularization is light, so that nested balls are worth their cost."""
    X, Y = sample_rows(graph, 30, 4, rng, noise=noise)
    intercept = bool(rng.integers(2))
    return Problem(X, Y, graph, loss=loss, constraints=constraints, regularization=0.2, fit_intercept=intercept)


def solve_exactly(problem: Problem) -> Solution:
    """Solve with `exact`, to `TOL`."""
    return full.solve_quietly(problem, tol=TOL)


def solve_low_rank(problem: Problem, *, tol: float = TOL, **options: Any) -> Solution:
    """Solve with `scalable`."""
    return low_rank.solve_quietly(problem, tol=tol, **options)
