"""Maximise the likelihood: by coordinate ascent while that is quick, and then by preconditioned L-BFGS."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np
from tqdm import tqdm

from hexembed.estimators.crf import coordinate_ascent
from hexembed.estimators.crf.coordinate_ascent import Iterate
from hexembed.estimators.crf.likelihood import Likelihood
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.wrapping.scorers import LinearScorer
from hexmodel.arrays import Floats
from hexmodel.certificate.dual import ROUNDING
from hexmodel.rows.threads import threads_over_blocks
from hexmodel.solution import Progress, Status, relative_gap
from hexmodel.text import Displayed
from scalable.inner.gram import gram_of
from scalable.inner.lbfgs import descend, precision

#: Coordinate ascent gives way to L-BFGS once `_WINDOW` passes leave more than this share of the gap.
_WINDOW = 6
_SLOW = 0.65
#: The preconditioner is renewed after this many steps at first, and then after twice as many each time.
_FIRST_ROUND = 4
_LONGEST_ROUND = 128
#: Up to this many labels, the preconditioner has their whole covariance, and beyond it their variances.
_FULL_COVARIANCE = 600
#: A rough solve ends at this gap, or after this many iterations.
_ROUGH_GAP = 0.05
_ROUGH_ITERATIONS = 80
_BAR = "{desc}: {n} iterations in {elapsed}{postfix}"


@dataclass(frozen=True, kw_only=True, repr=False)
class CRFSolution(Displayed):
    """How a `CRFClassifier`'s last solve ended.

    Attributes
    ----------
    status : Status
        OPTIMAL only if the certified gap is at most `tol`. With unknown targets the best is STATIONARY.
    objective : float
        Σ weight · (log Z − y·s) + λ‖W‖²/2.
    lower_bound : float or None
        No coefficients have a lower objective. None if some targets were unknown, which is not a convex problem.
    history : tuple of Progress
        One for each iteration. Its `violation` and `rank` are 0, since they speak of balls.
    """

    status: Status
    objective: float
    lower_bound: float | None
    history: tuple[Progress, ...]

    @property
    def gap(self) -> float | None:
        """(objective − lower_bound) / max(1, objective), or None if there is no bound."""
        return None if self.lower_bound is None else relative_gap(self.objective, self.lower_bound)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values fit for JSON."""
        figures = {name: getattr(self, name) for name in ("objective", "lower_bound", "gap")}
        return {"status": self.status.value, **figures}

    def __repr__(self) -> str:
        bound = "no bound" if self.gap is None else f"lower bound {self.lower_bound:.7g}, gap {self.gap:.1e}"
        return f"<CRFSolution: {self.status.value}, objective {self.objective:.7g}, {bound}>"


