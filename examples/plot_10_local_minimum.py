"""
10. What leads out of a local minimum?
======================================

The program is convex in θ, but not in its factor B. At a fixed rank a descent can stop at a poor B, even if that rank
is enough for the optimum. One label and no rule suffice to show it, and to show the way out.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import hexembed as hx

# The label is true in the middle, and false in four corners.
places = np.repeat([[0, 0], [0, 0], [1, 2], [1, -2], [-1, 2], [-1, -2]], 10, axis=0)
X = places + np.random.default_rng(0).normal(scale=0.08, size=places.shape)
y = (places == 0).all(axis=1)
E = np.column_stack([X, -np.ones(len(X))])  # a score is γ − ‖Bᵀe‖², as in lesson 2
sigma, regularization = 2 * y - 1, 1


def objective(B, gamma):
    """Return the smooth hinge plus λ‖B‖², and its gradients in θ and in γ."""
    m = 1 - sigma * (gamma - np.sum((E @ B) ** 2, axis=1))
    w = np.clip(m, 0, 1)
    value = np.sum(w * m - w**2 / 2) + regularization * np.sum(B**2)
    return value, (E.T * (sigma * w)) @ E + regularization * np.eye(len(B)), -sigma @ w


def descend(B, gamma):
    def value_and_gradient(vector):
        factor = vector[1:].reshape(B.shape)
        value, in_theta, in_gamma = objective(factor, vector[0])
        return value, np.append(in_gamma, 2 * in_theta @ factor)

    vector = minimize(value_and_gradient, np.append(gamma, B), jac=True, method="BFGS").x
    return vector[1:].reshape(B.shape), vector[0]


# %%
# Stuck at rank 1
# ---------------
# At rank 1 the label's region is a strip. An upright strip and a level one both fit between the corners. The level one
# has more room, and so needs a smaller trace. But an upright one cannot turn without sweeping over two corners.
stuck, gamma = descend(np.array([[1.0], [0], [0]]), 1)
at_stuck, in_theta, _ = objective(stuck, gamma)
eigenvalues, eigenvectors = np.linalg.eigh(in_theta)
print(f"The descent stops at {at_stuck:.2f}, where Z + λI has the eigenvalue {eigenvalues[0]:.1f}.")

# %%
# Out through rank 2
# ------------------
# A new column t·v adds t²vvᵀ to θ, and so changes the objective by about t² times the eigenvalue of v. The strip
# becomes an ellipse, which can change its shape with no need to turn. At the end one column is enough again.
wider = np.column_stack([stuck, 0.3 * eigenvectors[:, 0]])
freed, freed_gamma = descend(wider, gamma)
at_freed, *_ = objective(freed, freed_gamma)
rank = np.linalg.matrix_rank(freed, tol=1e-2)
print(f"With its eigenvector as a second column, it reaches {at_freed:.2f}, and B has rank {rank}.")

problem = hx.Problem(X, y[:, None], hx.LabelGraph(["a"]), loss="smooth_hinge", regularization=regularization)
assert np.isclose(at_freed, hx.exact.solve(problem).objective, rtol=1e-4)

u, v = np.meshgrid(*[np.linspace(-3.5, 3.5, 300)] * 2)
grid = np.stack([u, v, -np.ones_like(u)], axis=-1)
stages = {
    f"A local minimum: {at_stuck:.2f}": (stuck, gamma),
    "One more column": (wider, gamma),
    f"The optimum: {at_freed:.2f}": (freed, freed_gamma),
}
figure, axes = plt.subplots(1, 3, figsize=(9, 3.6), layout="constrained")
for ax, (title, (B, level)) in zip(axes, stages.items(), strict=True):
    ax.contourf(u, v, np.sum((grid @ B) ** 2, axis=-1), levels=[-1, level], colors="#9CCFEE")
    ax.scatter(*X.T, c=np.where(y, "#0072B2", "#444444"), s=8, linewidths=0)
    ax.set(title=title, aspect="equal", xticks=[], yticks=[])
figure.supxlabel("The label is true at the blue dots, and predicted in the shade.", size=10)
plt.show()

# %%
# Exercises
# ---------
# 1. Is the first point really a local minimum, and not a saddle? Nudge it at random at rank 1, and descend again.
# 2. Leave out the noise, and demand that every score meets its margin. Work out the least trace of an upright strip,
#    and that of a level one.
