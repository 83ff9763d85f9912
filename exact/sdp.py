"""The semidefinite program, written out in CVXPY.

The scores and the losses are stated here afresh, with none of the code that evaluates them for `scalable`.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy import sparse

from exact.limits import check_size, side_of
from hexmodel.arrays import Bools, Floats, Matrix, dense
from hexmodel.inference import legal_sets
from hexmodel.problem import Problem, program_of
from hexmodel.rows.blocks import with_intercept
from hexmodel.rows.targets import Signs, as_signs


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
        What the separation ranking loss or the structured hinge adds.
    """

    problem: cp.Problem
    theta: cp.Variable
    gamma: cp.Variable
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
    everything = np.ones(program.n_labels, dtype=bool), np.ones(len(program.rows), dtype=bool)
    return build_part(problem, *everything, np.eye(side_of(problem)))


def build_part(problem: Problem, labels: Bools, rows: Bools, T: Floats) -> SDP:
    """Write the program for some labels' losses and some rows, in a variable θ′ with θ = Tθ′Tᵀ."""
    program = program_of(problem)
    X = dense(with_intercept(problem.X, problem.fit_intercept))
    n = X.shape[1]
    psi = np.eye(program.n_labels) if problem.label_features is None else problem.label_features
    X, psi = X @ T[:n, :n], psi @ T[n:, n:]

    theta = cp.Variable((len(T),) * 2, symmetric=True, name="theta")
    gamma = cp.Variable(program.n_labels, name="gamma")
    scores = cp.Variable((len(X), program.n_labels), name="scores")
    P, A, Q = theta[:n, :n], theta[:n, n:], theta[n:, n:]
    # With a variable for each xᵀPx and ψᵀQψ, their coefficients appear once and not in every score.
    xPx, pQp = cp.Variable((len(X), 1), name="xPx"), cp.Variable((1, len(psi)), name="psiQpsi")
    thresholds = cp.reshape(gamma, pQp.shape, order="C") - pQp
    equations = scores == np.ones(xPx.shape) @ thresholds - xPx @ np.ones(pQp.shape) + 2 * _bilinear(X, A, psi)
    psd = theta >> 0
    constraints = [psd, equations, xPx[:, 0] == _quadratic(X, P), pQp[0] == _quadratic(psi, Q)]

    rules, part = None, program.rows[rows]
    if len(part):
        rules = cp.multiply(part.a, _quadratic(psi[part.i] - psi[part.j], Q)) + part.G @ gamma + part.h <= 0
        constraints.append(rules)

    weights = np.ones(len(X)) if problem.sample_weight is None else problem.sample_weight
    signs = as_signs(problem.Y, problem.graph.labels) * labels * (weights > 0)[:, None]
    if problem.loss == "structured_hinge":
        loss, more = _structured_hinge(legal_sets(problem.graph), scores, signs, weights)
    else:
        loss, more = _loss(problem.loss, scores, signs, weights)
    objective = cp.Minimize(loss + program.regularization * cp.sum(cp.multiply(T.T @ T, theta)))
    return SDP(
        problem=cp.Problem(objective, constraints + more),
        theta=theta,
        gamma=gamma,
        scores=scores,
        psd=psd,
        score_equations=equations,
        rules=rules,
        epigraph=tuple(more),
    )


def _quadratic(vectors: Floats, M: cp.Expression) -> cp.Expression:
    """vᵀMv for each row v."""
    rows, ones = sparse.csr_array(vectors), np.ones((1, vectors.shape[1]))
    outer: Matrix = sparse.kron(rows, ones, format="csr").multiply(sparse.kron(ones, rows, format="csr"))
    return outer @ cp.vec(M, order="C")


def _bilinear(X: Floats, A: cp.Expression, psi: Floats) -> cp.Expression:
    """xᵀAψ for each row x and each label."""
    products = sparse.kron(sparse.csr_array(X), sparse.csr_array(psi), format="csr") @ cp.vec(A, order="C")
    return cp.reshape(products, (len(X), len(psi)), order="C")


def _structured_hinge(
    legal: Bools, scores: cp.Variable, signs: Signs, weights: Floats
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """Equation (26) with one inequality for each row and each legal set y′: cost ≥ Δ(y′, y) + (y′ − y)·s."""
    true, false, sets = (signs > 0).astype(float), (signs < 0).astype(float), legal.T.astype(float)
    hamming = false @ sets + true @ (1 - sets)
    gain = cp.multiply(false, scores) @ sparse.csc_array(sets) - cp.multiply(true, scores) @ (1 - sets)
    cost = cp.Variable((len(signs), 1), name="cost")
    return weights @ cost[:, 0], [cost @ np.ones((1, len(legal))) >= hamming + gain]


def _loss(name: str, scores: cp.Variable, signs: Signs, weights: Floats) -> tuple[cp.Expression, list[cp.Constraint]]:
    """The weighted loss of the known targets, and the constraints that its epigraph needs."""
    row, label = np.nonzero(signs)
    if not len(row):
        return cp.Constant(0), []
    m = 1 - cp.multiply(signs[row, label], scores[row, label])
    if name == "hinge":
        return weights[row] @ cp.pos(m), []
    if name == "logistic":
        return weights[row] @ cp.logistic(m - 1), []
    if name == "smooth_hinge":
        # The smooth hinge is the least of u²/2 + max(0, m − u).
        u = cp.Variable(len(row), name="u")
        return cp.sum_squares(cp.multiply(np.sqrt(weights[row] / 2), u)) + weights[row] @ cp.pos(m - u), []
    # For each side of each row, cost ≥ log(1 + Σ exp m) says that exp(−cost) + Σ exp(m − cost) ≤ 1.
    sides, side = np.unique(2 * row + (signs[row, label] > 0), return_inverse=True)
    cost = cp.Variable(len(sides), name="cost")
    members = sparse.csr_array((np.ones(len(row)), (side, np.arange(len(row)))))
    return weights[sides // 2] @ cost, [cp.exp(-cost) + members @ cp.exp(m - cost[side]) <= 1]
