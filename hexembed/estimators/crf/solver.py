"""Minimise Σ weight · (log Z − y·s) + λ‖W‖²/2 with s = Wᵀx: by coordinate ascent while that is quick, then by L-BFGS.

Since log Z is the maximum of μ·s + entropy over distributions with marginals μ, any such distribution for each row
bounds the optimum from below by

    Σ weight · entropy − λ‖W(μ)‖²/2,  with  W(μ) = Σ weight · x (y − μ)ᵀ / λ.

For the distributions of W itself, that is the objective less ‖gradient‖² / 2λ.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from weakref import WeakKeyDictionary

import numpy as np
from tqdm import tqdm

from hexembed.estimators.crf.ascent import Ascent, Iterate
from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.fitted.predictors import CRFSolution
from hexembed.estimators.fitted.scorers import LinearScorer
from hexembed.estimators.inputs.rows import Rows, progress_in_weights
from hexmodel.arrays import Floats, Matrix
from hexmodel.certificate.dual import ROUNDING
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference.circuit import Circuit
from hexmodel.inference.crf import circuit_of, negative_log_likelihood
from hexmodel.problem import prepared
from hexmodel.rows.blocks import Block, Blocks, threads_over_blocks
from hexmodel.solution import Progress, Status
from hexmodel.targets import CheckedSigns
from scalable.lbfgs import descend, precision
from scalable.preconditioner import gram_of

#: Coordinate ascent holds the flows of all rows at once, so there may be at most this many.
MAX_FLOWS = 2**27
#: It gives way to L-BFGS once `_WINDOW` passes leave more than this share of the gap.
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Likelihood:
    """Training rows under a graph. W has a row for each column of `basis`, and then one for the intercept."""

    graph: LabelGraph
    circuit: Circuit
    blocks: Blocks
    basis: Matrix
    fit_intercept: bool
    n_rows: int
    total_weight: float

    @classmethod
    def of(cls, rows: Rows, graph: LabelGraph, summed: LabelGraph, fit_intercept: bool) -> "Likelihood":
        """Check the rows against `graph`, and sum over the legal sets of `summed`."""
        samples = prepared(rows.X, CheckedSigns(rows.signs), rows.weights, graph, fit_intercept)
        return cls(
            graph=summed,
            circuit=circuit_of(summed),
            blocks=samples.blocks,
            basis=samples.basis,
            fit_intercept=fit_intercept,
            n_rows=len(samples.weights),
            total_weight=float(samples.weights.sum()),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of W."""
        return self.basis.shape[1] + self.fit_intercept, len(self.graph)

    @property
    def n_flows(self) -> int:
        """The number of dual variables: one for each row and term of the circuit."""
        return self.n_rows * self.circuit.n_terms

    @cached_property
    def is_convex(self) -> bool:
        """Whether every target is known. Summing out an unknown one subtracts a second log Z."""
        return not self.blocks.sum(_block_unknown)

    def objective(self, W: Floats, regularization: float) -> tuple[float, Floats]:
        """Return the objective and its gradient."""
        loss, gradient = self.blocks.sum(_block_gradient, self.circuit, W)
        gradient += regularization * W
        return float(loss + regularization * np.vdot(W, W) / 2), gradient

    def covariance(self, W: Floats) -> Floats:
        """Return the mean covariance of the labels, as far as their marginals tell it: for nested or rival pairs."""
        sums, products = self.blocks.sum(_block_moments, self.circuit, W)
        rules = rules_of(self.graph)
        implied = rules.ancestors.toarray()
        rivals = (rules.ancestors @ rules.excluded @ rules.ancestors.T).toarray()
        together = np.maximum(implied * sums[:, None], implied.T * sums)
        return (together - products) * (implied | implied.T | rivals) / self.total_weight

    def variances(self, W: Floats) -> Floats:
        """Return the diagonal of `covariance`."""
        return self.blocks.sum(_block_variances, self.circuit, W) / self.total_weight

    def scorer(self, W: Floats) -> LinearScorer:
        """Return the scores of W as a function of the features that the user gave."""
        intercept = W[-1].copy() if self.fit_intercept else np.zeros(W.shape[1])
        return LinearScorer(self.basis @ W[: self.basis.shape[1]], intercept)

    def coefficients(self, scorer: LinearScorer) -> Floats:
        """Return the W that gives these rows the scores of `scorer`."""
        return np.vstack([self.basis.T @ scorer.coef, *[scorer.intercept] * self.fit_intercept])


def _block_unknown(block: Block) -> int:
    return int(np.count_nonzero(~block.signs.all(axis=1) & block.signs.any(axis=1) & (block.weights > 0)))


