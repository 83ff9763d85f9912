"""A conditional random field for each family. Their objectives add up to the taxonomy's, and so do their bounds."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
from tqdm import tqdm

from hexembed.estimators.by_family.families import (
    Family,
    Trial,
    families_of,
    fit_families,
    fit_stretch,
    in_time,
    trials_of,
)
from hexembed.estimators.by_family.scorer import FamilyScorer
from hexembed.estimators.crf import selection
from hexembed.estimators.crf.likelihood import Likelihood
from hexembed.estimators.crf.solver import CRFSolution, Solver
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.graph import LabelGraph
from hexmodel.solution import Progress, Status, relative_gap

#: A weaker λ must also gain this many nats a choice, or rows that are easy to tell apart would drive it towards 0.
_LEAST_GAIN = 1e-3
#: The share of a time limit that choosing λ may take.
_SEARCH_SHARE = 0.4


@dataclass(kw_only=True)
class FamilyFit:
    """The solves of one fit."""

    solver: Solver
    fit_intercept: bool
    tol: float
    _solutions: dict[Family, CRFSolution] = field(default_factory=dict, init=False)

    def train(
        self, rows: Rows, graph: LabelGraph, regularization: float | None, rng: np.random.Generator
    ) -> tuple[FamilyScorer, CRFSolution, float]:
        """Return the model, the sum of the solutions, and λ, which is chosen if it is None."""
        started = time.perf_counter()
        families = families_of(rows, graph)
        verbose = self.solver.verbose
        self.solver = replace(self.solver, verbose=False)  # one bar serves for all the families
        stretch = 1.0
        if regularization is None:
            regularization, stretch = self._choose(trials_of(families, rows, rng), selection.squared_length(rows))
        counted = tqdm(
            in_time(families, self.solver.deadline), "Training", len(families), unit="family", disable=not verbose
        )
        coef, intercept = fit_families(counted, rows, partial(self._learn, regularization))
        self._solutions |= {family: _untrained(family, rows) for family in families if family not in self._solutions}
        return FamilyScorer(coef, intercept, graph, stretch), self._sum(time.perf_counter() - started), regularization

    def _choose(self, drawn: Iterator[Trial], squared_length: float) -> tuple[float, float]:
        """Walk from strong regularization to weak while the held-out loss falls. Return λ and its stretch."""
        best = selection.UNTESTED * squared_length, 1.0
        least_loss = np.inf
        deadline = self.solver.deadline.part(_SEARCH_SHARE)
        trials = list(deadline.during(drawn))
        starts: dict[Family, np.ndarray] = {}

        def learn(regularization: float, family: Family, rows: Rows) -> LinearScorer:
            likelihood = self._likelihood(family, rows)
            starts[family], _ = self.solver.solve(
                likelihood, regularization, selection.ROUGH_GAP, starts.get(family), most=selection.ROUGH_ITERATIONS
            )
            return likelihood.scorer(starts[family])

        for step in range(selection.MAX_STEPS if trials else 0):
            regularization = squared_length / selection.FACTOR**step
            stretch, loss = fit_stretch(deadline.during(trials), partial(learn, regularization))
            if loss >= (1 - selection.GAIN) * least_loss - _LEAST_GAIN or self.solver.stopped or deadline.was_felt:
                break
            best = regularization, stretch
            least_loss = loss
        return best

    def _learn(self, regularization: float, family: Family, rows: Rows) -> LinearScorer:
        likelihood = self._likelihood(family, rows)
        W, solution = self.solver.solve(likelihood, regularization, self.tol)
        self._solutions[family] = solution
        return likelihood.scorer(W)

    def _likelihood(self, family: Family, rows: Rows) -> Likelihood:
        graph = _choice_among(len(family.members), family.may_stop)
        return Likelihood.of(rows, graph, graph, self.fit_intercept)

    def _sum(self, seconds: float) -> CRFSolution:
        solutions = self._solutions.values()
        objective = float(sum(solution.objective for solution in solutions))
        bound = float(sum(solution.lower_bound or 0.0 for solution in solutions))
        short = (solution.status for solution in solutions if solution.status is not Status.OPTIMAL)
        progress = Progress(
            iteration=max((len(solution.history) for solution in solutions), default=1),
            seconds=seconds,
            objective=objective,
            lower_bound=bound,
            estimated_gap=relative_gap(objective, bound),
            violation=0.0,
            rank=0,
        )
        status = Status.OPTIMAL if objective - bound <= self.tol * objective else next(short, Status.INACCURATE)
        return CRFSolution(status=status, objective=objective, lower_bound=bound, history=(progress,))


def _untrained(family: Family, rows: Rows) -> CRFSolution:
    """That of a family for which no time was left, and whose choices stay equally likely."""
    objective = float(rows.weights[family.places].sum() * np.log(len(family.members) + family.may_stop))
    return CRFSolution(status=Status.TIME_LIMIT, objective=objective, lower_bound=0.0, history=())


@lru_cache(maxsize=256)
def _choice_among(n_members: int, may_stop: bool) -> LabelGraph:
    members = range(n_members)
    return LabelGraph(members, excludes=[members] * (n_members > 1), clauses=[] if may_stop else [([], members)])
