"""The state of a solve, and the steps that make up one round of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import DualPoint, Evidence, balance, refutation
from hexmodel.presolve import Presolve, Repaired, presolve
from hexmodel.program import Program, gap_scale, solver_gap
from hexmodel.solution import Multipliers
from scalable import newton
from scalable.barrier import Barrier
from scalable.bundle import Bundle
from scalable.lagrangian import Lagrangian, Subspace, centered, first_lagrangian, pack, unpack
from scalable.lbfgs import QuasiNewton
from scalable.preconditioner import Gram, Preconditioner, gram_of
from scalable.rank import Spectrum, estimate_spectrum, first_directions, first_point, narrowed, widened
from scalable.schedule import Schedule
from scalable.settings import ACCELERATIONS, BOUNDING, RANKS

#: Each has `run`, which yields iterates, and `updated`, which gives the multipliers that it has found. Its `stride` is
#: how many iterations count as one of `Schedule.length`, and its `precision` the type that was enough for its last run.
InnerSolver: TypeAlias = QuasiNewton | Bundle | newton.Newton


class _Descent(NamedTuple):
    """A part of a round: what minimises which function from where, and the way back to the search's variables."""

    inner: InnerSolver
    lagrangian: Lagrangian
    start: Floats
    gram: Gram
    lifted: Callable[[Floats], Floats] = lambda point: point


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
        self.program = program = _with_earlier_pairs(program, multipliers)
        self._method = inner
        #: The solver of the present round.
        self._inner = inner
        self._newton = newton.Newton()
        self._in_subspace = QuasiNewton()
        self.tol = tol
        self.max_rank = max_rank
        self.rng = rng
        self.reduced = presolve(program)
        self.gram = gram_of(program.blocks, program.n_inputs, program.n_rows, rng)
        self._is_resumed = multipliers is not None
        has_kinks = not program.loss.smooth
        goes_on = self._is_resumed and program.blocks.large
        self.schedule = Schedule.resumed(has_kinks) if goes_on else Schedule(has_kinks)
        self.lagrangian = first_lagrangian(self.reduced, multipliers).stiffened(self.schedule.level)
        self.point = first_point(program, model, max_rank, rng)
        self.model, self.objective = self._repaired()
        if multipliers is not None and multipliers.iterate is not None:
            self.point = first_point(program, multipliers.iterate, max_rank, rng)
        self.evidence: Evidence | None = None
        self.iterations = 0
        self._round_length = 0
        self._eigenvector_guesses = first_directions(program, multipliers)
        self._latest: Assessment | None = None
        #: The round with the highest estimated bound since the last certificate.
        self._uncertified: Assessment | None = None

    @property
    def lower_bound(self) -> float:
        """The best certified bound."""
        return 0.0 if self.evidence is None else self.evidence.bound

    @property
    def is_certified(self) -> bool:
        """Whether the certified gap is within `tol`."""
        return self.gap <= self.tol

    @property
    def is_costly(self) -> bool:
        """Whether the rows are many, or Z is too large to be formed."""
        return self.program.blocks.large or not (self._latest is None or self._latest.dual.is_dense)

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
        """Minimise the augmented Lagrangian for one round, or until `after_step` returns true."""
        for inner, lagrangian, point, gram, lifted in self._descents():
            points = inner.run(lagrangian, point, Preconditioner(lagrangian, point, gram), self.schedule.accuracy)
            before = self.iterations
            must_stop = False
            for point in islice(points, inner.stride * self.schedule.length):  # noqa: B007
                self.iterations += 1
                if must_stop := after_step():
                    break
            points.close()  # which frees the solver's memory
            self.point = lifted(centered(lagrangian.program, point.astype(np.float64, copy=False)))
            if inner is self._inner:
                self._round_length = (self.iterations - before) // inner.stride
            if must_stop:
                break

    def update_multipliers(self) -> None:
        """Set z ← max(0, z + ρ·c), and likewise the duals of a loss with kinks."""
        self.lagrangian = self._inner.updated(self.point)

    def _descents(self) -> Iterator[_Descent]:
        """Yield the parts of a round, each once the one before has moved the point. The accelerations enter here."""
        if self.program.groups is not None:
            self._renew_pairs()
        is_slow = self.iterations >= ACCELERATIONS.newton_after * self._method.stride
        self._inner = self._newton if is_slow and newton.suits(self.program, self.point) else self._method
        self.lagrangian = lagrangian = replace(self.lagrangian, barrier=self._barrier())
        yield _Descent(self._inner, lagrangian, self.point, self.gram)

        if isinstance(self._inner, QuasiNewton) and Subspace.suits(self.program, self.point):
            within = Subspace.at(lagrangian, self.point)
            gram = gram_of(within.lagrangian.blocks, within.Q.shape[1], self.program.n_rows, self.rng)
            yield _Descent(self._in_subspace, within.lagrangian, within.point, gram, within.lifted)

    def _barrier(self) -> Barrier:
        """With few labels, or under kinks, it would only add columns and rounds. A random start gives it no scale."""
        program = self.program
        suits = program.blocks.large and program.loss.smooth and program.n_labels >= ACCELERATIONS.barrier_labels
        if not (suits and isinstance(self._inner, QuasiNewton) and (self.iterations or self._is_resumed)):
            return Barrier()
        B, _ = unpack(program, self.point)
        at_stake = program.regularization * float(np.vdot(B, B))  # all that an eigenvalue can cost the bound
        cost = self.tol * min(at_stake, ACCELERATIONS.barrier_share * gap_scale(program, self.objective))
        weight = cost / max(1, B.shape[1])
        short = weight / (ACCELERATIONS.most_lift * program.regularization)
        return Barrier(weight, short) if short > 0 else Barrier()

    def _renew_pairs(self) -> None:
        self.program, z = _with_tight_pairs(self.reduced, self.point, self._all_z())
        self.reduced = presolve(self.program)
        last = self.lagrangian
        first = first_lagrangian(self.reduced, Multipliers(z, ()))
        level = last.proximal_step  # a fresh one is 1, and it changes with the penalties
        self.lagrangian = replace(first, blocks=last.blocks).stiffened(level)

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
        spectrum = estimate_spectrum(dual, B, self._eigenvector_guesses, self._method.precision, self.rng)
        self._eigenvector_guesses = spectrum.guesses
        estimated_bound = dual.bound(self._of_Z(spectrum.lowest))
        # The dual part judges the minimisation, so it leaves out what is owed to the barrier and to missing columns.
        squared_lengths = squared_norms(spectrum.B.T)
        of_barrier = float(self.lagrangian.barrier.lift(squared_lengths) @ squared_lengths)
        at_this_rank = dual.bound(self._of_Z(spectrum.inside)) if spectrum.missing(self.tol) else estimated_bound
        assessment = Assessment(
            dual=dual,
            spectrum=spectrum,
            estimated_bound=estimated_bound,
            primal_gap=abs(objective - lagrangian_value) / gap_scale(program, objective),
            dual_gap=abs(lagrangian_value - of_barrier - at_this_rank) / gap_scale(program, objective),
        )
        if self._uncertified is None or estimated_bound > self._uncertified.estimated_bound:
            self._uncertified = assessment
        self._latest = assessment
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
            accuracy = max((self.tol - estimated_gap) / 2, BOUNDING.loose_test * estimated_gap)
            self._accept(best.dual, best.dual.floor(self.rng, guess=lowest, accuracy=accuracy, deadline=deadline))
        elif estimated_gap <= BOUNDING.worth_testing * self.tol:
            room = BOUNDING.test_room * (self.tol - estimated_gap) * gap_scale(self.program, self.objective)
            floor = best.dual.lowest_allowed(lowest, best.estimated_bound, best.estimated_bound - room)
            self._test(best, floor, deadline)

    def _test(self, best: Assessment, floor: float, deadline: float) -> None:
        """Accept a floor under Z's eigenvalues, or else lower the estimate to it and follow the refuting direction."""
        dual = best.dual
        low = np.hstack([best.spectrum.B, best.spectrum.directions])
        if (direction := refutation(dual.apply, dual.diagonal, floor, self.rng, deadline, low)) is None:
            self._accept(dual, floor)
            return
        spectrum = replace(best.spectrum, lowest=floor / self.program.regularization + 1)
        self._uncertified = replace(best, spectrum=spectrum, estimated_bound=dual.bound(floor))
        self._eigenvector_guesses = np.hstack([direction, self._eigenvector_guesses])

    def _accept(self, dual: DualPoint, floor: float) -> None:
        if (evidence := Evidence.of(dual, floor)).bound > self.lower_bound:
            self.evidence = evidence
        self._uncertified = None

    def adapt_rank(self, spectrum: Spectrum) -> int:
        """Drop the columns of B that are fading, and add those that it lacks. Return how many were added."""
        _, bias = unpack(self.program, self.point)
        B = narrowed(self.lagrangian, spectrum, bias)
        n_added = min(spectrum.missing(self.tol), self.max_rank - B.shape[1])
        self.point = pack(widened(self.lagrangian, B, bias, spectrum, n_added), bias)
        return n_added

    def adapt_penalties(self, assessment: Assessment, *, is_growing: bool) -> None:
        """Raise or lower the penalties, so that the two parts of the gap close together.

        While B is gaining columns the gap is mostly owed to those, so the penalties wait unless they are too stiff.
        """
        primal, dual = assessment.primal_gap, assessment.dual_gap
        if (best := self._uncertified) is not None and best.dual is assessment.dual:  # a test may have lowered it
            dual += self.gap_to(best.estimated_bound) - self.gap_to(assessment.estimated_bound)
        if is_growing and (
            self._takes_newton_steps or not self.schedule.is_too_stiff(primal, dual, self._round_length)
        ):
            return
        if self._takes_newton_steps:
            factor = self.schedule.adapt_to_newton(primal, self.tol, self._round_length)
            factor *= self.schedule.follow(self.objective / (self.program.mean_weight * self.program.n_rows))
        else:
            factor = self.schedule.adapt(primal, dual, self._round_length)
        self.lagrangian = self.lagrangian.stiffened(factor)

    def is_rank_bound(self, stalled: bool) -> bool:
        """Whether the problem is solved at the highest rank allowed, and a higher one would do better."""
        if (assessment := self._latest) is None:
            return False
        spectrum = assessment.spectrum
        at_limit = spectrum.B.shape[1] >= self.max_rank and spectrum.missing(self.tol) > 0
        return at_limit and (stalled or assessment.primal_gap + assessment.dual_gap <= self.tol / 2)

    def cut_to(self, rank: int) -> None:
        """Go on from the best model's longest axes, with no more columns than these."""
        self.max_rank = rank
        self.point = first_point(self.program, self.model, rank, self.rng)
        self.model, self.objective = self._repaired()

    def multipliers(self, *, with_iterate: bool) -> Multipliers:
        """Return what a later solve needs to carry on, and if asked the point at which the next round would start."""
        program = self.program
        iterate = None
        if with_iterate and self._latest is not None:
            self.adapt_rank(self._latest.spectrum)
            B, bias = unpack(program, self.point)
            iterate = program.model(B, bias + squared_norms(program.split(B)[1]))
        w = program.loss.duals_to_keep(self.lagrangian.blocks)
        return Multipliers(self._all_z(), w, self._eigenvector_guesses, program.pairs, iterate)

    def _repaired(self) -> tuple[ScoreModel, float]:
        """The current point as a feasible model and its objective, without the columns that do next to nothing."""
        program = self.program
        B, bias = unpack(program, self.point)
        squared_lengths, rotation = np.linalg.eigh(B.T @ B)
        B = B @ rotation[:, ::-1]

        def without_shortest(count: int) -> Repaired:
            kept = np.ascontiguousarray(B[:, : B.shape[1] - count])
            return self.reduced.repaired(kept, bias + squared_norms(program.split(kept)[1]))

        best = without_shortest(0)
        allowance = RANKS.trim_cost * self.tol * gap_scale(program, best.objective)
        spare = int(np.sum(program.regularization * np.cumsum(squared_lengths) <= RANKS.trim_candidates * allowance))
        while spare:
            if (trimmed := without_shortest(spare)).objective <= best.objective + allowance:
                best = trimmed
                break
            spare //= 2
        if not program.loss.smooth:
            best = self.reduced.enlarged(best, self.tol)
        return program.model(best.B, best.gamma), best.objective

    @property
    def _takes_newton_steps(self) -> bool:
        return self._inner is self._newton

    def _of_Z(self, shifted: float) -> float:
        """Turn an eigenvalue of Z/λ + I into one of Z."""
        return self.program.regularization * (shifted - 1)

    def _all_z(self) -> Floats:
        """The multipliers, with 0 for the rows that presolve has set aside."""
        z = np.zeros(len(self.program.rows))
        z[self.reduced.live] = self.lagrangian.z
        return z


