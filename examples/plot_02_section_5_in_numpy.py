r"""
2. How does Section 5 solve it with no SDP solver?
==================================================

Write θ = BBᵀ, with few columns in B. Then θ ⪰ 0 holds by itself, and tr θ = ‖B‖². The constraints c ≤ 0 move into an
augmented Lagrangian, with multipliers z and a penalty ρ, which L-BFGS can minimise:

.. math:: L(B, \gamma) = \text{loss} + \lambda \|B\|^2 + \frac{\|\max(0, z + \rho c)\|^2 - \|z\|^2}{2 \rho}.

L is not convex in B, but it is in θ, where its gradient is a matrix Z + λI. So a stationary B is optimal if that matrix
has no negative eigenvalue. If it has one, its eigenvector is a column that B lacks.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import hexembed as hx

data = hx.load_animals()
graph, Y = data.graph, data.Y
Phi = np.column_stack([data.X, np.ones(len(Y))])
sigma = 2 * Y - 1
n, n_labels = Phi.shape[1], len(graph)
side = n + n_labels
alpha, delta, regularization = 2, 1, 1

# %%
# Everything is a squared length
# ------------------------------
# By (9) and (10), each score and each constraint has the form
#
# .. math:: s_k = \gamma_k - \|B^\top e\|^2, \qquad c = a \|B^\top f\|^2 + g^\top \gamma + h,
#
# with :math:`e = (\phi, -\psi_k)` and :math:`f = (0, \psi_i - \psi_j)`. The matrices E, F and G hold all the vectors e,
# f and g as their rows.
psi = dict(zip(graph.labels, np.eye(n_labels), strict=True))
E = np.array([np.append(phi, -psi[label]) for phi in Phi for label in graph.labels])

rows = []  # ψ_i − ψ_j, a, g and h
for i, j in graph.sparsest().implies:
    rows.append((psi[i] - psi[j], 1 + alpha, psi[i] - psi[j], 2 * delta))  # (11)
    rows.append((psi[i] - psi[j], -((alpha / 2) ** 2), psi[i], delta))  # (12)
for i, j in graph.sparsest().excludes:
    rows.append((psi[i] - psi[j], -1 / 2, psi[i] + psi[j], 2 * delta))  # (16)
differences, a, G, h = map(np.array, zip(*rows, strict=True))
F = np.hstack([np.zeros((len(rows), n)), differences])


# %%
# The augmented Lagrangian
# ------------------------
# L-BFGS needs a smooth loss, so the hinge's corner is rounded off. For a loss with corners, the paper uses a bundle
# method.
def lagrangian(B, gamma, z, rho):
    """Return L, its gradients in θ and in γ, and the next multipliers."""
    scores = gamma - np.sum((E @ B) ** 2, axis=1).reshape(Y.shape)
    m = delta - sigma * scores  # how far each score falls short of the margin
    w = np.clip(m, 0, 1)  # the slope of the loss
    loss = np.sum(w * m - w**2 / 2)  # 0, then m²/2, then m − 1/2

    c = a * np.sum((F @ B) ** 2, axis=1) + G @ gamma + h
    next_z = np.maximum(0, z + rho * c)
    value = loss + regularization * np.sum(B**2) + (next_z @ next_z - z @ z) / (2 * rho)

    Z = (E.T * (sigma * w).ravel()) @ E + (F.T * (a * next_z)) @ F
    in_gamma = G.T @ next_z - np.sum(sigma * w, axis=0)
    return value, Z + regularization * np.eye(side), in_gamma, next_z


def descend(B, gamma, z, rho):
    """Minimise L over B and γ by L-BFGS, which wants them as one vector."""

    def unpack(vector):
        return vector[n_labels:].reshape(B.shape), vector[:n_labels]

    def value_and_gradient(vector):
        B, gamma = unpack(vector)
        value, in_theta, in_gamma, _ = lagrangian(B, gamma, z, rho)
        return value, np.append(in_gamma, 2 * in_theta @ B)  # the chain rule through θ = BBᵀ

    options = {"ftol": 1e-14, "maxcor": 30}
    return unpack(minimize(value_and_gradient, np.append(gamma, B), jac=True, method="L-BFGS-B", options=options).x)


def solve_at_rank(B, gamma, z):
    """The method of multipliers: descend, update z and raise ρ, until the constraints hold."""
    for rho in 10 * 1.5 ** np.arange(30):
        B, gamma = descend(B, gamma, z, rho)
        value, in_theta, _, next_z = lagrangian(B, gamma, z, rho)
        if np.abs(next_z - z).max() / rho < 1e-4:  # no row is violated, and no slack row has a multiplier
            return B, gamma, next_z, value, in_theta  # L is now the objective
        z = next_z
    raise RuntimeError("The constraints are still violated.")


# %%
# The eigenvalue test, and one more column
# ----------------------------------------
B = np.random.default_rng(0).normal(size=(side, 1))
gamma, z = np.zeros(n_labels), np.zeros(len(rows))
objectives, lowest = [], []
for rank in range(1, side + 1):
    B, gamma, z, value, in_theta = solve_at_rank(B, gamma, z)
    eigenvalues, eigenvectors = np.linalg.eigh(in_theta)
    objectives.append(value)
    lowest.append(eigenvalues[0])
    print(f"At rank {rank} the objective is {value:.2f}, and the lowest eigenvalue is {eigenvalues[0]:z.2f}.")
    if eigenvalues[0] > -0.01 * regularization:
        break
    B = np.column_stack([B, 0.1 * eigenvectors[:, 0]])

# %%
# The library finds the same optimum
# ----------------------------------
# ``hx.scalable.solve`` is this method, but it never forms E or Z.
solution = hx.exact.solve(hx.Problem(Phi, Y, graph, loss="smooth_hinge", regularization=regularization))
print(f"The whole {side} × {side} semidefinite program has the optimum {solution.objective:.2f}.")
assert np.isclose(objectives[-1], solution.objective, rtol=1e-4)

ranks = range(1, len(objectives) + 1)
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.6), layout="constrained")
left.plot(ranks, objectives, "o-", color="#0072B2", label="from scratch")
left.axhline(solution.objective, color="#222222", linestyle=":", label="optimum of the SDP")
left.set(xlabel="columns of B", ylabel="objective", xticks=ranks, title="Columns lower the objective")
left.legend(frameon=False)
right.plot(ranks, lowest, "o-", color="#D55E00")
right.axhline(0, color="#222222", linestyle=":")
right.set(xlabel="columns of B", ylabel="lowest eigenvalue of Z + λI", xticks=ranks, title="until the test is passed")
plt.show()

# %%
# Exercises
# ---------
# 1. Check the gradient 2(Z + λI)B against a finite difference, at a random B.
# 2. Give a random B one more column, of zeros, and call ``descend``. What becomes of that column, and why?
