"""The training problem, stated once for both solvers."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, Matrix, as_matrix, as_number, check_magnitude, dense, frozen, is_dask
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import check_labels
from hexmodel.constraints import ConstraintRows, Constraints, PaperConstraints, touching
from hexmodel.errors import InputError, counted, did_you_mean
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.losses import LOSSES
from hexmodel.losses.structured_hinge import StructuredHinge
from hexmodel.program import Program
from hexmodel.rows.samples import samples_in_memory
from hexmodel.solution import Solution

LOSS_NAMES = (*LOSSES, "structured_hinge")


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Minimise Σ_rows weight · loss + λ · tr θ over θ ⪰ 0 and γ, under the constraints.

    The defaults are the paper's. Use `dataclasses.replace` to vary a problem.

    Parameters
    ----------
    X : array, sparse matrix or Dask array of shape (n_samples, n_features)
        The chunks of a Dask array, dense or sparse, stay on their workers; Y may then be one too.
    Y : array, sparse matrix or DataFrame of shape (n_samples, n_labels)
        0 and 1, booleans, or −1 and 1, with NaN for unknown. Every row must obey the graph.
    graph : LabelGraph
    loss : {"hinge", "smooth_hinge", "logistic", "separation_ranking", "structured_hinge"}
    constraints : PaperConstraints, TangentConstraints or None
        None trains the paper's "unconstrained" model, which promises nothing.
    regularization : float
        λ > 0. The loss is a sum over rows, not a mean, and γ is not penalised.
    fit_intercept : bool
        Whether to append a constant 1 to x, inside θ and its trace.
    label_features : array of shape (n_labels, n_label_features), optional
        ψ for each label. By default the unit vectors.
    sample_weight : array of shape (n_samples,), optional
    """

    X: Matrix
    Y: Any
    graph: LabelGraph
    _: KW_ONLY
    loss: str = "hinge"
    constraints: Constraints | None = field(default_factory=PaperConstraints)
    regularization: float = 1.0
    fit_intercept: bool = False
    label_features: Floats | None = None
    sample_weight: Floats | None = None
    _program: Program = field(init=False)

    def __post_init__(self) -> None:
        graph, depths = self.graph, rules_of(self.graph).depths
        _check_choices(self.loss, self.constraints, self.fit_intercept)
        prepare = samples_in_memory
        if is_dask(self.X):
            from hexmodel.rows.distributed import samples_in_chunks as prepare
        samples = prepare(self.X, self.Y, self.sample_weight, graph, bool(self.fit_intercept))
        program = Program(
            blocks=samples.blocks,
            loss=LOSSES.get(self.loss) or StructuredHinge(graph),
            rows=self.constraints.rows(graph) if self.constraints else ConstraintRows.stack(len(graph)),
            depths=depths,
            regularization=as_number(self.regularization, "regularization"),
            label_features=_as_label_features(self.label_features, len(graph)),
            n_rows=len(samples.weights),
            mean_weight=float(samples.weights.mean()),
            basis=samples.basis,
            fit_intercept=bool(self.fit_intercept),
        )
        checked = {
            "X": samples.X,
            "Y": samples.Y,
            "label_features": program.label_features,
            "sample_weight": None if self.sample_weight is None else samples.weights,
            "_program": program,
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        n_samples, n_features = self.X.shape
        return (
            f"<Problem: {counted(n_samples, 'row')}, {counted(n_features, 'feature')}, {describe(self.graph)}; "
            f"{self.loss}, {self.constraints or 'no constraints'}, regularization {self.regularization:g}>"
        )

    def objective(self, model: ScoreModel) -> float:
        """Return the weighted loss of a model plus λ · tr θ, whether or not it meets the constraints."""
        check_model(self, model)
        return self._program.objective(model)


def program_of(problem: Problem) -> Program:
    """Return a problem in the form that solvers work on."""
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem(X, Y, graph), got {type(problem).__name__}.")
    return problem._program


def check_shape(problem: Problem, model: ScoreModel) -> None:
    """Refuse a model of other features or labels."""
    check_labels(model, problem.graph)
    if len(model.U) != problem.X.shape[1]:
        raise InputError(
            f"The model takes {counted(len(model.U), 'feature')} and the problem has {problem.X.shape[1]:,}. "
            "Use a model of the same features."
        )


def check_model(problem: Problem, model: ScoreModel) -> None:
    """Refuse a model that is not a point of this problem's program."""
    check_shape(problem, model)
    if model.offset is not None and not problem.fit_intercept:
        raise InputError("The model has an offset and the problem has none. Set fit_intercept=True.")
    program = program_of(problem)
    B = program.factor(model)
    if len(B) != program.side or not np.allclose(program.split(B)[1], model.centers):
        raise InputError("The model's centres are not label_features @ V. Give it a V for this problem, or none.")


def tighten(problem: Problem, solution: Solution) -> Problem:
    """Return the problem with each rule's tangent plane moved to where it is exact for `solution`.

    The solution stays feasible, so the optimum never rises. Each round is convex, and its lower bound
    speaks of that round alone. The paper's constraints become tangent ones with the same margin.
    """
    program_of(problem)
    if not isinstance(solution, Solution):
        raise InputError(f"Expected the Solution that a solver returned, got {type(solution).__name__}.")
    if problem.constraints is None:
        raise InputError("There is nothing to tighten: the problem has constraints=None.")
    check_labels(solution.model, problem.graph)
    return replace(problem, constraints=touching(problem.constraints, problem.graph, solution.model))


def _check_choices(loss: Any, constraints: Any, fit_intercept: Any) -> None:
    if not isinstance(loss, str) or loss not in LOSS_NAMES:
        raise InputError(f"Unknown loss {loss!r}{did_you_mean(loss, LOSS_NAMES)}. Choose from {', '.join(LOSS_NAMES)}.")
    if not isinstance(constraints, Constraints | None):
        raise InputError(f"constraints must be PaperConstraints(), TangentConstraints() or None; got {constraints!r}.")
    if not isinstance(fit_intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be True or False; got {fit_intercept!r}.")


def _as_label_features(label_features: Any, n_labels: int) -> Floats | None:
    if label_features is None:
        return None
    psi = dense(as_matrix(label_features, "label_features")).copy()
    if len(psi) != n_labels or not psi.size:
        raise InputError(
            f"label_features must have one row for each of the {n_labels} labels and at least one column; "
            f"got shape {psi.shape}."
        )
    check_magnitude(psi, "label_features")
    return frozen(psi)
