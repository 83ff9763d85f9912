"""Toy problems, and solves that give no warning, since the checks read the gap."""

from typing import Any

import numpy as np

from exact import solver as full
from hexmodel.constraints import ConstraintFamily
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import sample_rows
from hexmodel.problem import Problem
from hexmodel.solution import Solution
from scalable import solver as low_rank

#: The gap that both solvers must certify when they are compared.
TOL = 1e-5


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