@dataclass(kw_only=True)
class Solver:
    """The solves of one fit. Once the callback or the clock has ended one, `stopped` says why."""

    max_iter: int
    deadline: Deadline
    callback: Callable[[Progress], bool | None] | None
    verbose: bool
    seed: int
    stopped: Status | None = field(default=None, init=False)
    #: Coordinate ascent only gets slower as λ falls, so solves skip it from the λ at which it last gave way.
    _too_weak_to_ascend: float = field(default=0.0, init=False)

    def solve(
        self,
        likelihood: Likelihood,
        regularization: float,
        tol: float,
        start: Floats | None = None,
        most: float = np.inf,
    ) -> tuple[Floats, CRFSolution]:
        """Return the best W found. The gap is taken relative to the objective, however small that is.

        `most` is a limit on the iterations of this solve, below `max_iter`.
        """
        started = time.perf_counter()
        convex = likelihood.is_convex
        history: list[Progress] = []
        best = None
        bound = 0.0
        status = None
        has_time = self.deadline.pace()
        with threads_over_blocks(), tqdm(desc="Training", bar_format=_BAR, disable=not self.verbose) as bar:
            for iterate in self._iterates(likelihood, regularization, start):
                best = iterate if best is None or iterate.objective <= best.objective else best
                bound = max(bound, iterate.bound - ROUNDING * iterate.objective) if convex else 0.0
                gap = best.objective - (bound if convex else iterate.bound)
                history.append(_progress(len(history) + 1, started, best.objective, bound, gap))
                bar.set_postfix_str(f"gap {history[-1].estimated_gap:.1e} of {tol:g}", refresh=False)
                bar.update()
                self._ask_to_stop(history[-1])
                if gap <= tol * best.objective:
                    status = Status.OPTIMAL if convex else Status.STATIONARY
                elif self.stopped or not has_time():
                    status = self.stopped = self.stopped or Status.TIME_LIMIT
                elif len(history) >= min(most, self.max_iter):
                    status = Status.MAX_ITER
                if status:
                    break
        assert best is not None
        solution = CRFSolution(
            status=status or Status.INACCURATE,
            objective=best.objective,
            lower_bound=bound if convex else None,
            history=tuple(history),
        )
        return best.W, solution

    def rough(self, likelihood: Likelihood, regularization: float, start: LinearScorer | None = None) -> LinearScorer:
        """Solve just far enough to judge the scores on held-out rows."""
        W = None if start is None else likelihood.coefficients(start)
        W, _ = self.solve(likelihood, regularization, _ROUGH_GAP, W, most=_ROUGH_ITERATIONS)
        return likelihood.scorer(W)

    def start_afresh(self) -> None:
        """Let the next solves run as if they were the first."""
        self._too_weak_to_ascend = 0.0

    def must_stop(self) -> bool:
        """Whether no further solve should start."""
        if self.stopped is None and not self.deadline.allows(0):
            self.stopped = Status.TIME_LIMIT
        return self.stopped is not None

    def _iterates(self, likelihood: Likelihood, regularization: float, start: Floats | None) -> Iterator[Iterate]:
        rng = np.random.default_rng(self.seed)
        W = np.zeros(likelihood.shape) if start is None else start
        best = None if start is None else _evaluated(likelihood, regularization, start)
        if best is not None:
            yield best
        if regularization > self._too_weak_to_ascend and coordinate_ascent.suits(likelihood):
            gaps = []
            for iterate in coordinate_ascent.passes(likelihood, regularization, rng):
                yield iterate
                best = iterate if best is None or iterate.objective < best.objective else best
                gaps.append(best.objective - iterate.bound)
                if len(gaps) > _WINDOW and not 0 < gaps[-1] <= _SLOW * gaps[-1 - _WINDOW]:
                    self._too_weak_to_ascend = regularization
                    break
        yield from _quasi_newton(likelihood, regularization, W if best is None else best.W, rng)

    def _ask_to_stop(self, progress: Progress) -> None:
        if self.stopped is None and self.callback is not None and self.callback(progress):
            self.stopped = Status.INTERRUPTED


def _quasi_newton(
    likelihood: Likelihood, regularization: float, W: Floats, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Yield the start and each step of L-BFGS, in the metric XᵀWX ⊗ (the labels' mean covariance) + λI."""
    shape = likelihood.shape
    bounds = []

    def function(point: Floats) -> tuple[float, Floats]:
        objective, gradient = likelihood.objective(point.reshape(shape), regularization)
        bounds.append(_bound(objective, gradient, regularization))
        return objective, gradient.ravel()

    yield (latest := _evaluated(likelihood, regularization, W))
    gram = gram_of(likelihood.blocks, shape[0], likelihood.n_rows, rng)
    least_objective = latest.objective
    greatest_bound = latest.bound
    dtype = precision(W.size)
    for doublings in count():
        M = likelihood.covariance(latest.W) if shape[1] <= _FULL_COVARIANCE else likelihood.variances(latest.W)
        solve = gram.solver(M, regularization, dtype)

        def precondition(gradient: Floats, solve: Callable[[Floats], Floats] = solve) -> Floats:
            return solve(gradient.reshape(shape)).ravel()

        steps = descend(function, latest.W.ravel(), precondition)
        for step in islice(steps, min(_FIRST_ROUND << doublings, _LONGEST_ROUND)):
            yield (latest := Iterate(step.point.reshape(shape), step.value, bounds[-1]))
        if latest.objective >= least_objective and latest.bound <= greatest_bound:  # only rounding is left
            if dtype is np.float64:
                return
            # Under "exactly one" the metric is 1/λ in some direction, which can swamp the others in single precision.
            dtype = np.float64
        least_objective = min(least_objective, latest.objective)
        greatest_bound = max(greatest_bound, latest.bound)


def _evaluated(likelihood: Likelihood, regularization: float, W: Floats) -> Iterate:
    objective, gradient = likelihood.objective(W, regularization)
    return Iterate(W, objective, _bound(objective, gradient, regularization))


def _bound(objective: float, gradient: Floats, regularization: float) -> float:
    return objective - float(np.vdot(gradient, gradient)) / (2 * regularization)


def _progress(iteration: int, started: float, objective: float, bound: float, gap: float) -> Progress:
    return Progress(
        iteration=iteration,
        seconds=time.perf_counter() - started,
        objective=objective,
        lower_bound=bound,
        estimated_gap=min(1.0, max(0.0, gap) / max(1.0, objective)),
        violation=0.0,
        rank=0,
    )
