"""
4. Why is no inference needed?
==============================

Inference searches for the legal label set with the highest total score. Both prediction and the structured hinge call
for it. The paper's two propositions say that under its constraints each label can be decided alone, in both.
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_animals()
x, y = np.meshgrid(np.linspace(-3.5, 3.5, 200), np.linspace(-3.2, 5, 200))
grid = np.column_stack([x.ravel(), y.ravel()])


def scores_on_grid(data, constraints):
    problem = hx.Problem(data.X, data.Y, data.graph, constraints=constraints, regularization=0.1, fit_intercept=True)
    return hx.exact.solve(problem).model.scores(grid)


# %%
# In prediction
# -------------
# If the labels with a positive score are a legal set already, nothing can beat them (Proposition 5). The constraints
# make that so at every input.
figure, axes = plt.subplots(1, 2, figsize=(6.8, 4.7), sharey=True, layout="constrained")
choices = {"Without constraints": None, "With constraints": hx.PaperConstraints()}
changed = {}
for ax, (name, constraints) in zip(axes, choices.items(), strict=True):
    scores = scores_on_grid(data, constraints)
    changed[name] = (hx.map_inference(scores, data.graph) != (scores > 0)).any(axis=1)
    print(f"{name}, inference changes the prediction on {changed[name].mean():.0%} of the grid.")

    ax.contourf(x, y, changed[name].reshape(x.shape), levels=[0.5, 1.5], colors="#D55E00")
    for score in scores.T:
        ax.contour(x, y, score.reshape(x.shape), levels=[0], colors="#0072B2", linewidths=1)
    ax.scatter(*data.X.T, s=5, color="#444444", linewidths=0)
    ax.set(title=name, xlabel="first feature")

axes[0].set_ylabel("second feature")
axes[0].plot([], [], ".", color="#444444", label="training row")
axes[0].plot([], [], color="#0072B2", label="a label's score is 0")
axes[0].fill([], [], color="#D55E00", label="changed by inference")
figure.legend(loc="outside lower center", ncols=3, frameon=False)
plt.show()

# %%
# In training
# -----------
# The structured hinge (26) takes a maximum over legal label sets. It equals the sum (27) of one hinge for each label if
# the constraints' margin δ is at least the loss's, here 1 (Proposition 6). Below that, nothing is promised.
margins = np.array([0, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5])
worst = np.zeros(len(margins))
for k, margin in enumerate(margins):
    scores = scores_on_grid(data, hx.PaperConstraints(margin=margin))
    for target in np.unique(data.Y, axis=0):  # pair every input with every label set in the data, right or wrong
        augmented = scores + 1 - 2 * target  # a rival label set earns 1 for each label that it gets wrong
        structured = ((hx.map_inference(augmented, data.graph) - target) * augmented).sum(axis=1)
        labelwise = np.maximum(0, 1 - (2 * target - 1) * scores).sum(axis=1)
        worst[k] = max(worst[k], np.abs(labelwise - structured).max())
print(f"At δ = 0 the losses differ by up to {worst[0]:.1f}, and from δ = 1 on by {worst[margins >= 1].max():.1f}.")

figure, ax = plt.subplots(figsize=(6.5, 3.6), layout="constrained")
ax.plot(margins, worst, "o-", color="#0072B2")
ax.axvspan(1, 1.55, color="#009E73", alpha=0.15, linewidth=0)
ax.text(1.275, worst.max() / 2, "Proposition 6:\nthe losses\nare equal", ha="center", va="center")
ax.set(xlabel="margin δ of the constraints", ylabel="largest difference", xlim=(-0.05, 1.55))
ax.set_title("Label-wise hinge against structured hinge")
ax.spines[["top", "right"]].set_visible(False)
plt.show()

# %%
# Exercises
# ---------
# 1. Prove that (26) is never above (27), whatever the scores. When are they equal?
# 2. Draw ten times as many rows, with ``n_samples``. Does more data rid the unconstrained model of its orange regions?
