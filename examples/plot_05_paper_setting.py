"""
5. What does α do in the paper's own setting?
=============================================

``Problem`` defaults to that setting: the hinge, and Theorems 3 and 4 with δ = 1. Any α > 0 gives the guarantee. But a
small α allows only small children, by (12), and a large one only children near their parent's centre, by (11).
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_animals()
alphas = [0.25, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 8]
solutions = {}
for alpha in alphas:
    constraints = hx.PaperConstraints(margin=1, alpha=alpha)
    problem = hx.Problem(data.X, data.Y, data.graph, constraints=constraints, regularization=0.1, fit_intercept=True)
    solutions[alpha] = hx.exact.solve(problem)

objectives = np.array([solution.objective for solution in solutions.values()])
n_empty = np.array([np.sum(solution.model.gamma <= 0) for solution in solutions.values()])
n_proved = sum(bool(hx.verify(solution.model, data.graph, margin=1)) for solution in solutions.values())
useful, best = np.array(alphas)[n_empty == 0], alphas[objectives.argmin()]
print(f"{n_proved} of {len(alphas)} models are proved at δ = 1, and the objective is lowest at α = {best}.")
print(f"Only from α = {useful.min():g} to {useful.max():g} does every label have a ball that is not empty.")

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.3), layout="constrained")
left.loglog(alphas, objectives, "o-", color="#222222", markerfacecolor="white", label="some balls are empty")
left.plot(useful, objectives[n_empty == 0], "o", color="#0072B2", label="none is empty")
left.set(xlabel="α", ylabel="objective", title="Every α is sound, but few are useful")
left.set_xticks([0.25, 0.5, 1, 2, 4, 8], ["0.25", "0.5", "1", "2", "4", "8"])
left.set_yticks([50, 100, 200, 400], ["50", "100", "200", "400"])
left.minorticks_off()
left.spines[["top", "right"]].set_visible(False)
left.legend(frameon=False)
cats = data.Y[:, data.graph.labels.index("cat")] == 1
shown = {"X": data.X[cats], "Y": data.Y[cats], "labels": ["cat", "siamese", "lynx"]}
hx.plot_balls(solutions[2].model, data.graph, margin=1, ax=right, **shown)
right.set_title("The cats at α = 2: small children, off centre")
plt.show()

# %%
# Exercises
# ---------
# 1. Show that (11) and (12) keep a child's centre between 2√(γ + δ)/α and √((γ_parent − γ − 2δ)/(1 + α)) from its
#    parent's. What becomes of a child whose rows lie in the middle of its parent's?
# 2. Solve ``hx.Problem(data.X, data.Y, data.graph)``, which has λ = 1 and no offset u. Which balls are empty, and what
#    is "proved" worth for their rules?
