"""Toy problems, and solver calls that end in a result or an error, whatever the constraint rows say."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hexmodel.constraints import Constraints
from hexmodel.errors import ConvergenceWarning, SolverError
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import sample_rows
from hexmodel.problem import Problem, program_of

T = TypeVar("T")

#: The gap that both solvers must certify when they are compared.
TOL = 1e-5


def toy_problem(
    graph: LabelGraph, loss: str, constraints: Constraints | None, rng: np.random.Generator, *, noise: float = 0.5
) -> Problem:
    """Draw 30 rows of 4 features. The regularization is light, so that nested balls are worth their cost."""
    X, Y = sample_rows(graph, 30, 4, rng, noise=noise)
    intercept = bool(rng.integers(2))
    return Problem(X, Y, graph, loss=loss, constraints=constraints, regularization=0.2, fit_intercept=intercept)


def run(solve: Callable[..., T], problem: Problem, **options: Any) -> T:
    """Call a solver without its warning, since the checks read the gap. Refuse rows that `repair` cannot end on."""
    if not (program_of(problem).rows.g_i > 0).all():
        raise SolverError("A constraint row is not eased by lowering its first label's γ, so no model was trained.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return solve(problem, **options)
