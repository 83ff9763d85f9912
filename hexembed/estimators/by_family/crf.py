"""A conditional random field for each family. Their objectives add up to the taxonomy's, and so do their bounds."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import takewhile
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

from hexembed.estimators.by_family.families import (
    Draw,
    Family,
    draws_of,
    families_of,
    fit_families,
    in_time,
    stretch_of,
)
from hexembed.estimators.by_family.scorer import FamilyScorer
from hexembed.estimators.crf.fitting import UNTESTED, squared_length
from hexembed.estimators.crf.likelihood import Likelihood
from hexembed.estimators.crf.predictor import CRFPredictor
from hexembed.estimators.crf.solver import CRFSolution, Solver
from hexembed.estimators.held_out.decision import Trained, Trial
from hexembed.estimators.held_out.folds import Fold, Folds
from hexembed.estimators.held_out.walk import Path, Step
from hexembed.estimators.inputs.rows import Rows
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.graph import LabelGraph
from hexmodel.solution import Progress, Status, relative_gap

#: The share of a time limit that choosing λ may take.
_SEARCH_SHARE = 0.4

#: The model of each family that was drawn.
_Scorers: TypeAlias = dict[Family, LinearScorer]


@dataclass
class FamilyFit:
    """The solves of one fit."""

    graph: LabelGraph
    solver: Solver
    fit_intercept: bool
    tol: float
    _solutions: dict[Family, CRFSolution] = field(default_factory=dict, init=False)

    def train(self, folds: Folds, given: float | None) -> Trained:
        """Learn from all the rows of the folds. λ is chosen unless it is given."""
        started = time.perf_counter()
        rows = folds.rows
        families = families_of(rows, self.graph)
        verbose = self.solver.verbose
        self.solver = replace(self.solver, verbose=False)  # one bar serves for all the families
        regularization, stretch = self._settle(given, draws_of(families, rows, folds.rng), squared_length(rows))
        counted = tqdm(
            in_time(families, self.solver.deadline), "Training", len(families), unit="family", disable=not verbose
        )
        coef, intercept = fit_families(counted, rows, partial(self._learn, regularization))
        self._solutions |= {family: _untrained(family, rows) for family in families if family not in self._solutions}
        predictor = CRFPredictor(
            scorer=FamilyScorer(coef, intercept, self.graph, stretch),
            rescaling=None,
            summed=None,
            solution=self._sum(time.perf_counter() - started),
            regularization=regularization,
        )
        return Trained(predictor, folds, partial(self._trial, predictor))

    def _settle(self, given: float | None, drawn: Iterator[Draw], first: float) -> tuple[float, float]:
        """Return λ and its stretch."""
        deadline = self.solver.deadline.part(_SEARCH_SHARE)
        draws = list(deadline.during(drawn))

        def attempt(regularization: float, starts: _Scorers | None) -> Step[_Scorers]:
            if starts is None:
                self.solver.start_afresh()
            scorers = {
                family: self.solver.rough(self._likelihood(family, kept), regularization, (starts or {}).get(family))
                for family, kept, _ in deadline.during(draws)
            }
            _, loss = stretch_of(draws, scorers)
            return Step(regularization, loss if len(scorers) == len(draws) else np.inf, scorers)

        step = Path(first).settle(given, attempt, lambda: self.solver.must_stop() or deadline.was_felt)
        if not 0 < step.loss < np.inf:
            return given or UNTESTED * first, 1.0
        return step.regularization, stretch_of(draws, step.found)[0]

    def _trial(self, predictor: CRFPredictor, fold: Fold) -> Trial | None:
        def learn(family: Family, rows: Rows) -> LinearScorer:
            return self.solver.rough(self._likelihood(family, rows), predictor.regularization)

        families = takewhile(lambda _: not self.solver.must_stop(), families_of(fold.kept, self.graph))
        coef, intercept = fit_families(families, fold.kept, learn)
        scorer = replace(predictor.scorer, coef=coef, intercept=intercept)
        return None if self.solver.stopped else Trial(replace(predictor, scorer=scorer), fold.new)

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
