"""The semidefinite program, written out in CVXPY, and the limits on its size.

The scores are stated here afresh, with none of the code that evaluates them for `scalable`.
"""

from dataclasses import dataclass, replace
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

from exact.losses import Form, form_of
from hexmodel.arrays import Floats, Matrix, dense
from hexmodel.constraints import ConstraintRows
from hexmodel.errors import InputError, ProblemTooLargeError
from hexmodel.problem import Problem, lean_program_of, program_of
from hexmodel.rows.blocks import with_intercept
from hexmodel.targets import Signs, as_signs

#: The side of θ: features, offset and label features.
MAX_SIDE = 200
#: Clarabel's memory grows with the fourth power of the side.
MAX_CLARABEL_SIDE = 120
#: Rows times labels, or times any other pieces of the loss: each is a variable and a cone.
MAX_SCORES = 100_000
#: Nonzero coefficients of θ in the scores.
MAX_COEFFICIENTS = 10_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class SDP:
    """A CVXPY problem and its variables. After ``sdp.problem.solve()``, read ``sdp.theta.value``.

    Attributes
    ----------
    problem : cvxpy.Problem
    theta : cvxpy.Variable
        [[P, A], [Aᵀ, Q]] of equation (8). Its rows are the features, the offset if any, then the labels.
    gamma : cvxpy.Variable of shape (n_labels,)
    scores : cvxpy.Variable of shape (n_samples, n_labels)
    psd : cvxpy.Constraint
        θ ⪰ 0. Its dual value is Z + λI.
    score_equations : cvxpy.Constraint
        Equation (8) for every entry of `scores`. Its dual values are minus the slopes of the loss.
    rules : cvxpy.Constraint or None
        The constraint rows. The strict inequalities are closed here, which leaves the optimal value as it is.
    epigraph : tuple of cvxpy.Constraint
        What the loss adds, if it has variables of its own.
    """

    problem: cp.Problem
    theta: cp.Variable
    gamma: cp.Expression
    scores: cp.Variable
    psd: cp.Constraint
    score_equations: cp.Constraint
    rules: cp.Constraint | None
    epigraph: tuple[cp.Constraint, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Coefficients:
    """The numbers in the program. `exact.scaling` changes these, and leaves the equations as they are.

    Attributes
    ----------
    phi, psi : ndarray
        φ for each sample, with the constant of the offset if there is one, and ψ for each label.
    signs : ndarray of shape (n_samples, n_labels)
        σ, which is 0 for a target that does not count.
    weights, capped : ndarray of shape (n_samples,)
        The rows' weights, and what may stand for them in the tail of the loss; see `Form.write`.
    regularizer : ndarray
        The objective has ⟨regularizer, θ⟩. Unscaled, it is λI.
    """

    phi: Floats
    psi: Floats
    signs: Signs
    weights: Floats
    capped: Floats
    regularizer: Floats
    rows: ConstraintRows

    @classmethod
    def of(cls, problem: Problem) -> "Coefficients":
        """Return the numbers as the problem gives them."""
        program = program_of(problem)
        weights = np.ones(program.n_rows) if problem.sample_weight is None else problem.sample_weight
        return cls(
            phi=dense(with_intercept(problem.X, problem.fit_intercept)),
            psi=np.eye(program.n_labels) if problem.label_features is None else problem.label_features,
            signs=as_signs(problem.Y, problem.graph.labels) * (weights > 0)[:, None],
            weights=weights,
            capped=weights,
            regularizer=program.regularization * np.eye(_side_of(problem)),
            rows=program.rows,
        )


def build(problem: Problem) -> SDP:
    """Write a problem in CVXPY, to inspect, change or solve by hand.

    Raises
    ------
    ProblemTooLargeError
        Before anything is built, if the problem is past the exact solver's limits.
    """
    check_size(problem)
    sdp = written(Coefficients.of(problem), form_of(problem))
    gamma = cp.Variable(len(problem.graph), name="gamma")
    with_gamma = cp.Problem(sdp.problem.objective, [*sdp.problem.constraints, gamma == sdp.gamma])
    return replace(sdp, problem=with_gamma, gamma=gamma)


def written(given: Coefficients, form: Form) -> SDP:
    """State the program: minimise Σ weight · loss + λ tr θ under (8), the rules' inequalities, and θ ⪰ 0."""
    phi, psi = given.phi, given.psi
    n = phi.shape[1]

    # The parameters: θ = [[P, A], [Aᵀ, Q]] ⪰ 0, and γ.
    theta = cp.Variable(given.regularizer.shape, symmetric=True, name="theta")
    P = theta[:n, :n]
    A = theta[:n, n:]
    Q = theta[n:, n:]
    psd = theta >> 0
    # The solver's variable is γ − ψᵀQψ, which stays small where light regularization lets both terms grow.
    gamma_less_psi_Q_psi = cp.Variable(len(psi), name="bias")
    gamma = gamma_less_psi_Q_psi + _quadratic(psi, Q)

    # φᵀPφ is a variable too, so that its coefficients appear once and not in every score. Its bound always holds,
    # but without one an interior-point solver meets pivots of zero, and can fail at its first step.
    phi_P_phi = cp.Variable(len(phi), name="phi_P_phi")
    definitions = [phi_P_phi == _quadratic(phi, P), phi_P_phi >= -1]

    # Equation (8): s = γ − ψᵀQψ + 2 φᵀAψ − φᵀPφ, with a row for each sample and a column for each label.
    scores = cp.Variable((len(phi), len(psi)), name="scores")
    phi_A_psi = _bilinear(phi, A, psi)
    by_sample = partial(_as_columns, count=len(psi))
    by_label = partial(_as_rows, count=len(phi))
    equation_8 = scores == by_label(gamma_less_psi_Q_psi) + 2 * phi_A_psi - by_sample(phi_P_phi)

    rules = _rules(given.rows, psi, Q, gamma) if len(given.rows) else None

    loss = form.write(scores, given.signs, given.weights, given.capped)
    lambda_trace = cp.sum(cp.multiply(given.regularizer, theta))
    constraints = [psd, equation_8, *definitions, *([] if rules is None else [rules]), *loss.constraints]
    return SDP(
        problem=cp.Problem(cp.Minimize(loss.cost + lambda_trace), constraints),
        theta=theta,
        gamma=gamma,
        scores=scores,
        psd=psd,
        score_equations=equation_8,
        rules=rules,
        epigraph=loss.constraints,
    )


def _rules(rows: ConstraintRows, psi: Floats, Q: cp.Expression, gamma: cp.Expression) -> cp.Constraint:
    """Each rule's inequalities, as a·D + g_i·γ_i + g_j·γ_j + h ≤ 0. Those of `PaperConstraints` are

    (11)  i implies j:   γ_i + δ + (1 + α) D ≤ γ_j − δ    a = 1 + α,    g = (1, −1),  h = 2δ
    (12)  i implies j:   (α/2)² D ≥ γ_i + δ               a = −(α/2)²,  g = (1, 0),   h = δ
    (16)  i excludes j:  D/2 > γ_i + γ_j + 2δ             a = −1/2,     g = (1, 1),   h = 2δ
    """
    D = _quadratic(psi[rows.i] - psi[rows.j], Q)  # equation (10)
    gamma_i = gamma[rows.i]
    gamma_j = gamma[rows.j]
    return cp.multiply(rows.a, D) + cp.multiply(rows.g_i, gamma_i) + cp.multiply(rows.g_j, gamma_j) + rows.h <= 0


def _quadratic(vectors: Floats, M: cp.Expression) -> cp.Expression:
    """vᵀMv for each row v."""
    rows = sparse.csr_array(vectors)
    ones = np.ones((1, vectors.shape[1]))
    outer: Matrix = sparse.kron(rows, ones, format="csr").multiply(sparse.kron(ones, rows, format="csr"))
    return outer @ cp.vec(M, order="C")


def _bilinear(phi: Floats, A: cp.Expression, psi: Floats) -> cp.Expression:
    """φᵀAψ for each sample and each label."""
    products = sparse.kron(sparse.csr_array(phi), sparse.csr_array(psi), format="csr") @ cp.vec(A, order="C")
    return cp.reshape(products, (len(phi), len(psi)), order="C")


def _as_rows(vector: cp.Expression, count: int) -> cp.Expression:
    return np.ones((count, 1)) @ cp.reshape(vector, (1, vector.size), order="C")


def _as_columns(vector: cp.Expression, count: int) -> cp.Expression:
    return cp.reshape(vector, (vector.size, 1), order="C") @ np.ones((1, count))


def _side_of(problem: Problem) -> int:
    """Return the side of θ."""
    psi = problem.label_features
    return problem.X.shape[1] + problem.fit_intercept + (len(problem.graph) if psi is None else psi.shape[1])


def check_size(problem: Problem, solver: str = "auto") -> None:
    """Refuse a problem past a limit, without building anything."""
    program = lean_program_of(problem)
    if not program.blocks.local:
        raise InputError("The exact solver needs the rows in memory. Pass X.compute(), or use scalable.solve.")
    side = _side_of(problem)
    _check("θ would have a side of", side, MAX_SIDE)
    if solver == "clarabel":
        _check("With solver='clarabel', θ would have a side of", side, MAX_CLARABEL_SIDE)
    _check("Rows times labels come to", program.n_rows * program.n_labels, MAX_SCORES)
    for pieces, count in form_of(problem).pieces_per_row().items():
        _check(f"Rows times {pieces} come to", program.n_rows * count, MAX_SCORES)
    _check("The coefficients of θ would number", _count_coefficients(problem), MAX_COEFFICIENTS)


def _count_coefficients(problem: Problem) -> int:
    """The nonzero coefficients of xᵀPx and of xᵀAψ, over all rows."""
    X = problem.X
    psi = problem.label_features
    per_row = (X.count_nonzero(axis=1) if sparse.issparse(X) else (X != 0).sum(axis=1)) + problem.fit_intercept
    of_labels = len(problem.graph) if psi is None else (psi != 0).sum()
    return int((per_row * (per_row + of_labels)).sum())


def _check(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ProblemTooLargeError(
            f"The problem is too large for the exact solver. {what} {size:,}, and the limit is {limit:,}. "
            "scalable.solve (hexembed fit) solves the same program in low-rank form and certifies its gap."
        )
