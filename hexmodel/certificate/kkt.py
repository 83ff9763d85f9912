"""Measure a solution against the dual point that gave its bound, and keep the result with it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexmodel.arrays import Floats, Matrix, dense, frozen
from hexmodel.certificate.dual import DualPoint
from hexmodel.certificate.record import MAX_SIDE_OF_Z, Certificate, Residuals
from hexmodel.problem import Problem, lean_program_of
from hexmodel.program import Program
from hexmodel.rows.blocks import Block
from hexmodel.solution import Solution, with_certificate


class Evidence(NamedTuple):
    """A balanced dual point and a number below the eigenvalues of its Z: the bound is ``dual.bound(lowest)``."""

    dual: DualPoint
    lowest: float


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


def certified(solution: Solution, problem: Problem, evidence: Evidence | None) -> Solution:
    """Return the solution with its certificate. With no evidence the bound is 0, and so is every dual."""
    program = lean_program_of(problem) if evidence is None else evidence.dual.program
    model = solution.model
    rows = program.rows
    scaled = _zero(program) if evidence is None else _scaled(evidence, program.factor(model))
    left_sides = rows.residuals(model.centers, model.gamma)
    of_constraints = float(scaled.z @ -left_sides)
    of_theta = scaled.product + program.regularization * model.trace()
    residuals = Residuals(
        primal=float(left_sides.max(initial=0)),
        dual=max(0.0, -scaled.lowest - program.regularization),
        balance=float(np.abs(scaled.slopes + rows.column_sums(scaled.z)).max()),
        loss=solution.objective - solution.lower_bound - of_constraints - of_theta,  # saves a pass over the rows
        constraints=of_constraints,
        theta=of_theta,
    )
    certificate = Certificate(
        lower_bound=solution.lower_bound,
        z=frozen(scaled.z),
        lowest_eigenvalue=scaled.lowest,
        residuals=residuals,
        _graph=problem.graph,
        _rows=(rows.kind, rows.i, rows.j),
        _names=rows.names,
        _w=scaled.w,
        _Z=None if scaled.Z is None else frozen(scaled.Z),
    )
    return with_certificate(solution, certificate)


def _scaled(evidence: Evidence, B: Floats) -> _Scaled:
    dual, lowest = evidence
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
