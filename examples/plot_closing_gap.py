"""How does the solver know that it is done?

Each round gives a model that obeys the graph, whose objective is above the optimum, and a dual point, whose value
is below it. The solve stops when the two are within the tolerance.
"""

import sys

import matplotlib.pyplot as plt

import hexembed as hx

data = hx.load_digits()
X, Y, tol = data.X[:300] / 16, data.Y[:300], 1e-5
problem = hx.Problem(X, Y, data.graph, loss="smooth_hinge", constraints=hx.TangentConstraints(), regularization=3)
solution = hx.scalable.solve(problem, tol=tol, random_state=0)

iterations = [entry.iteration for entry in solution.history]
upper = [entry.objective for entry in solution.history]
lower = [entry.lower_bound for entry in solution.history]
print(f"After {iterations[-1]:,} iterations the optimum lies between {lower[-1]:.4f} and {upper[-1]:.4f}.")
print(f"That is a relative gap of {solution.gap:.1e}, so the status is {solution.status.value}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.plot(iterations, upper, "v-", color="#222222", markersize=4, label="objective of the best model")
left.plot(iterations, lower, "^-", color="#009E73", markersize=4, label="certified lower bound")
left.fill_between(iterations, lower, upper, color="#0072B2", alpha=0.15, linewidth=0, label="the optimum is in here")
left.set(xlabel="iterations", ylabel="objective", title="The optimum is bracketed")
left.spines[["top", "right"]].set_visible(False)
left.legend(frameon=False)
right.axhline(tol, color="#222222", linestyle=":", label="tolerance")
hx.plot_convergence(solution, ax=right).set_title("The gap closes")
if sys.argv[-1].lower().endswith(tuple(figure.canvas.get_supported_filetypes())):
    figure.savefig(sys.argv[-1])
else:
    plt.show()

# Exercises
# 1. Solve with tolerances from 1e-2 to 1e-6. How many iterations does each further digit cost?
# 2. Pass a callback that prints the share of training rows that `progress.model` gets right. At what gap does
#    it settle?
