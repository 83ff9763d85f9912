"""The duals behind a solution's lower bound and its KKT residuals, as plain arrays that a user can read and pickle."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Ints, Matrix, dense, frozen
from hexmodel.balls.model import ScoreModel
from hexmodel.certificate.dual import Evidence
from hexmodel.constraints import ConstraintRows
from hexmodel.errors import InputError, ProblemTooLargeError, counted
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.program import Program
from hexmodel.rows.blocks import Block
from hexmodel.targets import Label
from hexmodel.text import Displayed, Part, Table, as_text

#: (label, "implies" or "excludes", label).
Rule: TypeAlias = tuple[Label, str, Label]

#: A certificate holds Z up to this side.
MAX_SIDE_OF_Z = 400
#: Its text shows this many of the constraints' duals.
_MAX_SHOWN = 8


class Residuals(NamedTuple):
    """How far a model and its duals are from the KKT conditions. All are 0 at an optimum.

    The first three are 0, to rounding, in any certificate. The last three add up to objective − lower_bound.

    Attributes
    ----------
    primal : float
        The largest violation of a constraint row.
    dual : float
        How far the lowest eigenvalue of Z + λI is below 0.
    balance : float
        The largest derivative of the Lagrangian in a γ.
    loss : float
        Σ weight · (loss(m) − w·m + conjugate(w)), which is 0 if each w is a slope of the loss.
    constraints : float
        Σ z · slack, which is 0 if only tight rows have a dual.
    theta : float
        ⟨Z + λI, θ⟩, which is 0 if θ lies in the null space of Z + λI.
    """

    primal: float
    dual: float
    balance: float
    loss: float
    constraints: float
    theta: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Certificate(Displayed):
    """The duals that give a solution's lower bound. It prints as a table.

    Attributes
    ----------
    lower_bound : float
        What the duals are worth.
    z : ndarray of shape (n_constraint_rows,)
        The constraints' duals, inequality by inequality and rule by rule. `by_rule` names them.
    lowest_eigenvalue : float
        That of Z, less an allowance for rounding. It is at least −λ. If the solver's θ has a side above 400, it is
        the number below the eigenvalues that passed the randomised test.
    residuals : Residuals
    """

    lower_bound: float
    z: Floats
    lowest_eigenvalue: float
    residuals: Residuals
    _graph: LabelGraph
    #: For each constraint row, the place of its inequality in `_names`, and its two labels.
    _rows: tuple[Ints, Ints, Ints]
    _names: tuple[str, ...]
    #: One matrix a block, or none if the rows were on Dask workers.
    _w: tuple[Matrix, ...]
    _Z: Floats | None

    @cached_property
    def w(self) -> Floats:
        """The loss's duals for a weight of 1, with shape (n_samples, n_labels)."""
        if not self._w:
            raise InputError("The loss's duals stayed on the Dask workers. Solve with X.compute() to keep them.")
        return frozen(dense(sparse.vstack([sparse.csr_array(part) for part in self._w])))

    @property
    def Z(self) -> Floats:
        """The derivative of the Lagrangian in θ, less λI. Its rows are those of ``model.theta()``."""
        if self._Z is None:
            raise ProblemTooLargeError(
                f"Z is formed only up to a side of {MAX_SIDE_OF_Z}, and this problem has more features and labels. "
                "Read lowest_eigenvalue and residuals, or solve with fewer."
            )
        return self._Z

    @property
    def by_rule(self) -> dict[Rule, dict[str, float]]:
        """The duals z of each rule of ``graph.sparsest()``, by the name of the inequality."""
        labels = self._graph.labels
        implications = set(map(tuple, rules_of(self._graph).sparsest.implications.tolist()))
        names = [name if self._names.count(name) == 1 else f"{name} {k + 1}" for k, name in enumerate(self._names)]
        duals: dict[Rule, dict[str, float]] = {}
        for kind, i, j, z in zip(*(column.tolist() for column in (*self._rows, self.z)), strict=True):
            # A row may name its labels in either order.
            first, second = next((pair for pair in ((i, j), (j, i)) if pair in implications), sorted((i, j)))
            verb = "implies" if (first, second) in implications else "excludes"
            duals.setdefault((labels[first], verb, labels[second]), {})[names[kind]] = z
        return duals

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _parts(self) -> list[Part]:
        residuals = self.residuals
        figures = [
            ["lower bound", f"{self.lower_bound:.7g}"],
            ["lowest eigenvalue of Z", f"{self.lowest_eigenvalue:.7g}"],
            ["primal infeasibility", f"{residuals.primal:.1e}"],
            ["dual infeasibility", f"{residuals.dual:.1e}"],
            ["imbalance", f"{residuals.balance:.1e}"],
            ["gap from the loss", f"{residuals.loss:.1e}"],
            ["gap from the constraints", f"{residuals.constraints:.1e}"],
            ["gap from theta", f"{residuals.theta:.1e}"],
        ]
        return [Table(figures, has_header=False), *(["", *self._largest_duals()] if len(self.z) else [])]

    def _largest_duals(self) -> list[Part]:
        named = [(rule, name, z) for rule, duals in self.by_rule.items() for name, z in duals.items()]
        named.sort(key=lambda entry: -entry[2])
        rows = [[" ".join(map(str, rule)), name, f"{z:.4g}"] for rule, name, z in named[:_MAX_SHOWN]]
        table = Table([["rule", "inequality", "dual"], *rows], text_columns=2)
        n_hidden = len(named) - len(rows)
        return [table, f"and {counted(n_hidden, 'dual')} no larger: see by_rule"] if n_hidden else [table]


