"""The training problem, stated once for both solvers."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from hexmodel.arrays import Floats, Matrix, as_matrix, as_number, check_magnitude, dense, frozen, is_dask
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import Proof, check_labels, verify
from hexmodel.certificate.dual import Evidence
from hexmodel.certificate.record import certificate_of
from hexmodel.constraints import ConstraintFamily, ConstraintRows, PaperConstraints, repairable_rows
from hexmodel.constraints.family import sum_text
from hexmodel.constraints.repair import GroupRows
from hexmodel.errors import InputError, SolverError, counted
from hexmodel.graph import LabelGraph, describe, rules_of
from hexmodel.losses import Loss, as_loss
from hexmodel.margins import Margin, margin_text
from hexmodel.program import Program
from hexmodel.rows.samples import Samples, samples_in_memory
from hexmodel.solution import Multipliers, Solution
from hexmodel.text import Displayed, Part, as_text, visible

#: A bound above the objective by this share is more than rounding.
_CROSSING = 1e-9
#: A problem prints this many of its inequalities.
MAX_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Displayed):
    """Minimise Σ_rows weight · loss + λ · tr θ over θ ⪰ 0 and γ, under the constraints.

    The defaults are the paper's program, with δ = 1 and α = 2, for which it gives no values. Use `dataclasses.replace`
    to vary a problem. `print` shows its first inequalities.

    Parameters
    ----------
    X : array, sparse matrix or Dask array of shape (n_samples, n_features)
        The chunks of a Dask array, dense or sparse, stay on their workers; Y may then be one too.
    Y : array, sparse matrix or DataFrame of shape (n_samples, n_labels)
        0 and 1, booleans, or −1 and 1, with NaN for unknown. Every row must obey the graph.
    graph : LabelGraph
    loss : {"hinge", "smooth_hinge", "logistic", "separation_ranking", "structured_hinge", "crf"} or Loss
    loss_margin : float or Margins, default 1
        How far on the right side of 0 the loss wants each score. The constraints have a margin of their own, and
        Proposition 6 needs that to be no smaller. "logistic" and "crf" have none.
    constraints : PaperConstraints, TangentConstraints, another ConstraintFamily, or None
        None trains the paper's "unconstrained" model, which promises nothing.
    regularization : float
        λ > 0. The loss is a sum over rows, not a mean, and γ is not penalised.
    fit_intercept : bool
        Whether to append a constant 1 to x, inside θ and its trace.
    label_features : array or DataFrame of shape (n_labels, n_label_features), optional
        ψ for each label. By default the unit vectors. A DataFrame whose index names every label is matched by name.
    sample_weight : array of shape (n_samples,), optional
    """

    X: Matrix
    Y: Any
    graph: LabelGraph
    _: KW_ONLY
    loss: str | Loss = "hinge"
    loss_margin: Margin = 1.0
    constraints: ConstraintFamily | None = field(default_factory=PaperConstraints)
    regularization: float = 1.0
    fit_intercept: bool = False
    label_features: Floats | None = None
    sample_weight: Floats | None = None
    _program: Program = field(init=False)

    def __post_init__(self) -> None:
        graph = self.graph
        rows, groups = _rows_and_groups(self.constraints, graph)
        loss = as_loss(self.loss, graph, self.loss_margin)
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {self.fit_intercept!r}.")
        samples = prepared(self.X, self.Y, self.sample_weight, graph, bool(self.fit_intercept))
        loss.check_targets(samples.blocks)
        program = Program(
            blocks=samples.blocks,
            loss=loss,
            rows=rows,
            groups=groups,
            depths=rules_of(graph).depths,
            regularization=as_number(self.regularization, "regularization"),
            label_features=_as_label_features(self.label_features, graph),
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

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the statement alone, so that the form that solvers work on is free to change."""
        return {name: value for name, value in vars(self).items() if name != "_program"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        n_samples, n_features = self.X.shape
        loss = self.loss if self.loss_margin == 1 else f"{self.loss} at {margin_text(self.loss_margin)}"
        return (
            f"<Problem: {counted(n_samples, 'row')}, {counted(n_features, 'feature')}, {describe(self.graph)}; "
            f"{loss}, {self.constraints or 'no constraints'}, regularization {self.regularization:g}>"
        )

    def __str__(self) -> str:
        return as_text(self._parts())

    def _parts(self) -> list[Part]:
        rows = self._program.rows
        if not len(rows) and self._program.groups is None:
            return [repr(self)]
        is_whole = len(rows) <= MAX_SHOWN and self._program.groups is None
        return [
            repr(self),
            "Subject to these, where D is the squared distance between the centres of a rule's two labels:",
            *(f"  {line}" for line in islice(_written(rows, self.graph), MAX_SHOWN)),
            *([] if is_whole else ["  and more: see inequalities()."]),
        ]

    def inequalities(self) -> list[str]:
        """Return each constraint row with the labels' names, in the order of ``solution.certificate.z``."""
        return list(_written(program_of(self).rows, self.graph))

    def objective(self, model: ScoreModel) -> float:
        """Return the weighted loss of a model plus λ · tr θ, whether or not it meets the constraints."""
        check_model(self, model)
        return self._program.objective(model)


def prepared(X: Any, Y: Any, sample_weight: Any, graph: LabelGraph, fit_intercept: bool) -> Samples:
    """Check the rows and cut them into blocks where they lie: in this process, or in a Dask array."""
    if not is_dask(X):
        return samples_in_memory(X, Y, sample_weight, graph, fit_intercept)
    from hexmodel.rows.distributed import samples_in_chunks

    return samples_in_chunks(X, Y, sample_weight, graph, fit_intercept)


def program_of(problem: Problem) -> Program:
    """Return a problem in the form that solvers work on, with every constraint row."""
    program = lean_program_of(problem)
    return program if program.groups is None else program.written_out


def lean_program_of(problem: Problem) -> Program:
    """Return the same without the rows of groups that have too many pairs to list."""
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem(X, Y, graph), got {type(problem).__name__}.")
    return problem._program


def restated(
    problem: Problem, *, constraints: ConstraintFamily | None = None, regularization: float | None = None
) -> Problem:
    """Return the problem with other constraints or another λ, on the rows that are already checked and in blocks."""
    varied = object.__new__(type(problem))
    vars(varied).update(vars(problem))
    program = lean_program_of(problem)
    if constraints is not None:
        vars(varied)["constraints"] = constraints
        rows, groups = _rows_and_groups(constraints, problem.graph)
        program = replace(program, rows=rows, groups=groups)
    if regularization is not None:
        vars(varied)["regularization"] = regularization
        program = replace(program, regularization=as_number(regularization, "regularization"))
    vars(varied)["_program"] = program
    return varied


def proof_of(problem: Problem, model: ScoreModel) -> Proof | None:
    """Verify a model at the margin of the problem's constraints, or return None if it has none."""
    if problem.constraints is None:
        return None
    return verify(model, problem.graph, margin=problem.constraints.margin)


def concluded(
    problem: Problem, solution: Solution, evidence: Evidence | None, multipliers: Multipliers | None
) -> Solution:
    """Check a solver's answer, and add its certificate and what a warm start needs. Every solver ends with this."""
    _require_sound(problem, solution)
    program = lean_program_of(problem) if evidence is None else evidence.dual.program
    certificate = certificate_of(program, problem.graph, solution.model, solution.objective, evidence)
    return replace(solution, _certificate=certificate, _multipliers=multipliers)


def _require_sound(problem: Problem, solution: Solution) -> None:
    """Refuse a bound that is above the objective, or a model that is not proved."""
    if solution.gap < -_CROSSING:
        raise SolverError(
            f"The lower bound {solution.lower_bound:.10g} is above the objective {solution.objective:.10g}, so it is "
            "wrong. If the loss is your own, check its conjugate."
        )
    proof = proof_of(problem, solution.model)
    if proof is not None and not proof:
        raise InputError(
            f"The constraints {problem.constraints} are not sufficient: a model that meets them is {proof}. "
            "validation.check_theorems(constraints=...) finds a counterexample. Strengthen them."
        )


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
    program = lean_program_of(problem)
    B = program.factor(model)
    if len(B) != program.side or not np.allclose(program.split(B)[1], model.centers):
        raise InputError("The model's centres are not label_features @ V. Give it a V for this problem, or none.")


def tighten(problem: Problem, solution: Solution) -> Problem:
    """Return the problem with each rule's tangent plane moved to where it is exact for `solution`.

    The solution stays feasible, so the optimum never rises. Each round is convex, and its lower bound
    speaks of that round alone. The paper's constraints become tangent ones with the same margin.
    """
    lean_program_of(problem)
    if not isinstance(solution, Solution):
        raise InputError(f"Expected the Solution that a solver returned, got {type(solution).__name__}.")
    if problem.constraints is None:
        raise InputError("There is nothing to tighten: the problem has constraints=None.")
    check_labels(solution.model, problem.graph)
    return restated(problem, constraints=problem.constraints.tightened(problem.graph, solution.model))


def _written(rows: ConstraintRows, graph: LabelGraph) -> Iterator[str]:
    """Yield lines such as ``row (12), 'siamese' implies 'cat':  γ[siamese] − D + 1 ≤ 0``."""
    implications = set(map(tuple, rules_of(graph).sparsest.implications.tolist()))
    columns = rows.kind, rows.i, rows.j, rows.a, rows.g_i, rows.g_j, rows.h
    for kind, i, j, a, g_i, g_j, h in zip(*columns, strict=True):
        if (j, i) in implications:  # a row in the parent's γ alone names the parent first
            i, j, g_i, g_j = j, i, g_j, g_i
        verb, relation = ("implies", "≤") if (i, j) in implications else ("excludes", "<")
        first, second = graph.labels[i], graph.labels[j]
        left = sum_text([(g_i, f"γ[{first}]"), (g_j, f"γ[{second}]"), (a, "D"), (h, "")])
        yield visible(f"{rows.names[kind]}, {first!r} {verb} {second!r}:  {left} {relation} 0")


def _rows_and_groups(
    constraints: ConstraintFamily | None, graph: LabelGraph
) -> tuple[ConstraintRows, GroupRows | None]:
    groups = GroupRows.of(graph, constraints) if rules_of(graph).sparsest.rivals.are_too_many_to_list else None
    return repairable_rows(constraints, graph if groups is None else groups.other_rules), groups


def _as_label_features(label_features: Any, graph: LabelGraph) -> Floats | None:
    if label_features is None:
        return None
    n_labels = len(graph)
    psi = dense(as_matrix(label_features, "label_features")).copy()
    names = list(getattr(label_features, "index", ())) if hasattr(label_features, "columns") else []
    row_of = {name: row for row, name in enumerate(names)}
    has_own_names = names != list(range(len(names))) and len(row_of) == len(names)
    if has_own_names and all(label in row_of for label in graph.labels):
        psi = psi[[row_of[label] for label in graph.labels]]
    if len(psi) != n_labels or not psi.size:
        raise InputError(
            f"label_features must have one row for each of the {n_labels} labels and at least one column; "
            f"got shape {psi.shape}."
        )
    check_magnitude(psi, "label_features")
    return frozen(psi)
