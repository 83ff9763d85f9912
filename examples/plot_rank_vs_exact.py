"""At what rank does the factorised solver match the semidefinite program?

The exact solver searches all θ ⪰ 0, and the scalable one only θ = BBᵀ with so many columns in B. Its lower bound
holds for every rank, so it can tell by itself when it has enough, and otherwise by how much it falls short.
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_digits()
X = data.X[:100].reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) / 16  # 4 × 4 pixels keep θ small
problem = hx.Problem(X, data.Y[:100], data.graph, loss="smooth_hinge", constraints=hx.TangentConstraints())
truth = hx.exact.solve(problem)

ranks = np.arange(1, 11)
with warnings.catch_warnings():
    # Too low a rank is the point here. The solver warns of it, and the status says the same.
    warnings.simplefilter("ignore", hx.ConvergenceWarning)
    solutions = [hx.scalable.solve(problem, rank=rank, tol=1e-5, random_state=0) for rank in ranks]
objectives = np.array([solution.objective for solution in solutions])
certified = np.array([solution.status is hx.Status.OPTIMAL for solution in solutions])

side, first = len(truth.model.theta()), np.flatnonzero(certified)[0]
print(f"The exact optimum is {truth.objective:.2f}. Its θ is {side} × {side} and has rank {truth.rank}.")
print(f"Rank 1 reaches {objectives[0]:.2f}. Rank {ranks[first]} is the first certified, at {objectives[first]:.2f}.")

figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
ax.plot(ranks, objectives, "o-", color="#0072B2", markerfacecolor="white", label="factorised: objective")
ax.plot(ranks[certified], objectives[certified], "o", color="#0072B2", label="factorised: certified optimal")
ax.axhline(truth.objective, color="#222222", linewidth=1, zorder=0, label="exact optimum")
ax.plot(ranks, [solution.lower_bound for solution in solutions], "--", color="#D55E00", label="factorised: lower bound")
ax.set(xlabel="rank allowed", ylabel="objective", xticks=ranks, title=f"Low rank against the full {side} × {side} θ")
ax.spines[["top", "right"]].set_visible(False)
ax.legend(frameon=False, loc="upper right")
if sys.argv[-1].lower().endswith(tuple(figure.canvas.get_supported_filetypes())):
    figure.savefig(sys.argv[-1])
else:
    plt.show()

# Exercises
# 1. Set the regularization to 20. Guess whether the first certified rank rises or falls, and then run it.
# 2. At rank 1 each ball is an interval. Draw the intervals that the rules would need for two, three, four and nine.
#    Can all of them be non-empty?
