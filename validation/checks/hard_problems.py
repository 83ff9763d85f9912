"""How often each solver certifies the problems that are hard on its numerics."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hexmodel.certificate.room import solver_gap
from hexmodel.errors import SolverError
from hexmodel.problem import program_of
from hexmodel.solution import Solution
from validation.cases.hard_problems import KINDS, LOSSES, HardProblem, hard_problems
from validation.cases.toy_problems import TOL, solve_exactly, solve_low_rank
from validation.intervals import overlap
from validation.report import Evidence, Finding, judge

#: Seven of each kind with each loss.
COUNT = 7 * len(KINDS) * len(LOSSES)
#: The share of the problems that each solver may leave uncertified.
MAY_MISS = {"exact": 0.01, "scalable": 0.03}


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
