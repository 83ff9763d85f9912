"""Small problems that are hard on the numerics, in one way or in all, and how often each solver certifies them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.errors import SolverError
from hexmodel.graph import LabelGraph, toy_graphs
from hexmodel.problem import Problem, program_of
from hexmodel.program import solver_gap
from hexmodel.solution import Solution
from validation.agreement import overlap
from validation.cases.models import TOL, solve_exactly, solve_low_rank
from validation.report import Evidence, Finding, judge

LOSSES = ("hinge", "smooth_hinge", "logistic", "separation_ranking", "structured_hinge", "crf")
CONSTRAINTS = (PaperConstraints(), TangentConstraints(), PaperConstraints(), TangentConstraints(margin=1), None)
N_ROWS = 30
N_FEATURES = 3
#: Features and weights are scaled by up to this many powers of ten either way, and λ by the second number.
SCALE_DECADES = 6
REGULARIZATION_DECADES = 4
MAX_DEPTH = 20
#: The share of the problems that each solver may leave uncertified.
MAY_MISS = {"exact": 0.01, "scalable": 0.03}


class HardProblem(NamedTuple):
    """A problem, and the way in which it is hard."""

    kind: str
    problem: Problem


@dataclass(frozen=True)
class _Recipe:
    graph: LabelGraph
    #: One factor for all, or one for each column or row.
    feature_scales: Floats | float = 1.0
    weights: Floats | float = 1.0
    regularization: float = 0.2


def stacked_diamonds(count: int) -> LabelGraph:
    """Return diamonds of which each one's top label is the next one's bottom label."""
    corners = [(1, 0), (2, 0), (3, 1), (3, 2)]
    implies = [(3 * k + child, 3 * k + parent) for k in range(count) for child, parent in corners]
    return LabelGraph(range(3 * count + 1), implies=implies)


def _deep(recipe: _Recipe, rng: np.random.Generator) -> _Recipe:
    return replace(recipe, graph=toy_graphs.chain(int(rng.integers(8, MAX_DEPTH + 1))))


def _diamonds(recipe: _Recipe, rng: np.random.Generator) -> _Recipe:
    return replace(recipe, graph=stacked_diamonds(int(rng.integers(2, 7))))


def _scaled(field: str, decades: int, size: int | None = None) -> Callable[[_Recipe, np.random.Generator], _Recipe]:
    """Draw a field of the recipe evenly in its logarithm."""

    def drawn(recipe: _Recipe, rng: np.random.Generator) -> _Recipe:
        changes: dict[str, Any] = {field: 10 ** rng.uniform(-decades, decades, size)}
        return replace(recipe, **changes)

    return drawn


_SINGLE_KINDS = {
    "depth": _deep,
    "stacked diamonds": _diamonds,
    "feature scale": _scaled("feature_scales", SCALE_DECADES),
    "mixed column scales": _scaled("feature_scales", SCALE_DECADES, N_FEATURES),
    "weight scale": _scaled("weights", SCALE_DECADES),
    "mixed weights": _scaled("weights", SCALE_DECADES, N_ROWS),
    "regularization": _scaled("regularization", REGULARIZATION_DECADES),
}


def _all_at_once(recipe: _Recipe, rng: np.random.Generator) -> _Recipe:
    for kind in ("depth", "stacked diamonds")[rng.integers(2)], "mixed column scales", "weight scale", "regularization":
        recipe = _SINGLE_KINDS[kind](recipe, rng)
    return recipe


KINDS = _SINGLE_KINDS | {"all at once": _all_at_once}
#: Seven of each kind with each loss.
COUNT = 7 * len(KINDS) * len(LOSSES)


def hard_problems(count: int, rng: np.random.Generator) -> Iterator[HardProblem]:
    """Yield problems that go through every kind with one loss, then with the next loss, and so on."""
    for number in range(count):
        turn, place = divmod(number, len(KINDS))
        kind = list(KINDS)[place]
        recipe = KINDS[kind](_Recipe(toy_graphs.random_graph(int(rng.integers(3, 9)), rng)), rng)
        X, Y = toy_graphs.sample_rows(recipe.graph, N_ROWS, N_FEATURES, rng)
        problem = Problem(
            X * recipe.feature_scales,
            Y,
            recipe.graph,
            loss=LOSSES[turn % len(LOSSES)],
            constraints=CONSTRAINTS[number % len(CONSTRAINTS)],
            regularization=recipe.regularization,
            fit_intercept=bool(rng.integers(2)),
            sample_weight=np.ones(N_ROWS) * recipe.weights,
        )
        yield HardProblem(kind, problem)


@dataclass(frozen=True)
class _Outcome:
    number: int
    hard: HardProblem
    #: By solver. One that returned no point is absent.
    solutions: dict[str, Solution]

    def is_certified_by(self, solver: str) -> bool:
        """With tiny weights any model meets an absolute gap, so this one is relative down to one row's weight."""
        if (solution := self.solutions.get(solver)) is None:
            return False
        return solver_gap(program_of(self.hard.problem), solution.objective, solution.lower_bound) <= TOL


def judge_hard_problems(rng: np.random.Generator, count: int = COUNT) -> list[Finding]:
    """Solve each problem both ways, and count by kind."""
    outcomes = [_Outcome(k, hard, _solutions(hard)) for k, hard in enumerate(hard_problems(count, rng))]
    return [
        *(_certifies(solver, outcomes) for solver in MAY_MISS),
        judge("Hard problems: no bound exceeds an objective", _bounds(outcomes)),
    ]


def _solutions(hard: HardProblem) -> dict[str, Solution]:
    solutions = {"scalable": solve_low_rank(hard.problem)}
    try:
        return solutions | {"exact": solve_exactly(hard.problem)}
    except SolverError:
        return solutions


def _certifies(solver: str, outcomes: list[_Outcome]) -> Finding:
    tried = Counter(outcome.hard.kind for outcome in outcomes)
    certified = Counter(outcome.hard.kind for outcome in outcomes if outcome.is_certified_by(solver))
    by_kind = ", ".join(f"{kind} {certified[kind]}/{tried[kind]}" for kind in tried)
    detail = f"{certified.total()} of {tried.total()} are certified: {by_kind}."
    with_balls = sum(any(solution.rank for solution in outcome.solutions.values()) for outcome in outcomes)
    missed = 1 - certified.total() / tried.total()
    evidence = Evidence(len(outcomes), with_balls, missed, MAY_MISS[solver], detail)
    return replace(judge(f"Hard problems: {solver} certifies {1 - MAY_MISS[solver]:.0%}", [evidence]), detail=detail)


def _bounds(outcomes: list[_Outcome]) -> Iterator[Evidence]:
    for outcome in outcomes:
        fast = outcome.solutions["scalable"]
        truth = outcome.solutions.get("exact", fast)
        example = f"Problem {outcome.number} ({outcome.hard.kind}): exact gives {truth} and scalable {fast}."
        yield Evidence(1, max(truth.lower_bound, fast.lower_bound) > 0, -overlap(truth, fast), 0, example)
