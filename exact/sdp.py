"""The semidefinite program, written out in CVXPY.

The scores are stated here afresh, with none of the code that evaluates them for `scalable`.
"""

from dataclasses import dataclass, replace
from functools import partial

import cvxpy as cp
import numpy as np
from scipy import sparse

from exact.limits import check_size, side_of
from exact.losses import form_of
from exact.scaling import Scaling
from hexmodel.arrays import Bools, Floats, Matrix, dense
from hexmodel.problem import Problem, program_of
from hexmodel.rows.blocks import with_intercept
from hexmodel.targets import as_signs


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


def build(problem: Problem) -> SDP:
    """Write a problem in CVXPY, to inspect, change or solve by hand.

    Raises
    ------
    ProblemTooLargeError
        Before anything is built, if the problem is past the exact solver's limits.
    """
    check_size(problem)
    program = program_of(problem)
    every_label = np.ones(program.n_labels, dtype=bool)
    every_row = np.ones(len(program.rows), dtype=bool)
    unscaled = Scaling(np.eye(side_of(problem)), 1.0, problem.regularization)
    sdp = build_part(problem, every_label, every_row, unscaled)
    gamma = cp.Variable(program.n_labels, name="gamma")
    with_gamma = cp.Problem(sdp.problem.objective, [*sdp.problem.constraints, gamma == sdp.gamma])
    return replace(sdp, problem=with_gamma, gamma=gamma)


def build_part(problem: Problem, labels: Bools, rows: Bools, scaling: Scaling) -> SDP:
    """Write the program for some labels' losses and some constraint rows, in the units of `scaling`."""
    T = scaling.T
    program = program_of(problem)
    phi, psi = features_of(problem)
    n = phi.shape[1]
    phi = phi @ T[:n, :n]
    psi = psi @ T[n:, n:]

    # The parameters of equation (8): θ = [[P, A], [Aᵀ, Q]] ⪰ 0, and γ.
    theta = cp.Variable((len(T),) * 2, symmetric=True, name="theta")
    P = theta[:n, :n]
    A = theta[:n, n:]
    Q = theta[n:, n:]
    psd = theta >> 0
    # The solver's variable is γ − ψᵀQψ, which stays small where light regularization lets both terms grow.
    bias = cp.Variable(program.n_labels, name="bias")
    gamma = bias + _quadratic(psi, Q)

    # φᵀPφ is a variable too, so that its coefficients appear once and not in every score. Its bound always holds,
    # but without one an interior-point solver meets pivots of zero, and can fail at its first step.
    phi_P_phi = cp.Variable(len(phi), name="phi_P_phi")
    definitions = [phi_P_phi == _quadratic(phi, P), phi_P_phi >= -1]

    # Equation (8): s = (γ − ψᵀQψ) + 2 φᵀAψ − φᵀPφ, with a row for each sample and a column for each label.
    scores = cp.Variable((len(phi), len(psi)), name="scores")
    by_sample = partial(_as_columns, count=len(psi))
    by_label = partial(_as_rows, count=len(phi))
    equation_8 = scores == by_label(bias) + 2 * _bilinear(phi, A, psi) - by_sample(phi_P_phi)

    # The rules, such as (11), (12) and (16), in terms of D = (ψ_i − ψ_j)ᵀQ(ψ_i − ψ_j) of equation (10).
    rules = None
    if len(part := program.rows[rows]):
        D = _quadratic(psi[part.i] - psi[part.j], Q)
        rules = cp.multiply(part.a, D) + part.G @ gamma + part.h <= 0

    # The objective: Σ weight · loss + λ tr θ.
    weights = np.ones(len(phi)) if problem.sample_weight is None else problem.sample_weight
    signs = as_signs(problem.Y, problem.graph.labels) * labels * (weights > 0)[:, None]
    loss = form_of(problem).write(
        scores, signs, weights / scaling.cost, np.minimum(weights, scaling.caps) / scaling.cost
    )
    trace = cp.sum(cp.multiply(T.T @ T, theta))
    constraints = [psd, equation_8, *definitions, *([] if rules is None else [rules]), *loss.constraints]
    return SDP(
        problem=cp.Problem(cp.Minimize(loss.cost + scaling.regularization / scaling.cost * trace), constraints),
        theta=theta,
        gamma=gamma,
        scores=scores,
        psd=psd,
        score_equations=equation_8,
        rules=rules,
        epigraph=loss.constraints,
    )


def features_of(problem: Problem) -> tuple[Floats, Floats]:
    """Return φ for each sample, with the constant of the offset if there is one, and ψ for each label."""
    phi = dense(with_intercept(problem.X, problem.fit_intercept))
    psi = np.eye(len(problem.graph)) if problem.label_features is None else problem.label_features
    return phi, psi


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
