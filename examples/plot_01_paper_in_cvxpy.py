r"""
1. What is the paper's program, in plain CVXPY?
===============================================

Label k scores an input by equation (8), and is predicted where that score is positive:

.. math:: s_k(x) = \gamma_k - e^\top \theta e, \qquad e = (\phi(x), -\psi_k), \qquad \theta \succeq 0.

Scores are linear in θ and γ, and so are the constraints (11), (12) and (16) that make them obey the rules. Training is
therefore a semidefinite program. hexembed only supplies the data here, and checks the answer.
"""

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_animals()
graph, Y = data.graph, data.Y
Phi = np.column_stack([data.X, np.ones(len(Y))])  # φ(x) = (x, 1), and ψ_k is the k-th unit vector
n, n_labels = Phi.shape[1], len(graph)
alpha, delta, regularization = 2, 1, 0.1

# %%
# The program
# -----------
theta = cp.Variable((n + n_labels, n + n_labels), PSD=True)
gamma = cp.Variable(n_labels)
P, A, Q = theta[:n, :n], theta[:n, n:], theta[n:, n:]


def scores(Phi):
    """Equation (8), with a row for each input and a column for each label."""
    quadratic = cp.sum(cp.multiply(Phi @ P, Phi), axis=1)
    return cp.vstack([gamma[k] - (quadratic - 2 * Phi @ A[:, k] + Q[k, k]) for k in range(n_labels)]).T


def D(i, j):
    """Equation (10): the squared distance between the centres of two labels."""
    return Q[i, i] - 2 * Q[i, j] + Q[j, j]


implies = [(graph.labels.index(a), graph.labels.index(b)) for a, b in graph.sparsest().implies]
excludes = [(graph.labels.index(a), graph.labels.index(b)) for a, b in graph.sparsest().excludes]
row_11 = [gamma[i] + delta + (1 + alpha) * D(i, j) <= gamma[j] - delta for i, j in implies]
row_12 = [(alpha / 2) ** 2 * D(i, j) >= gamma[i] + delta for i, j in implies]
row_16 = [D(i, j) / 2 >= gamma[i] + gamma[j] + 2 * delta for i, j in excludes]  # the paper has >, which no solver takes

hinge = cp.sum(cp.pos(delta - cp.multiply(2 * Y - 1, scores(Phi))))  # equation (27)
objective = cp.Minimize(hinge + regularization * cp.trace(theta))
optimum = cp.Problem(objective, row_11 + row_12 + row_16).solve(solver=cp.CLARABEL)

# %%
# The library finds the same optimum
# ----------------------------------
solution = hx.exact.solve(hx.Problem(Phi, Y, graph, regularization=regularization))
print(f"CVXPY reaches {optimum:.2f}, and hexembed {solution.objective:.2f}.")
assert np.isclose(optimum, solution.objective, rtol=1e-4)

x, y = np.meshgrid(np.linspace(-3.5, 3.5, 150), np.linspace(-3, 5, 150))
on_grid = scores(np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)])).value
figure, ax = plt.subplots(figsize=(6.5, 4.5), layout="constrained")
for k, label in enumerate(graph.labels):
    ax.contour(x, y, on_grid[:, k].reshape(x.shape), levels=[0], colors=f"C{k}")
    ax.plot([], [], color=f"C{k}", label=label)
ax.scatter(*data.X.T, s=5, color="#444444", linewidths=0)
ax.set(xlabel="first feature", ylabel="second feature", title="Where each label's score is 0")
figure.legend(loc="outside right center", frameon=False)
plt.show()

# %%
# Exercises
# ---------
# 1. Solve with no constraints. Which rules does the model then break? ``hx.ScoreModel.from_theta`` and ``hx.verify``
#    will tell you.
# 2. At α = 2, add (11) and (12) to get a single row. Train with that row in their place. Does the optimum rise or fall?
