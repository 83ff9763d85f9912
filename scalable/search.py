"""The state of a solve, and the steps that make up one round of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from hexmodel.arrays import Floats, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DENSE_SIDE, DualPoint, balance, multipliers_of
from hexmodel.presolve import presolve
from hexmodel.program import Program
from hexmodel.solution import Multipliers, relative_gap
from scalable.inner.gram import Gram
from scalable.inner.preconditioner import Preconditioner
from scalable.inner.quasi_newton import Inner
from scalable.lagrangian import pack, unpack
from scalable.rank import Survey, narrowed, survey, widened
from scalable.schedule import Pace
from scalable.start import first_lagrangian, first_point


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """What a round achieved. `estimate` is the bound if the survey has found Z's lowest eigenvalue."""

    dual: DualPoint
    found: Survey
    estimate: float
    primal_gap: float
    dual_gap: float
    violation: float


class Search:
    """An augmented Lagrangian method on B, with the best repaired model and the best bound so far."""

    def __init__(
        self,
        program: Program,
        inner: Inner,
        tol: float,
        max_rank: int,
        rng: np.random.Generator,
        model: ScoreModel | None,
        resume: Multipliers | None,
    ) -> None:
        self.program, self.tol, self.max_rank, self.rng = program, tol, max_rank, rng
        self.inner = inner
        self.reduced, self.gram, self.pace = presolve(program), Gram.of(program, rng), Pace()
        self.lagrangian = first_lagrangian(self.reduced, resume)
        self.point = first_point(program, model, max_rank, rng)
        self.model, self.objective = self._repaired()
        self.lower_bound, self.iterations = 0.0, 0
        self._taken = 0
        self._hints = np.zeros((program.side, 0))
        self._promising: Assessment | None = None

    @property
    def gap(self) -> float:
        """The certified gap."""
        return relative_gap(self.objective, self.lower_bound)

    def minimize(self, after_step: Callable[[], bool]) -> None:
        """Minimise for one round, or until `after_step` returns true, and update the multipliers."""
        lagrangian, inner, before = self.lagrangian.with_rivals(self.point), self.inner, self.iterations
        steps = inner.run(lagrangian, self.point, Preconditioner(lagrangian, self.point, self.gram), self.pace)
        for point in islice(steps, inner.stride * self.pace.length):
            self.point = point
            self.iterations += 1
            if after_step():
                break
        self._taken = (self.iterations - before) // inner.stride
        self.lagrangian = inner.updated(self.point)

    def assess(self) -> Assessment:
        """Keep the repaired model if it is the best, and estimate the bound."""
        program, point, lam = self.program, self.point, self.program.regularization
        model, objective = self._repaired()
        if objective < self.objective:
            self.model, self.objective = model, objective
        middle = self.lagrangian.plain(point)
        dual = balance(program, self.lagrangian.blocks, self._all_z())
        if program.loss.smooth:  # its slopes follow from the point, so they need not be held
            self.lagrangian = replace(self.lagrangian, blocks=program.blocks)
        found = survey(dual, unpack(program, point)[0], self._hints, self.rng)
        self._hints = found.directions
        estimate = dual.bound(lam * (found.lowest - 1))
        # Columns that are missing are no fault of the minimisation.
        reached = dual.bound(lam * (found.inside - 1)) if found.missing(self.tol) else estimate
        report = Assessment(
            dual=dual,
            found=found,
            estimate=estimate,
            primal_gap=abs(objective - middle) / max(1, objective),
            dual_gap=abs(middle - reached) / max(1, objective),
            violation=float(self.lagrangian.residuals(point).max(initial=0)),
        )
        if self._promising is None or estimate > self._promising.estimate:
            self._promising = report
        return report

    def certify(self, *, last_chance: bool = False) -> None:
        """Turn the best estimate into a bound, if that is cheap, may end the solve, or cannot wait."""
        report = self._promising
        if report is None or report.estimate <= self.lower_bound:
            return
        hoped = relative_gap(self.objective, report.estimate)
        if last_chance or hoped <= 0.9 * self.tol or self.program.side <= DENSE_SIDE:
            guess = self.program.regularization * (report.found.lowest - 1)
            accuracy = max((self.tol - hoped) / 2, hoped / 20)
            floor = report.dual.floor(self.rng, guess=guess, accuracy=accuracy)
            self.lower_bound, self._promising = max(self.lower_bound, report.dual.bound(floor.value)), None
            if floor.witness is not None:  # a direction that the survey has missed
                self._hints = np.hstack([floor.witness, self._hints])

    def adapt(self, report: Assessment) -> None:
        """Drop and add columns of B. If none is added, adjust the penalties."""
        lagrangian, found, bias = self.lagrangian, report.found, unpack(self.program, self.point)[1]
        B = narrowed(lagrangian, found, bias)
        count = min(found.missing(self.tol), self.max_rank - B.shape[1])
        self.point = pack(widened(lagrangian, B, bias, found, count), bias)
        if not count:
            factor = self.pace.adapt(report.primal_gap, report.dual_gap, self._taken)
            self.lagrangian = replace(
                lagrangian, penalties=factor * lagrangian.penalties, sharpness=factor * lagrangian.sharpness
            )

    def is_rank_bound(self, report: Assessment, stalled: bool) -> bool:
        """Whether the problem is solved at the highest rank allowed, and a higher one would do better."""
        at_limit = report.found.B.shape[1] >= self.max_rank and report.found.missing(self.tol) > 0
        return at_limit and (stalled or report.primal_gap + report.dual_gap <= self.tol / 2)

    def multipliers(self) -> Multipliers:
        """Return what a later solve needs to carry on."""
        return multipliers_of(self.program, self.lagrangian.blocks, self._all_z())

    def _repaired(self) -> tuple[ScoreModel, float]:
        """The current point as a feasible model, without the columns that do next to nothing for it."""
        program = self.program
        B, bias = unpack(program, self.point)
        sizes, rotation = np.linalg.eigh(B.T @ B)
        B = B @ rotation[:, ::-1]

        def finished(spare: int) -> tuple[ScoreModel, float]:
            kept = B[:, : len(sizes) - spare]
            model = self.reduced.finish(kept, bias + squared_norms(program.split(kept)[1]))
            return model, program.objective(model)

        whole = finished(0)
        allowance = self.tol / 100 * max(1, whole[1])
        spare = int(np.sum(program.regularization * np.cumsum(sizes) <= 10 * allowance))
        while spare:
            if (trimmed := finished(spare))[1] <= whole[1] + allowance:
                return trimmed
            spare //= 2
        return whole

    def _all_z(self) -> Floats:
        z = np.zeros(len(self.program.rows))
        z[self.reduced.live] = self.lagrangian.z
        return z
