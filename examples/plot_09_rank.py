"""
9. What rank does the optimum need?
===================================

Nothing in the semidefinite program limits the rank. But its penalty λ · tr θ is the sum of θ's eigenvalues, and like an
L1 penalty it sends the small ones to exactly zero. That is why θ = BBᵀ can do with few columns in B.
"""

import warnings
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_digits()
X = data.X[:100].reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) / 16  # 4 × 4 pixels keep θ small
problem = hx.Problem(X, data.Y[:100], data.graph, loss="smooth_hinge", constraints=hx.TangentConstraints())
truth = hx.exact.solve(problem)
side = len(truth.model.theta())
print(f"The exact optimum is {truth.objective:.1f}. Its θ is {side} × {side} and has rank {truth.rank}.")

# %%
# Too few columns, and enough
# ---------------------------
# The low-rank solver has a lower bound that holds for every rank. So it can tell by itself when it has enough.
ranks = np.arange(1, 8)
with warnings.catch_warnings():
    # Too low a rank is the point here. The solver warns of it, and the status says the same.
    warnings.simplefilter("ignore", hx.ConvergenceWarning)
    solutions = [hx.scalable.solve(problem, rank=rank, tol=1e-5) for rank in ranks]
objectives = np.array([solution.objective for solution in solutions])
certified = np.array([solution.status is hx.Status.OPTIMAL for solution in solutions])
print(f"Rank {ranks[certified][0]} is the first that is certified optimal.")

figure, ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
ax.plot(ranks, objectives, "o-", color="#0072B2", markerfacecolor="white", label="low rank")
ax.plot(ranks[certified], objectives[certified], "o", color="#0072B2", label="low rank, certified optimal")
ax.axhline(truth.objective, color="#222222", linewidth=1, zorder=0, label="exact optimum")
ax.set(xlabel="rank allowed", ylabel="objective", title=f"Low rank against the full {side} × {side} θ")
ax.spines[["top", "right"]].set_visible(False)
ax.legend(frameon=False)
plt.show()

# %%
# Regularization and the rank
# ---------------------------
# The trace falls as λ grows. The rank need not fall at every step, but in the end θ is 0.
strengths = [0.3, 3, 10, 30]
models = [hx.scalable.solve(replace(problem, regularization=strength), tol=1e-5).model for strength in strengths]
# A solve to this tolerance cannot tell a much smaller eigenvalue from 0.
needed = [int(np.linalg.matrix_rank(model.theta(), tol=1e-3)) for model in models]
print(f"At λ = {strengths} the rank is {needed}.")

figure, ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
for model in models:
    hx.plot_spectrum(model, ax=ax)
ax.legend([f"λ = {strength}" for strength in strengths], frameon=False)
ax.set_title("The nonzero eigenvalues of θ")
plt.show()

# %%
# Exercises
# ---------
# 1. Prove that the optimal tr θ cannot rise with λ: write down that each of two optima beats the other at its own λ.
# 2. Find a λ at which θ is 0. What does that model predict, and why is it the same for every row?
