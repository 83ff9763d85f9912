"""What a solver returns: a model, and the evidence for how good it is."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.record import Certificate
from hexmodel.errors import ConvergenceWarning, InputError
from hexmodel.text import Displayed


class Status(Enum):
    """Why a solver stopped. Whatever the reason, a constrained model obeys its graph."""

    #: The certified gap is at most the tolerance.
    OPTIMAL = "optimal"
    #: There is no bound, for want of a loss's conjugate or of a CRF's targets, and the solver's own test is met.
    STATIONARY = "stationary"
    #: The iterations ran out.
    MAX_ITER = "max_iter"
    #: The time ran out.
    TIME_LIMIT = "time_limit"
    #: No model of the rank that was asked for does better nearby, and a higher rank would.
    RANK_LIMIT = "rank_limit"
    #: The callback ended the solve.
    INTERRUPTED = "interrupted"
    #: The solver could do no better, and the gap is above the tolerance.
    INACCURATE = "inaccurate"


NO_CONJUGATE = "The conic solver converged, but only a loss with a slope and a conjugate has a bound to certify that."


def relative_gap(objective: float, lower_bound: float) -> float:
    """Return (objective − bound) / max(1, objective)."""
    return (objective - lower_bound) / max(1.0, objective)


@dataclass(frozen=True, kw_only=True)
class Progress:
    """The state of a solve after one of its rounds.

    Attributes
    ----------
    iteration : int
        Iterations so far, of the inner solver or of the conic solver.
    seconds : float
    objective : float
        That of the best repaired model so far.
    lower_bound : float
        The best certified bound so far. On large problems it is brought up to date only near the end.
    estimated_gap : float
        This round's gap by a cheap eigenvalue estimate. It shows progress and proves nothing.
    violation : float
        The largest violation of a constraint row, before repair.
    rank : int
    model : ScoreModel or None
        The best repaired model so far. Only a callback is given it, and only where there are balls.
    """

    iteration: int
    seconds: float
    objective: float
    lower_bound: float
    estimated_gap: float
    violation: float
    rank: int
    model: ScoreModel | None = field(default=None, repr=False, compare=False)

    @property
    def gap(self) -> float:
        """The certified gap."""
        return relative_gap(self.objective, self.lower_bound)


@dataclass(frozen=True, eq=False)
class Multipliers:
    """The duals that a model does not reveal, kept for warm starts.

    They are z for each constraint row and, for a label-wise loss with kinks, w as a sparse matrix a block.
    """

    z: Floats
    w: tuple[Matrix, ...]
    #: The lowest eigenvectors of Z outside the model, which take many steps to find afresh.
    directions: Floats | None = None
    #: The pairs of large groups that the last entries of z belong to.
    pairs: Ints | None = None
    #: Where an unfinished solve would have gone on from: before repair, and with the columns that it was about to add.
    iterate: ScoreModel | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Solution(Displayed):
    """A repaired model, with bounds on either side of the semidefinite program's optimum.

    Attributes
    ----------
    model : ScoreModel
    status : Status
        OPTIMAL only if `gap` is at most the tolerance asked for.
    objective : float
        That of `model`, which meets the constraints.
    lower_bound : float
        No model of any rank that meets the constraints has a lower objective.
    history : tuple of Progress
    constrained : bool
        False after ``constraints=None``: the model then makes no promise about the graph.
    solver : str or None
        From `exact.solve`, the conic solver whose answer this is.
    free_rank : int or None
        If `scalable.solve` got stuck at the rank that it was given, the rank of the optimum that it then found with
        the rank left free. With the status OPTIMAL, that led it out of a local minimum.
    """

    model: ScoreModel
    status: Status
    objective: float
    lower_bound: float
    history: tuple[Progress, ...]
    constrained: bool
    solver: str | None = None
    free_rank: int | None = None
    _multipliers: Multipliers | None = None
    #: The default also serves solutions that were pickled without one.
    _certificate: Certificate | None = None

    @property
    def certificate(self) -> Certificate:
        """The duals that give `lower_bound`, Z and its lowest eigenvalue, and the KKT residuals.

        Only a solution that `exact.solve` or `scalable.solve` returned has them. Any other raises InputError.
        """
        if self._certificate is None:
            raise InputError(
                "This solution no longer has its duals. They grow with the training rows, so estimators and saved "
                "models do not keep them. For a certificate, pass a Problem to exact.solve or scalable.solve."
            )
        return self._certificate

    @property
    def gap(self) -> float:
        """(objective − lower_bound) / max(1, objective)."""
        return relative_gap(self.objective, self.lower_bound)

    @property
    def rank(self) -> int:
        """The rank of θ. It leaves out the columns of zeros that fill a model up to a rank that was asked for."""
        model = self.model
        offset = False if model.offset is None else model.offset != 0
        return int(np.count_nonzero(model.U.any(axis=0) | offset | model.centers.any(axis=0)))

    def to_dict(self) -> dict[str, Any]:
        """Return the figures, without the model, as plain values fit for JSON."""
        figures = {name: getattr(self, name) for name in ("objective", "lower_bound", "gap", "rank", "constrained")}
        return {"status": self.status.value, **figures} | ({"solver": self.solver} if self.solver else {})

    def __repr__(self) -> str:
        promise = "" if self.constrained else "; unconstrained, so it may break the rules"
        source = f" from {self.solver}" if self.solver else ""
        return (
            f"<Solution{source}: {self.status.value}, objective {self.objective:.7g}, "
            f"lower bound {self.lower_bound:.7g}, gap {self.gap:.1e}, rank {self.rank}{promise}>"
        )


def rank_diagnosis(held: Solution, optimal_rank: int | None) -> str:
    """Say why a solve was stuck at its rank, given the rank of an optimal model if one is known."""
    rank = held.model.rank
    if optimal_rank is None:
        return f"Rank {rank} may be too low, or this may be a local minimum at that rank."
    if optimal_rank <= rank:
        return f"This is a local minimum at rank {rank}, since an optimal model has rank {optimal_rank}."
    return f"Rank {rank} seems too low: the optimum that was found has rank {optimal_rank}."


def multipliers_of(solution: Solution) -> Multipliers | None:
    """Return what a solution has kept for warm starts."""
    return solution._multipliers


def without_multipliers(solution: Solution) -> Solution:
    """Return a solution with nothing that grows with the training rows."""
    return replace(solution, _multipliers=None, _certificate=None)


class StoppedShortWarning(ConvergenceWarning):
    """A solve or a fit ended with another status than OPTIMAL."""

    def __init__(self, status: Status, gap: float, tol: float, constrained: bool, remedy: str) -> None:
        self.status = status
        self.gap = gap
        self.tol = tol
        self.constrained = constrained
        self.remedy = remedy
        super().__init__(self.worded(tol_name="tol=", remedy=remedy))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, self.gap, self.tol, self.constrained, self.remedy)

    def worded(self, *, tol_name: str, remedy: str) -> str:
        """Say what happened, in the terms of those who asked for the solve."""
        promise = "obeys the graph but " if self.constrained else ""
        return f"{self.outcome(f'{tol_name}{self.tol:g}')} The model {promise}may not be optimal. {remedy}"

    def outcome(self, tol: str) -> str:
        """Return the first sentence. Users' filters match it, so its opening words stay as they are."""
        return f"Stopped at a gap of {self.gap:.1e}, above {tol} ({self.status.value})."


def warn_if_short(
    solution: Solution,
    tol: float,
    remedies: Mapping[Status, str],
    *,
    category: type[StoppedShortWarning] = StoppedShortWarning,
    stacklevel: int = 2,
) -> None:
    """Warn unless a solution is optimal. `stacklevel` counts from the caller, as if that had warned itself."""
    if solution.status is not Status.OPTIMAL:
        warning = category(solution.status, solution.gap, tol, solution.constrained, remedies[solution.status])
        warnings.warn(warning, stacklevel=stacklevel + 1)
