"""Solve one problem over a grid of λ, ranks and seeds."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

import exact
import scalable
from hexmodel.arrays import as_count, as_number
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.problem import Problem, lean_program_of
from hexmodel.solution import Solution, Status, warn_if_short
from scalable.solver import REMEDIES, solve_quietly
from validation.agreement import excess


def sweep(
    problem: Problem,
    *,
    regularization: Iterable[float] | float | None = None,
    rank: Iterable[int | None] | int | None = None,
    seeds: Iterable[int] = (0,),
    tol: float = 1e-5,
    time_limit: float | None = None,
) -> pd.DataFrame:
    """Run `scalable.solve` at each λ, rank and seed, beside the optimum at that λ.

    A solve that ends at its rank gives no warning, since that is what a sweep is to show. Any other that stops short
    does. ``table.to_latex(index=False)`` gives LaTeX, and `hexembed.plot_sweep` draws the gap against the rank.

    Parameters
    ----------
    regularization : list of float, optional
        By default, the problem's own.
    rank : list of int or None, optional
        None lets the rank adapt, as it does by default.
    seeds : list of int, default [0]
    tol : float, default 1e-5
    time_limit : float, optional
        Seconds, for each solve.

    Returns
    -------
    DataFrame
        One row a solve, with the columns "regularization", "rank" and "seed"; the solution's "status", "objective",
        "bound", "gap" and "found rank"; "escaped", whether it reached the optimum only by way of a higher rank;
        "optimum" and "optimal rank", from `exact`, or past its limits from `scalable` with the rank left free;
        "excess", the share by which the objective is above that; and "seconds". The optimum's three columns are NaN
        where it was not reached.
    """
    own = lean_program_of(problem).regularization
    lambdas = _listed(own if regularization is None else regularization, "regularization")
    lambdas = [as_number(each, "regularization") for each in lambdas]
    ranks = [None if each is None else as_count(each, "rank") for each in _listed(rank, "rank")]
    if not isinstance(seeds, Iterable):
        raise InputError(f"seeds must be a list, such as [0] or range(5); got {seeds!r}.")
    seeds = [as_count(each, "Each seed", least=0) for each in _listed(seeds, "seeds")]
    rows = []
    for each in lambdas:
        varied = replace(problem, regularization=each)
        optimum = _optimum(varied, tol, time_limit)
        for held, seed in product(ranks, seeds):
            started = time.perf_counter()
            solution = solve_quietly(varied, tol=tol, rank=held, random_state=seed, time_limit=time_limit)
            seconds = time.perf_counter() - started
            if solution.status is not Status.RANK_LIMIT:
                warn_if_short(solution, tol, REMEDIES)
            rows.append(
                {"regularization": each, "rank": held, "seed": seed, **_figures(solution, optimum), "seconds": seconds}
            )
    return pd.DataFrame(rows).astype({"rank": "Int64"})


def _listed(values: Any, name: str) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise InputError(f"{name} is empty. Give at least one value, or leave it out.")
    return listed


def _optimum(problem: Problem, tol: float, time_limit: float | None) -> Solution:
    try:
        return exact.solve(problem, tol=tol, time_limit=time_limit)
    except ProblemTooLargeError:
        return scalable.solve(problem, tol=tol, time_limit=time_limit)


def _figures(solution: Solution, optimum: Solution) -> dict[str, Any]:
    """No name or value has an underscore, which LaTeX would take for a subscript."""
    against = {"optimum": optimum.objective, "optimal rank": optimum.rank, "excess": excess(solution, optimum)}
    return {
        "status": solution.status.value.replace("_", " "),
        "objective": solution.objective,
        "bound": solution.lower_bound,
        "gap": solution.gap,
        "found rank": solution.rank,
        "escaped": solution.status is Status.OPTIMAL and solution.free_rank is not None,
        **(against if optimum.status is Status.OPTIMAL else dict.fromkeys(against, math.nan)),
    }