def _block_gradient(block: Block, circuit: Circuit, W: Floats) -> tuple[float, Floats]:
    losses, derivatives = negative_log_likelihood(circuit.marginals, block.embed(W), block.signs)
    derivatives *= block.weights[:, None]
    return float(block.weights @ losses), block.gather(derivatives)


def _block_moments(block: Block, circuit: Circuit, W: Floats) -> tuple[Floats, Floats]:
    _, marginals = circuit.marginals(block.embed(W))
    return block.weights @ marginals, (marginals.T * block.weights) @ marginals


def _block_variances(block: Block, circuit: Circuit, W: Floats) -> Floats:
    _, marginals = circuit.marginals(block.embed(W))
    return block.weights @ (marginals * (1 - marginals))


@dataclass(kw_only=True)
class Solver:
    """The solves of one fit. Once the callback or the clock has ended one, the deadline says why."""

    max_iter: int
    deadline: Deadline
    #: The weight of one row, by which the objectives are multiplied again for the callback.
    unit: float
    verbose: bool
    seed: int
    #: Coordinate ascent only gets slower as λ falls, so solves skip it from the λ at which it last gave way.
    _too_weak_to_ascend: float = field(default=0.0, init=False)
    #: Where it stands on each likelihood that is still in use, for the next λ of the path.
    _ascents: WeakKeyDictionary[Likelihood, Ascent] = field(default_factory=WeakKeyDictionary, init=False)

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
        with threads_over_blocks(), tqdm(desc="Training", bar_format=_BAR, disable=not self.verbose) as bar:
            for iterate in self._iterates(likelihood, regularization, start):
                best = iterate if best is None or iterate.objective <= best.objective else best
                bound = max(bound, iterate.bound - ROUNDING * iterate.objective) if convex else 0.0
                gap = best.objective - (bound if convex else iterate.bound)
                history.append(_progress(len(history) + 1, started, best.objective, bound, gap))
                bar.set_postfix_str(f"gap {history[-1].estimated_gap:.1e} of {tol:g}", refresh=False)
                bar.update()
                self.deadline.report(progress_in_weights(history[-1], self.unit))
                seconds = history[-1].seconds - (history[-2].seconds if len(history) > 1 else 0)
                if gap <= tol * best.objective < np.inf:
                    status = Status.OPTIMAL if convex else Status.STATIONARY
                elif self.deadline.must_stop(Stage.TRAINING, seconds):
                    status = self.deadline.stopped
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
        # Coordinate ascent goes on from its own flows, so it would only cost a pass to evaluate a start.
        W = None if start is None or self._ascends(likelihood, regularization) else likelihood.coefficients(start)
        W, _ = self.solve(likelihood, regularization, _ROUGH_GAP, W, most=_ROUGH_ITERATIONS)
        return likelihood.scorer(W)

    def start_afresh(self) -> None:
        """Let the next solves run as if they were the first."""
        self._too_weak_to_ascend = 0.0
        self._ascents.clear()

    def _ascends(self, likelihood: Likelihood, regularization: float) -> bool:
        return regularization > self._too_weak_to_ascend and _can_ascend(likelihood)

    def _ascent(self, likelihood: Likelihood) -> Ascent:
        if likelihood not in self._ascents:
            if sum(held.n_flows for held in [likelihood, *self._ascents]) > MAX_FLOWS:
                self._ascents.clear()
            self._ascents[likelihood] = Ascent(likelihood.blocks, likelihood.circuit, likelihood.shape)
        return self._ascents[likelihood]

    def _iterates(self, likelihood: Likelihood, regularization: float, start: Floats | None) -> Iterator[Iterate]:
        rng = np.random.default_rng(self.seed)
        W = np.zeros(likelihood.shape) if start is None else start
        best = None if start is None else _evaluated(likelihood, regularization, start)
        if best is not None:
            yield best
        if self._ascends(likelihood, regularization):
            gaps = []
            for iterate in self._ascent(likelihood).passes(regularization, rng):
                yield iterate
                best = iterate if best is None or iterate.objective < best.objective else best
                gaps.append(best.objective - iterate.bound)
                if len(gaps) > _WINDOW and not 0 < gaps[-1] <= _SLOW * gaps[-1 - _WINDOW]:
                    self._too_weak_to_ascend = regularization
                    self._ascents.clear()
                    break
        yield from _quasi_newton(likelihood, regularization, W if best is None else best.W, rng)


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


def _can_ascend(likelihood: Likelihood) -> bool:
    """Whether the dual exists, its variables fit in this process, and the problem repays the wait for a compiler."""
    if not (likelihood.blocks.local and likelihood.blocks.parts[0].large and likelihood.is_convex):
        return False
    return likelihood.n_flows <= MAX_FLOWS
