"""Solve one problem both ways, and measure how far the answers differ."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import exact
import scalable
from hexmodel.arrays import Bools
from hexmodel.balls.proof import Proof, empty_labels, empty_text
from hexmodel.display.parts import Part, Table, as_html, as_text
from hexmodel.errors import counted
from hexmodel.losses import shortfalls
from hexmodel.presolve import presolve
from hexmodel.problem import Problem, program_of, proof_of
from hexmodel.rows.targets import Label, as_signs
from hexmodel.solution import Solution, Status, multipliers_of
from validation.intervals import difference, distance_from_optimum, overlap

#: A dual determines its score if it is this far inside its range. Nearer the ends, the loss is all but straight.
WELL_INSIDE = 0.01

_ENDINGS = {
    "agree": "The solvers agree.",
    "disagree": "THE SOLVERS DO NOT AGREE.",
    "inconclusive": "INCONCLUSIVE: the intervals from bound to objective overlap, but are wider than the tolerance.",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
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
    tol : float
    exact_empty, scalable_empty : tuple or None
        The labels whose balls are empty in each model. None in a pickle of release 0.1.0.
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
    exact_empty: tuple[Label, ...] | None = None
    scalable_empty: tuple[Label, ...] | None = None

    @property
    def objective_difference(self) -> float:
        """The difference of the objectives, relative to max(1, the larger)."""
        return difference(self.exact, self.scalable)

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
            "exact": summary(self.exact, self.exact_proof, self.exact_seconds) | {"empty": self.exact_empty},
            "scalable": summary(self.scalable, self.scalable_proof, self.scalable_seconds)
            | {"empty": self.scalable_empty},
            "objective_difference": self.objective_difference,
            "score_difference": self.score_difference,
            "n_determined": self.n_determined,
            "bounds_hold": self.bounds_hold,
            "tol": self.tol,
            "agree": bool(self),
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())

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
            "Neither bound exceeds an objective." if self.bounds_hold else "A LOWER BOUND EXCEEDS AN OBJECTIVE.",
            _ENDINGS[self.verdict],
        ]

    def _of_scores(self) -> str:
        if self.exact.status is not Status.OPTIMAL:
            return "The exact solver stopped short, so it is not known which scores the optimum determines."
        if not self.n_determined:
            return "The optimum determines no score."
        scores = counted(self.n_determined, "score")
        return f"The {scores} that the optimum determines differ by at most {self.score_difference:.1e}."


def summary(solution: Solution, proof: Proof | None, seconds: float) -> dict[str, Any]:
    """Return one solver's figures as plain values."""
    return solution.to_dict() | {"seconds": seconds, "proved": None if proof is None else bool(proof)}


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
    differences = np.abs(truth.model.scores(problem.X) - fast.model.scores(problem.X))[determined]
    return Comparison(
        exact=truth,
        scalable=fast,
        exact_seconds=between - started,
        scalable_seconds=ended - between,
        exact_proof=proof_of(problem, truth.model),
        scalable_proof=proof_of(problem, fast.model),
        score_difference=float(differences.max(initial=0)),
        n_determined=len(differences),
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
