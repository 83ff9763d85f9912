"""The low-rank solver against the exact one: objectives, bounds, scores and rank."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.constraints import ConstraintFamily, PaperConstraints, TangentConstraints
from hexmodel.graph import LabelGraph, describe
from hexmodel.graph.toy_graphs import exclusive_group
from hexmodel.losses import shortfalls
from hexmodel.problem import Problem, program_of
from hexmodel.solution import Solution
from hexmodel.targets import as_signs
from validation.agreement import WELL_INSIDE, determined_scores, difference, overlap
from validation.cases.catalogue import Catalogue
from validation.cases.models import TOL, solve_exactly, solve_low_rank, toy_problem
from validation.report import Evidence, Finding, Report, Verdict, control, judge

#: The losses that range over legal sets have lines of their own.
LOSSES = ("hinge", "smooth_hinge", "logistic", "separation_ranking")
CONSTRAINTS: tuple[ConstraintFamily | None, ...] = (
    PaperConstraints(),
    TangentConstraints(),
    PaperConstraints(margin=0.5, alpha=1),
    TangentConstraints(margin=1, beta=2),
    None,
)


@dataclass(frozen=True)
class _Pair:
    problem: Problem
    truth: Solution
    fast: Solution

    def __str__(self) -> str:
        graph = self.problem.graph
        loss = self.problem.loss
        constraints = self.problem.constraints
        return f"On a graph of {describe(graph.sparsest())}, with {loss} and {constraints or 'no constraints'}"


def check_solvers(graph: LabelGraph | None = None, *, seed: int = 0, thorough: bool = False) -> Report:
    """Check that `scalable` and `exact` agree on random data. For data of your own, use `compare`.

    Parameters
    ----------
    graph : LabelGraph, optional
        By default, the built-in graphs. Past ten labels, sub-graphs are sampled.
    seed : int, default 0
    thorough : bool, default False
        Whether to solve many more problems.
    """
    catalogue = Catalogue(graph, seed, thorough)
    return Report(tuple(judge_solvers(catalogue)), catalogue.scope)


def judge_solvers(catalogue: Catalogue) -> list[Finding]:
    """Solve each problem once, and measure the pairs of solutions in every way."""
    rng = catalogue.rng("solvers")

    @cache
    def pairs() -> list[_Pair]:
        settings = zip(catalogue.to_solve(15), cycle(LOSSES), cycle(CONSTRAINTS))
        problems = [toy_problem(*setting, rng) for setting in settings]
        return [
            _Pair(each, solve_exactly(each), solve_low_rank(each, random_state=catalogue.seed)) for each in problems
        ]

    @cache
    def mismatched() -> list[_Pair]:
        problem = _fixed_problem()
        other = replace(problem, regularization=2 * problem.regularization)
        return [_Pair(problem, solve_exactly(problem), solve_low_rank(other))]

    def measured(measure: Callable[[_Pair], Evidence], source: Callable[[], list[_Pair]]) -> Iterator[Evidence]:
        yield from map(measure, source())

    findings = []
    for claim, name, measure in [
        ("The solvers certify the same objective", "objective", _objectives),
        ("No lower bound exceeds an objective", "bound", _bounds),
        ("Scores agree where they are determined", "scores", _scores),
    ]:
        findings.append(judge(claim, measured(measure, pairs), may_be_vacuous=not catalogue.verbs))
        findings.append(control(f"{name} of another problem", measured(measure, mismatched)))
    crf = judge("The loss of (2) has one certified optimum", _crf(catalogue), may_be_vacuous=not catalogue.verbs)
    return [
        *findings,
        crf,
        control("the logistic loss in place of (2)", _not_crf()),
        _rank_finding(catalogue),
        control("rank held at 1", _rank_one()),
    ]


def _fixed_problem() -> Problem:
    """Four rival labels, whose optimum has rank 3."""
    return toy_problem(exclusive_group(4), "smooth_hinge", TangentConstraints(), np.random.default_rng(0))


def _objectives(pair: _Pair) -> Evidence:
    """Each gap must be within TOL, and then so is the difference."""
    truth = pair.truth
    fast = pair.fast
    example = (
        f"{pair}, exact reaches {truth.objective:.7g} (gap {truth.gap:.1e}) "
        f"and scalable {fast.objective:.7g} (gap {fast.gap:.1e})."
    )
    residual = max(difference(truth, fast), truth.gap, fast.gap)
    return Evidence(1, truth.rank > 0, residual, TOL, example, conclusive=overlap(truth, fast) < 0)


def _bounds(pair: _Pair) -> Evidence:
    both = pair.truth, pair.fast
    bound = max(solution.lower_bound for solution in both)
    objective = min(solution.objective for solution in both)
    example = f"{pair}, one solver's bound is {bound:.10g} and a model reaches {objective:.10g}."
    return Evidence(1, bound > 0, -overlap(*both), 0, example)


def _scores(pair: _Pair) -> Evidence:
    """Compare the difference with the most that two models within ε of the optimum can have.

    A loss of curvature at most L keeps the slopes w within √(2Lε) of the optimal ones in the 2-norm, and a slope
    inside (0, 1) fixes its score. The hinge adds at least |m|/100 to the gap at each determined entry. Measured
    from the exact solver's bound, the two gaps are at most ε and 2ε.
    """
    problem = pair.problem
    loss = program_of(problem).loss
    epsilon = TOL * max(1, pair.truth.objective, pair.fast.objective)
    first, second = (solution.model.scores(problem.X) for solution in (pair.truth, pair.fast))
    determined = determined_scores(problem, pair.truth)
    differences = np.abs(first - second)[determined]
    if not loss.smooth:
        share = differences.sum() / (3 * epsilon / WELL_INSIDE)
    else:
        distance = np.linalg.norm(_slopes(problem, first) - _slopes(problem, second))
        share = distance / (2 * np.sqrt(2 * loss.max_curvature * epsilon))
    example = f"{pair}, scores differ by up to {differences.max(initial=0):.3g}: {share:.3g} times what the gaps allow."
    return Evidence(first.size, len(differences), share, 1, example, max(pair.truth.gap, pair.fast.gap) <= TOL)


def _slopes(problem: Problem, scores: Floats) -> Floats:
    signs = as_signs(problem.Y, problem.graph.labels)
    return program_of(problem).loss.evaluate(shortfalls(scores, signs), signs)[1]


def _crf(catalogue: Catalogue) -> Iterator[Evidence]:
    """`exact` lists the legal sets that `scalable` sums over by its circuit."""
    rng = catalogue.rng("crf")
    for graph, constraints in zip(catalogue.to_solve(5), cycle(CONSTRAINTS[:2])):
        problem = toy_problem(graph, "crf", constraints, rng)
        pair = _Pair(problem, solve_exactly(problem), solve_low_rank(problem, random_state=catalogue.seed))
        yield _objectives(pair)
        yield replace(_bounds(pair), cases=0, nontrivial=0)


def _not_crf() -> Iterator[Evidence]:
    """The logistic loss is equation (2) with the rules left out of Z."""
    problem = replace(_fixed_problem(), loss="crf")
    yield _objectives(_Pair(problem, solve_exactly(problem), solve_low_rank(replace(problem, loss="logistic"))))


def _rank_finding(catalogue: Catalogue) -> Finding:
    """Raise the rank from 1 until the optimum is reached. At θ's own rank a local minimum can intervene."""
    rng = catalogue.rng("rank")
    reached = []

    def sweeps() -> Iterator[Evidence]:
        for graph, constraints in zip(catalogue.to_solve(6), cycle(CONSTRAINTS[:2])):
            problem = toy_problem(graph, "smooth_hinge", constraints, rng)
            truth = solve_exactly(problem)
            for rank in range(1, program_of(problem).side + 1):
                if (found := _at_rank(problem, truth, rank)).excess <= 0:
                    break
            reached.append(f"{rank} ({truth.rank})")
            yield found

    finding = judge("A fixed low rank reaches the optimum", sweeps(), may_be_vacuous=not catalogue.verbs)
    ranks = f"The first rank that does, and that of the exact solution: {', '.join(reached)}."
    return replace(finding, detail=ranks) if finding.verdict is Verdict.PASSED else finding


def _at_rank(problem: Problem, truth: Solution, rank: int) -> Evidence:
    # Below the exact solution's rank the solver is expected to stall, and need not do so for long.
    fast = solve_low_rank(problem, rank=rank, max_iter=300 if rank < truth.rank else 20_000, escapes=False)
    example = (
        f"{_Pair(problem, truth, fast)}, rank {rank} reaches {fast.objective:.7g}, "
        f"and the optimum is {truth.objective:.7g} at rank {truth.rank}."
    )
    is_low = truth.rank > 0 and rank < program_of(problem).side
    return Evidence(1, is_low, difference(truth, fast), TOL, example, conclusive=truth.gap <= TOL)


def _rank_one() -> Iterator[Evidence]:
    problem = _fixed_problem()
    yield _at_rank(problem, solve_exactly(problem), 1)