def duals_of(certificate: Certificate, rows: ConstraintRows) -> Floats | None:
    """Return z for these rows, with 0 for the pairs that the solver did not hold, or None if it held other rows."""
    place_of = {key: place for place, key in enumerate(zip(rows.kind, rows.i, rows.j, strict=True))}
    places = [place_of.get(key, -1) for key in zip(*certificate._rows, strict=True)]
    if -1 in places:
        return None
    z = np.zeros(len(rows))
    z[places] = certificate.z
    return z


class _Scaled(NamedTuple):
    """What a certificate needs of duals that are scaled so that Z + λI ⪰ 0."""

    w: tuple[Matrix, ...]
    z: Floats
    Z: Floats | None
    lowest: float
    #: ⟨Z, θ⟩.
    product: float
    #: Eᵀ1.
    slopes: Floats


def certificate_of(
    program: Program, graph: LabelGraph, model: ScoreModel, objective: float, evidence: Evidence | None
) -> Certificate:
    """Measure a model against the duals that gave its bound. With no evidence the bound is 0, and so is every dual."""
    lower_bound = 0.0 if evidence is None else evidence.bound
    rows = program.rows
    scaled = _zero(program) if evidence is None else _scaled(evidence, program.factor(model))
    left_sides = rows.residuals(model.centers, model.gamma)
    of_constraints = float(scaled.z @ -left_sides)
    of_theta = scaled.product + program.regularization * model.trace()
    residuals = Residuals(
        primal=float(left_sides.max(initial=0)),
        dual=max(0.0, -scaled.lowest - program.regularization),
        balance=float(np.abs(scaled.slopes + rows.column_sums(scaled.z)).max()),
        loss=objective - lower_bound - of_constraints - of_theta,  # saves a pass over the rows
        constraints=of_constraints,
        theta=of_theta,
    )
    return Certificate(
        lower_bound=lower_bound,
        z=frozen(scaled.z),
        lowest_eigenvalue=scaled.lowest,
        residuals=residuals,
        _graph=graph,
        _rows=(rows.kind, rows.i, rows.j),
        _names=rows.names,
        _w=scaled.w,
        _Z=None if scaled.Z is None else frozen(scaled.Z),
    )


def _scaled(evidence: Evidence, B: Floats) -> _Scaled:
    dual, lowest, _ = evidence
    program = dual.program
    scale = program.regularization / max(program.regularization, -lowest)
    side = _full_side(program)
    Z = None
    if side <= MAX_SIDE_OF_Z:  # from the solver's basis to the user's features
        basis = sparse.block_diag([program.basis, sparse.eye_array(program.side - program.basis.shape[1])], "csr")
        Z = scale * (basis @ (basis @ dual.matrix).T)
    return _Scaled(
        w=tuple(scale * block.duals for block in dual.blocks.parts) if dual.blocks.local else (),
        z=scale * dual.z,
        Z=Z,
        lowest=scale * (lowest if side == program.side else min(lowest, 0.0)),  # Z is 0 outside the basis
        product=scale * float(np.vdot(B, dual.apply(B))),
        slopes=scale * dual.blocks.sum(_block_slopes),
    )


def _zero(program: Program) -> _Scaled:
    side = _full_side(program)
    return _Scaled(
        w=(sparse.csr_array((program.n_rows, program.n_labels)),),
        z=np.zeros(len(program.rows)),
        Z=np.zeros((side, side)) if side <= MAX_SIDE_OF_Z else None,
        lowest=0.0,
        product=0.0,
        slopes=np.zeros(program.n_labels),
    )


def _full_side(program: Program) -> int:
    """The side of θ with a row for every feature, also those that the basis leaves out."""
    n_features, n_kept = program.basis.shape
    return program.side + n_features - n_kept


def _block_slopes(block: Block) -> Floats:
    return -block.weights @ (dense(block.duals) * block.signs)
