"""
11. Why should anyone believe that a model is optimal?
======================================================

Duals put a price on each target and each rule, and any valid prices give a lower bound. At the optimum only what is
tight has a price, so the bound meets the objective. A checker that shares no code with the solvers confirms it.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx
from validation import checker

data = hx.load_animals(n_samples=64)
problem = hx.Problem(data.X, data.Y, data.graph, constraints=hx.TangentConstraints(), fit_intercept=True)
solution = hx.exact.solve(problem)
model, duals = solution.model, solution.certificate
m = 1 - (2 * data.Y - 1) * model.scores(data.X)
prices = {" ".join(rule): sum(z.values()) for rule, z in duals.by_rule.items()}
of_Z, vectors = np.linalg.eigh(duals.Z + problem.regularization * np.eye(len(duals.Z)))
of_theta = np.diag(vectors.T @ model.theta() @ vectors)
with tempfile.TemporaryDirectory() as folder:
    hx.write_certificate(problem, solution, path := Path(folder, "animals.json"))
    certificate = path.read_text()
lower, upper = checker.check(certificate)
print(f"θ has rank {model.rank}, and Z + λI has {np.sum(of_Z < 1e-4)} zero eigenvalues to make room for it.")
print(f"Checked in exact arithmetic: the optimum lies between {lower} and {upper}.")

# %%
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
left.plot(m.ravel(), duals.w.ravel(), "o", color="#0072B2", markersize=4, alpha=0.5)
left.set(xlabel="shortfall m from the margin", ylabel="dual w", xlim=(-3, 3), title="A target met with room is free")
middle.barh(sorted(prices, key=prices.get), sorted(prices.values()), color="#0072B2")
middle.set(xlabel="dual z", title="What each rule costs")
right.bar(np.arange(len(of_Z)) + 1, of_theta, color="#0072B2", label="θ")
right.bar(np.arange(len(of_Z)) + 1, of_Z, color="#D55E00", label="Z + λI")
right.set(xlabel="eigenvector of Z", ylabel="size along it", title="θ lives where Z + λI is 0")
right.legend(frameon=False)
for ax in figure.axes:
    ax.spines[["top", "right"]].set_visible(False)
plt.show()

# %%
# How a solver knows that it is done
# ----------------------------------
# Each round of the low-rank solver gives a model that obeys the graph, whose objective is above the optimum, and duals,
# whose value is below it. The solve stops when the two are within the tolerance.
tol = 1e-5
low_rank = hx.scalable.solve(problem, tol=tol)
print(f"The low-rank solver brackets the optimum by {low_rank.lower_bound:.4f} and {low_rank.objective:.4f}.")

figure, ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
ax.axhline(tol, color="#222222", linestyle=":", label="tolerance")
hx.plot_convergence(low_rank, ax=ax).set_title("The gap closes")
plt.show()

# %%
# Exercises
# ---------
# 1. A margin δ adds 3δ to each implication's row and 4δ to each exclusion's. From the duals alone, predict the
#    optimum under ``TangentConstraints(margin=0.01)``. Then solve. Why can your prediction never be too high?
# 2. Raise the certificate's ``lower_bound`` by 0.001. Then instead change one dual w. Which test fails each time?
