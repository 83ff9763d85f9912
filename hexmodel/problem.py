"""The training problem, stated once for both solvers."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from hexmodel.arrays import (
    Floats,
    Matrix,
    as_features,
    as_floats,
    as_matrix,
    as_number,
    dense,
)
from hexmodel.blocks import feature_basis, split_rows
from hexmodel.constraints import ConstraintRows, Constraints, PaperConstraints, touching
from hexmodel.errors import InputError, LabelGraphError, counted, did_you_mean
from hexmodel.graph import LabelGraph, broken_rows, broken_rule, describe, rules_of
from hexmodel.losses import LOSSES
from hexmodel.model import ScoreModel
from hexmodel.program import Program
from hexmodel.proof import check_labels
from hexmodel.solution import Solution
from hexmodel.structured import StructuredHinge
from hexmodel.targets import Signs, as_indicators, as_signs

LOSS_NAMES = (*LOSSES, "structured_hinge")
MAX_FEATURE = 1e50


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Minimise Σ_rows weight · loss + λ · tr θ over θ ⪰ 0 and γ, under the constraints.

    The defaults are the paper's. Use `dataclasses.replace` to vary a problem.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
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
        X, signs = as_features(self.X), as_signs(self.Y, graph.labels)
        _check_rows(X, signs, graph)
        weights, basis = as_weights(self.sample_weight, len(signs)), feature_basis(X)
        program = Program(
            blocks=split_rows(X, signs, weights, basis, self.fit_intercept),
            loss=LOSSES.get(self.loss) or StructuredHinge(graph),
            rows=self.constraints.rows(graph) if self.constraints else ConstraintRows.stack(len(graph)),
            depths=depths,
            regularization=as_number(self.regularization, "regularization"),
            label_features=_as_label_features(self.label_features, len(graph)),
            n_rows=X.shape[0],
            mean_weight=float(weights.mean()),
            basis=basis,
            fit_intercept=bool(self.fit_intercept),
        )
        checked = {
            "X": X,
            "Y": as_indicators(signs),
            "label_features": program.label_features,
            "sample_weight": None if self.sample_weight is None else weights,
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


def check_model(problem: Problem, model: ScoreModel) -> None:
    """Refuse a model that is not a point of this problem's program."""
    check_labels(model, problem.graph)
    if len(model.U) != problem.X.shape[1]:
        raise InputError(
            f"The model takes {counted(len(model.U), 'feature')} and the problem has {problem.X.shape[1]:,}. "
            "Use a model of the same features."
        )
    if model.offset is not None and not problem.fit_intercept:
        raise InputError("The model has an offset and the problem has none. Set fit_intercept=True.")
    program = program_of(problem)
    B = program.factor(model)
    if len(B) != program.side or not np.allclose(program.split(B)[1], model.centers):
        raise InputError("The model's centres are not label_features @ V. Give it a V for this problem.")


def tighten(problem: Problem, solution: Solution) -> Problem:
    """Return the problem with each rule's tangent plane moved to where it is exact for `solution`.

    The solution stays feasible, so the optimum never rises. Each round is convex, and its lower bound
    speaks of that round alone. The paper's constraints become tangent ones with the same margin.
    """
    if problem.constraints is None:
        raise InputError("There is nothing to tighten: the problem has constraints=None.")
    check_model(problem, solution.model)
    return replace(problem, constraints=touching(problem.constraints, problem.graph, solution.model))


def as_weights(sample_weight: Any, n_samples: int) -> Floats:
    """Check one finite weight of 0 or more for each row. None gives every row a weight of 1."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = as_floats(sample_weight, "sample_weight").copy()
    if weights.shape != (n_samples,):
        raise InputError(f"sample_weight must have shape ({n_samples},), one weight a row; got {weights.shape}.")
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = np.argmin(valid)
        raise InputError(f"Row {row} has sample_weight {weights[row]}. Weights must be finite and 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to learn. Give some row a weight.")
    return weights


def _check_choices(loss: Any, constraints: Any, fit_intercept: Any) -> None:
    if not isinstance(loss, str) or loss not in LOSS_NAMES:
        raise InputError(f"Unknown loss {loss!r}{did_you_mean(loss, LOSS_NAMES)}. Choose from {', '.join(LOSS_NAMES)}.")
    if not isinstance(constraints, Constraints | None):
        raise InputError(f"constraints must be PaperConstraints(), TangentConstraints() or None; got {constraints!r}.")
    if not isinstance(fit_intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be True or False; got {fit_intercept!r}.")


def _check_rows(X: Matrix, signs: Signs, graph: LabelGraph) -> None:
    if X.shape[0] != len(signs):
        raise InputError(f"X has {counted(X.shape[0], 'row')} and Y has {len(signs):,}. Give both one row a sample.")
    if 0 in X.shape:
        raise InputError(f"X has shape {X.shape}. Training needs at least one row and one feature.")
    if max(X.max(), -X.min()) > MAX_FEATURE:
        raise InputError(
            f"Row {abs(X).argmax() // X.shape[1]} of X has a value beyond ±{MAX_FEATURE:g}, too large to train on "
            "since scores are quadratic in it. Scale the features (FeatureEncoder does)."
        )
    broken = np.flatnonzero(broken_rows(graph, signs))
    if len(broken):
        more = f" In all, {len(broken):,} rows break a rule: see graph.violations(Y)." if len(broken) > 1 else ""
        raise LabelGraphError(f"Row {broken[0]} of Y {broken_rule(graph, signs[broken[0]])}{more}")


def _as_label_features(label_features: Any, n_labels: int) -> Floats | None:
    if label_features is None:
        return None
    psi = dense(as_matrix(label_features, "label_features")).copy()
    if len(psi) != n_labels or not psi.size:
        raise InputError(
            f"label_features must have one row for each of the {n_labels} labels and at least one column; "
            f"got shape {psi.shape}."
        )
    return psi
