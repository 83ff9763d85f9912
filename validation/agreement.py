"""Solve one problem both ways, and measure how far the answers differ."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy import sparse

import exact
import scalable
from hexmodel.arrays import Bools, Floats
from hexmodel.balls.proof import Proof, empty_labels, empty_text
from hexmodel.errors import counted
from hexmodel.losses import shortfalls
from hexmodel.presolve import presolve
from hexmodel.problem import Problem, program_of, proof_of
from hexmodel.solution import Solution, Status, multipliers_of, rank_diagnosis, relative_gap
from hexmodel.targets import Label, as_signs
from hexmodel.text import Displayed, Part, Table, as_text

#: A dual determines its score if it is this far inside its range. Nearer the ends, the loss is all but straight.
WELL_INSIDE = 0.01

_ENDINGS = {
    "agree": "The solvers agree.",
    "disagree": "THE SOLVERS DO NOT AGREE.",
    "inconclusive": "INCONCLUSIVE: the intervals from bound to objective overlap, but are wider than the tolerance.",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Displayed):
    """The report of `compare`: true if the solvers agree. It prints as a table.

    Attributes
    ----------
    exact, scalable : Solution
    exact_seconds, scalable_seconds : float
    exact_proof, scalable_proof : Proof or None
        None if the problem has no constraints.
    score_difference : float
        The largest difference between the models, over the training scores that the optimum determines.
    n_determined : int
        How many those are: the entries whose dual is well inside its range, where the loss bends. Elsewhere two
        optimal models may differ freely. The duals are those of `exact`, so both figures need it to be optimal.
    largest_score_difference : float
        The same over all the training scores.
    equal_predictions : float
        The share of the training rows to which thresholding gives the same labels in both models.
    theta_distance, spectra, excess, diagnosis
        See each. The optimum determines the objective, and need not determine θ, its spectrum or rank, the other
        scores, or the predictions.
    tol : float
    exact_empty, scalable_empty : tuple or None
        The labels whose balls are empty in each model.
    """

    exact: Solution
    scalable: Solution
    exact_seconds: float
    scalable_seconds: float
    exact_proof: Proof | None
    scalable_proof: Proof | None
    score_difference: float
    n_determined: int
    tol: float
    # Stored comparisons may lack these.
    exact_empty: tuple[Label, ...] | None = None
    scalable_empty: tuple[Label, ...] | None = None
    largest_score_difference: float | None = None
    equal_predictions: float | None = None

    @property
    def objective_difference(self) -> float:
        """The difference of the objectives, relative to max(1, the larger)."""
        return difference(self.exact, self.scalable)

    @property
    def theta_distance(self) -> float:
        """The Frobenius norm of the difference between the two θ, relative to that of the larger."""
        first, second = self.exact.model, self.scalable.model
        # In a basis of the two factors' columns, the θ are as small as their ranks and keep their norms.
        R = np.linalg.qr(np.hstack([first.factor(), second.factor()]), mode="r")
        thetas = [B @ B.T for B in np.hsplit(R, [first.rank])]
        return float(np.linalg.norm(thetas[0] - thetas[1]) / (max(map(np.linalg.norm, thetas)) or 1))

    @property
    def spectra(self) -> tuple[Floats, Floats]:
        """The nonzero eigenvalues of the exact θ and of the low-rank one, largest first."""
        return self.exact.model.spectrum(), self.scalable.model.spectrum()

    @property
    def excess(self) -> float:
        """How far the low-rank objective is above the exact one, as a share of that."""
        return excess(self.scalable, self.exact)

    @property
    def diagnosis(self) -> str | None:
        """Why the low-rank solver ended above the optimum at the rank that it was given, or None if it did not."""
        is_stuck = self.scalable.status is Status.RANK_LIMIT and self.objective_difference > self.tol
        if not (is_stuck and self.exact.status is Status.OPTIMAL and self.verdict == "inconclusive"):
            return None
        return rank_diagnosis(self.scalable, min(self.exact.rank, self.scalable.free_rank or self.exact.rank))

    @property
    def bounds_hold(self) -> bool:
        """Whether neither lower bound exceeds either objective."""
        return overlap(self.exact, self.scalable) >= 0

    @property
    def verdict(self) -> str:
        """One of "agree", "disagree" and "inconclusive".

        The solvers agree if both objectives are certified within `tol` of the optimum. They disagree if a bound
        exceeds an objective or a model is not proved. Intervals that overlap but are too wide say neither.
        """
        proved = all(proof is None or proof for proof in (self.exact_proof, self.scalable_proof))
        if not (self.bounds_hold and proved):
            return "disagree"
        return "agree" if distance_from_optimum(self.exact, self.scalable) <= self.tol else "inconclusive"

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, fit for JSON."""
        return {
            "exact": summary(self.exact, self.exact_proof, self.exact_seconds, self.exact_empty),
            "scalable": summary(self.scalable, self.scalable_proof, self.scalable_seconds, self.scalable_empty),
            "objective_difference": self.objective_difference,
            "score_difference": self.score_difference,
            "n_determined": self.n_determined,
            "largest_score_difference": self.largest_score_difference,
            "equal_predictions": self.equal_predictions,
            "theta_distance": self.theta_distance,
            "excess": self.excess,
            "diagnosis": self.diagnosis,
            "bounds_hold": self.bounds_hold,
            "tol": self.tol,
            "agree": bool(self),
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _parts(self) -> list[Part]:
        report = self.to_dict()
        sides = report["exact"], report["scalable"]
        formats = {
            "status": "",
            "objective": ".6f",
            "lower_bound": ".6f",
            "gap": ".1e",
            "rank": "",
            "seconds": ".2f",
        }
        promise = {True: "yes", False: "NO", None: "no promise"}
        rows = [
            ["", "exact", "scalable"],
            *([key.replace("_", " "), *(format(side[key], spec) for side in sides)] for key, spec in formats.items()),
            *([f"eigenvalue {k + 1} of θ", *cells] for k, cells in enumerate(_eigenvalue_cells(sides))),
            ["proved consistent", *(promise[side["proved"]] for side in sides)],
            ["conic solver", self.exact.solver or "", ""],
        ]
        return [
            Table(rows),
            "",
            *(
                f"The {name} model has {empty_text(empty)}."
                for name in ("exact", "scalable")
                if (empty := report[name]["empty"])
            ),
            f"The objectives differ by {self.objective_difference:.1e} (relative; tolerance {self.tol:g}).",
            self._of_scores(),
            *self._undetermined(),
            "Neither bound exceeds an objective." if self.bounds_hold else "A LOWER BOUND EXCEEDS AN OBJECTIVE.",
            self._ending(),
        ]

    def _undetermined(self) -> list[str]:
        lines = [
            "The optimum need not determine θ, its eigenvalues, its rank, the other scores or the predictions:",
            f"  the two θ differ by {self.theta_distance:.1e} (relative, in the Frobenius norm)",
        ]
        if self.largest_score_difference is not None and self.equal_predictions is not None:
            share = math.floor(1000 * self.equal_predictions) / 1000  # 100% is kept for all
            lines.append(f"  no training score differs by more than {self.largest_score_difference:.1e}")
            lines.append(f"  {share:.1%} of the training rows get the same labels")
        return lines

    def _ending(self) -> str:
        rank = self.scalable.model.rank
        if self.diagnosis is not None:
            return f"Rank {rank} ends {_percent(self.excess)} above the optimum. {self.diagnosis}"
        if self and self.scalable.free_rank is not None:
            return (
                f"The low-rank solver was stuck at rank {rank}, and got out by way of a higher one. The solvers agree."
            )
        return _ENDINGS[self.verdict]

    def _of_scores(self) -> str:
        if self.exact.status is not Status.OPTIMAL:
            return "The exact solver stopped short, so it is not known which scores the optimum determines."
        if not self.n_determined:
            return "The optimum determines no score."
        scores = counted(self.n_determined, "score")
        return f"The {scores} that the optimum determines differ by at most {self.score_difference:.1e}."


def summary(solution: Solution, proof: Proof | None, seconds: float, empty: tuple[Label, ...] | None) -> dict[str, Any]:
    """Return one solver's figures as plain values."""
    proved = None if proof is None else bool(proof)
    spectrum = solution.model.spectrum().tolist()
    return solution.to_dict() | {"seconds": seconds, "proved": proved, "empty": empty, "spectrum": spectrum}


def _eigenvalue_cells(sides: Iterable[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    columns = ([f"{value:.6g}" for value in side["spectrum"]] for side in sides)
    return zip_longest(*columns, fillvalue="0")


def _percent(share: float) -> str:
    """Write two digits, or all those before the point."""
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def compare(
    problem: Problem,
    *,
    tol: float = 1e-5,
    rank: int | None = None,
    random_state: int = 0,
    time_limit: float | None = None,
) -> Comparison:
    """Solve a problem with `exact` and with `scalable`, and prove both models.

    Parameters
    ----------
    tol : float, default 1e-5
        The gap that each solver certifies. The solvers agree if both objectives are certified that close to the
        optimum.
    rank, random_state
        Passed to `scalable.solve`.
    time_limit : float, optional
        Seconds, for each solver.
    """
    started = time.perf_counter()
    truth = exact.solve(problem, tol=tol, time_limit=time_limit)
    between = time.perf_counter()
    fast = scalable.solve(problem, tol=tol, rank=rank, random_state=random_state, time_limit=time_limit)
    ended = time.perf_counter()
    determined = determined_scores(problem, truth)
    first, second = truth.model.scores(problem.X), fast.model.scores(problem.X)
    differences = np.abs(first - second)
    return Comparison(
        exact=truth,
        scalable=fast,
        exact_seconds=between - started,
        scalable_seconds=ended - between,
        exact_proof=proof_of(problem, truth.model),
        scalable_proof=proof_of(problem, fast.model),
        score_difference=float(differences[determined].max(initial=0)),
        n_determined=int(determined.sum()),
        largest_score_difference=float(differences.max()),
        equal_predictions=float(((first > 0) == (second > 0)).all(axis=1).mean()),
        tol=tol,
        exact_empty=empty_labels(truth.model, problem.graph.labels),
        scalable_empty=empty_labels(fast.model, problem.graph.labels),
    )


def determined_scores(problem: Problem, solution: Solution) -> Bools:
    """Mark the training scores that every optimal model shares.

    Optimal duals w are slopes of the loss at every optimal model, and a slope at which the loss bends belongs to
    one score only.
    """
    program = program_of(problem)
    signs = as_signs(problem.Y, problem.graph.labels)
    m = shortfalls(solution.model.scores(problem.X), signs)
    kept = multipliers_of(solution)
    w = sparse.vstack(kept.w).toarray() if kept is not None and kept.w else program.loss.evaluate(m, signs)[1]
    weighted = True if problem.sample_weight is None else (problem.sample_weight > 0)[:, None]
    return program.loss.bends_at(w, WELL_INSIDE) & weighted & (presolve(program).drift == 0)


# What two solutions say of each other. Each holds its optimum in an interval, from its bound to its objective.


def difference(first: Solution, second: Solution) -> float:
    """Return the difference of the objectives, relative to max(1, the larger)."""
    return abs(first.objective - second.objective) / max(1, first.objective, second.objective)


def excess(solution: Solution, optimum: Solution) -> float:
    """Return how far an objective is above the optimal one: as a share of that, unless that may be 0."""
    return (solution.objective - optimum.objective) / (optimum.objective if optimum.lower_bound > 0 else 1)


def overlap(first: Solution, second: Solution) -> float:
    """Return the relative width that the intervals share. It is negative if a bound exceeds an objective."""
    return relative_gap(min(first.objective, second.objective), max(first.lower_bound, second.lower_bound))


def distance_from_optimum(first: Solution, second: Solution) -> float:
    """Return how far the worse objective can be above an optimum that the two have in common."""
    return relative_gap(max(first.objective, second.objective), max(first.lower_bound, second.lower_bound))