def _with_earlier_pairs(program: Program, earlier: Multipliers | None) -> Program:
    """Return the program with the pairs that an earlier solve held, if they are pairs of its groups."""
    if program.groups is None or earlier is None or earlier.pairs is None:
        return program
    return program.with_pairs(earlier.pairs) if program.groups.holds(earlier.pairs) else program


def _with_tight_pairs(reduced: Presolve, point: Floats, z: Floats) -> tuple[Program, Floats]:
    """Return the program with the pairs of its large groups that are tight or about to be, and z for its rows.

    Any subset of the rows gives a valid bound, and repair meets them all, so the choice affects speed alone.
    """
    program = reduced.program
    assert program.groups is not None
    B, bias = unpack(program, point)
    _, centers = program.split(B)
    gamma = bias + squared_norms(centers)
    gamma = np.where(reduced.drift, reduced.with_drifts(B, gamma), gamma)
    of_others, of_pairs = np.split(z, [len(z) - len(program.pairs)])
    held = _codes(program.pairs, program.n_labels)
    active = held[of_pairs > 0]
    residuals = program.rows.residuals(centers, gamma)[len(of_others) :]
    nearly_tight = held[np.argsort(-residuals, kind="stable")[: ACCELERATIONS.kept_per_label * program.n_labels]]
    tightest = _codes(program.groups.tightest(centers, gamma, ACCELERATIONS.tightest_per_label), program.n_labels)
    codes = np.unique(np.concatenate([active, nearly_tight, tightest]))
    kept = np.zeros(len(codes))
    kept[np.searchsorted(codes, active)] = of_pairs[of_pairs > 0]
    return program.with_pairs(np.column_stack(np.divmod(codes, program.n_labels))), np.concatenate([of_others, kept])


def _codes(pairs: Ints, n_labels: int) -> Ints:
    """One number for each pair, in the same order."""
    return pairs[:, 0] * n_labels + pairs[:, 1]
