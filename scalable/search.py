"""The state of a solve, and the steps that make up one round of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from hexmodel.arrays import Floats, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint, balance
from hexmodel.certificate.kkt import Evidence
from hexmodel.certificate.room import best_multiple, eased_regularization, gap_scale, solver_gap
from hexmodel.certificate.spectrum import refutation
from hexmodel.presolve import presolve
from hexmodel.program import Program
from hexmodel.solution import Multipliers
from scalable import pairs, subspace
from scalable.inner import InnerSolver, newton
from scalable.inner.gram import Gram, gram_of
from scalable.inner.preconditioner import Preconditioner
from scalable.inner.quasi_newton import QuasiNewton
from scalable.lagrangian import Lagrangian, centered, pack, unpack
from scalable.rank import Spectrum, estimate_spectrum, narrowed, widened
from scalable.schedule import Schedule
from scalable.start import first_directions, first_lagrangian, first_point

#: After this many iterations a small problem goes on by Newton's method.
_SLOW = 300
#: A costly certificate is tried once the estimated gap is this share of `tol`. The rest is room for its test.
_WORTH_CERTIFYING = 0.9
#: The test is given this share of the room that is left. The more it has, the sooner it ends.
_TEST_ROOM = 0.9
#: Failing that room, it may add this share to the estimated gap.
_LOOSE_TEST = 1 / 20
#: Leaving short columns out of a model may cost this share of `tol`.
_TRIM_COST = 1 / 100
#: They are tried if their part of λ tr θ is within this multiple of that cost.
_TRIM_CANDIDATES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """What a round achieved.

    Attributes
    ----------
    estimated_bound : float
        The bound, if `spectrum` has found the lowest eigenvalue of Z.
    primal_gap, dual_gap : float
        The two parts of the gap that `scalable.schedule` weighs.
    """

    dual: DualPoint
    spectrum: Spectrum
    estimated_bound: float
    primal_gap: float
    dual_gap: float


class Search:
    """An augmented Lagrangian method on B, with the best repaired model and the best bound so far."""

    def __init__(
        self,
        program: Program,
        inner: InnerSolver,
        tol: float,
        max_rank: int,
        rng: np.random.Generator,
        model: ScoreModel | None,
        multipliers: Multipliers | None,
    ) -> None:
        self.program = program = pairs.with_earlier_pairs(program, multipliers)
        self.inner = inner
        self._newton = newton.Newton()
        self._in_subspace = QuasiNewton()
        self.tol = tol
        self.max_rank = max_rank
        self.rng = rng
        self.reduced = presolve(program)
        self.gram = gram_of(program.blocks, program.n_inputs, program.n_rows, rng)
        self.schedule = Schedule.resumed() if multipliers and program.blocks.large else Schedule()
        self.lagrangian = first_lagrangian(self.reduced, multipliers).stiffened(self.schedule.level)
        self.point = first_point(program, model, max_rank, rng)
        self._takes_newton_steps = False
        self.model, self.objective = self._repaired()
        self.lower_bound = 0.0
        self.evidence: Evidence | None = None
        self.iterations = 0
        self._round_length = 0
        self._eigenvector_guesses = first_directions(program, multipliers)
        #: The round with the highest estimated bound since the last certificate.
        self._uncertified: Assessment | None = None

    @property
    def gap(self) -> float:
        """The certified gap."""
        return self.gap_to(self.lower_bound)

    @property
    def violation(self) -> float:
        """The largest violation of a constraint row, before repair."""
        return float(self.lagrangian.residuals(self.point).max(initial=0))

    def gap_to(self, bound: float) -> float:
        """Return how far the best objective is above a bound, relative to its size."""
        return solver_gap(self.program, self.objective, bound)

    def minimize(self, after_step: Callable[[], bool]) -> None:
        """Minimise for one round, or until `after_step` returns true, and update the multipliers."""
        if self.program.groups is not None:
            self._renew_pairs()
        lagrangian = self.lagrangian.with_working_set(self.point)
        inner = self.inner
        self._takes_newton_steps = self.iterations >= _SLOW * inner.stride and newton.suits(self.program, self.point)
        if self._takes_newton_steps:
            inner = self._newton
            eased = eased_regularization(self.program, self.objective, self.model.trace(), self.tol)
            lagrangian = replace(lagrangian, program=replace(self.program, regularization=eased))
        elif isinstance(inner, QuasiNewton):
            lagrangian = lagrangian.extrapolated()
        before = self.iterations
        self.point, stopped = self._descend(inner, lagrangian, self.point, self.gram, after_step)
        self._round_length = (self.iterations - before) // inner.stride
        if isinstance(inner, QuasiNewton) and not stopped and subspace.suits(self.program, self.point):
            within = subspace.Subspace.at(lagrangian, self.point)
            gram = gram_of(within.lagrangian.blocks, within.Q.shape[1], self.program.n_rows, self.rng)
            point, _ = self._descend(self._in_subspace, within.lagrangian, within.point, gram, after_step)
            self.point = within.lifted(point)
        self.lagrangian = inner.updated(self.point)

    def _renew_pairs(self) -> None:
        self.program, z = pairs.renewed(self.reduced, self.point, self._all_z())
        self.reduced = presolve(self.program)
        last = self.lagrangian
        first = first_lagrangian(self.reduced, Multipliers(z, ()))
        level = last.proximal_step  # a fresh one is 1, and it changes with the penalties
        self.lagrangian = replace(first, blocks=last.blocks).stiffened(level)

    def _descend(
        self, inner: InnerSolver, lagrangian: Lagrangian, start: Floats, gram: Gram, after_step: Callable[[], bool]
    ) -> tuple[Floats, bool]:
        """Return the point after a round's steps, and whether `after_step` cut them short."""
        points = inner.run(lagrangian, start, Preconditioner(lagrangian, start, gram), self.schedule.accuracy)
        point = start
        stopped = False
        for point in islice(points, inner.stride * self.schedule.length):  # noqa: B007
            self.iterations += 1
            if stopped := after_step():
                break
        return centered(lagrangian.program, point.astype(np.float64, copy=False)), stopped

    def keep_if_best(self) -> float:
        """Repair the current point, and return that model's objective."""
        model, objective = self._repaired()
        if objective < self.objective:
            self.model = model
            self.objective = objective
        return objective

    def assess(self) -> Assessment:
        """Keep the repaired model if it is the best, and estimate the bound."""
        program = self.program
        objective = self.keep_if_best()
        lagrangian_value = self.lagrangian.without_penalty(self.point)
        dual = balance(program, self.lagrangian.blocks, self._all_z())
        if program.loss.smooth:  # its slopes follow from the point, so they need not be held
            self.lagrangian = replace(self.lagrangian, blocks=program.blocks)
        B, _ = unpack(program, self.point)
        spectrum = estimate_spectrum(dual, B, self._eigenvector_guesses, self.inner.precision, self.rng)
        self._eigenvector_guesses = spectrum.directions
        estimated_bound = dual.bound(self._of_Z(spectrum.lowest))
        # The dual part judges the minimisation, so it leaves out what is owed to columns that B lacks.
        at_this_rank = dual.bound(self._of_Z(spectrum.inside)) if spectrum.missing(self.tol) else estimated_bound
        assessment = Assessment(
            dual=dual,
            spectrum=spectrum,
            estimated_bound=estimated_bound,
            primal_gap=abs(objective - lagrangian_value) / gap_scale(program, objective),
            dual_gap=abs(lagrangian_value - at_this_rank) / gap_scale(program, objective),
        )
        if self._uncertified is None or estimated_bound > self._uncertified.estimated_bound:
            self._uncertified = assessment
        return assessment

    @property
    def estimated_gap(self) -> float:
        """The gap to the best estimate that is not yet certified."""
        return np.inf if self._uncertified is None else self.gap_to(self._uncertified.estimated_bound)

    def certify(self, deadline: float, *, last_chance: bool = False) -> None:
        """Turn the best estimate into a bound, if that is cheap, may end the solve, or cannot wait."""
        best = self._uncertified
        if best is None or best.estimated_bound <= self.lower_bound:
            return
        estimated_gap = self.estimated_gap
        lowest = self._of_Z(best.spectrum.lowest)
        if best.dual.is_dense or last_chance:
            accuracy = max((self.tol - estimated_gap) / 2, _LOOSE_TEST * estimated_gap)
            self._accept(best.dual, best.dual.floor(self.rng, guess=lowest, accuracy=accuracy, deadline=deadline))
        elif estimated_gap <= _WORTH_CERTIFYING * self.tol:
            room = _TEST_ROOM * (self.tol - estimated_gap) * gap_scale(self.program, self.objective)
            floor = best.dual.lowest_allowed(lowest, best.estimated_bound, best.estimated_bound - room)
            self._test(best, floor, deadline)

    def _test(self, best: Assessment, floor: float, deadline: float) -> None:
        """Accept a floor under Z's eigenvalues, or else lower the estimate to it and follow the refuting direction."""
        dual = best.dual
        if (direction := refutation(dual.apply, dual.diagonal, floor, self.rng, deadline)) is None:
            self._accept(dual, floor)
            return
        spectrum = replace(best.spectrum, lowest=floor / self.program.regularization + 1)
        self._uncertified = replace(best, spectrum=spectrum, estimated_bound=dual.bound(floor))
        self._eigenvector_guesses = np.hstack([direction, self._eigenvector_guesses])

    def _accept(self, dual: DualPoint, floor: float) -> None:
        if (bound := dual.bound(floor)) > self.lower_bound:
            self.lower_bound = bound
            self.evidence = Evidence(dual, floor)
        self._uncertified = None

    def adapt(self, assessment: Assessment) -> None:
        """Drop and add columns of B. If none is added, adjust the penalties."""
        lagrangian = self.lagrangian
        spectrum = assessment.spectrum
        _, bias = unpack(self.program, self.point)
        B = narrowed(lagrangian, spectrum, bias)
        n_added = min(spectrum.missing(self.tol), self.max_rank - B.shape[1])
        self.point = pack(widened(lagrangian, B, bias, spectrum, n_added), bias)
        if not n_added:
            if self._takes_newton_steps:
                factor = self.schedule.adapt_to_newton(assessment.primal_gap, self.tol, self._round_length)
                factor *= self.schedule.follow(self.objective / (self.program.mean_weight * self.program.n_rows))
            else:
                factor = self.schedule.adapt(assessment.primal_gap, assessment.dual_gap, self._round_length)
            self.lagrangian = lagrangian.stiffened(factor)

    def is_rank_bound(self, assessment: Assessment, stalled: bool) -> bool:
        """Whether the problem is solved at the highest rank allowed, and a higher one would do better."""
        spectrum = assessment.spectrum
        at_limit = spectrum.B.shape[1] >= self.max_rank and spectrum.missing(self.tol) > 0
        return at_limit and (stalled or assessment.primal_gap + assessment.dual_gap <= self.tol / 2)

    def cut_to(self, rank: int) -> None:
        """Go on from the best model's longest axes, with no more columns than these."""
        self.max_rank = rank
        self.point = first_point(self.program, self.model, rank, self.rng)
        self.model, self.objective = self._repaired()

    def multipliers(self) -> Multipliers:
        """Return what a later solve needs to carry on."""
        w = self.program.loss.duals_to_keep(self.lagrangian.blocks)
        return Multipliers(self._all_z(), w, self._eigenvector_guesses, self.program.pairs)

    def _repaired(self) -> tuple[ScoreModel, float]:
        """The current point as a feasible model and its objective, without the columns that do next to nothing."""
        program = self.program
        B, bias = unpack(program, self.point)
        squared_lengths, rotation = np.linalg.eigh(B.T @ B)
        B = B @ rotation[:, ::-1]

        def without_shortest(count: int) -> tuple[Callable[[], ScoreModel], float]:
            """A model has a row for every feature, so it is made only if it is chosen."""
            kept = np.ascontiguousarray(B[:, : B.shape[1] - count])
            U, centers = program.split(kept)
            gamma = bias + squared_norms(centers)
            if self._takes_newton_steps:
                model, objective = best_multiple(self.reduced, kept, gamma)
                return lambda: model, objective
            gamma = self.reduced.finished_gamma(kept, gamma)
            objective = program.loss_at(U, centers, gamma) + program.regularization * float(np.vdot(kept, kept))
            return partial(program.model, kept, gamma), objective

        whole, objective = without_shortest(0)
        allowance = _TRIM_COST * self.tol * gap_scale(program, objective)
        spare = int(np.sum(program.regularization * np.cumsum(squared_lengths) <= _TRIM_CANDIDATES * allowance))
        while spare:
            trimmed, trimmed_objective = without_shortest(spare)
            if trimmed_objective <= objective + allowance:
                return trimmed(), trimmed_objective
            spare //= 2
        return whole(), objective

    def _of_Z(self, shifted: float) -> float:
        """Turn an eigenvalue of Z/λ + I into one of Z."""
        return self.program.regularization * (shifted - 1)

    def _all_z(self) -> Floats:
        """The multipliers, with 0 for the rows that presolve has set aside."""
        z = np.zeros(len(self.program.rows))
        z[self.reduced.live] = self.lagrangian.z
        return z
