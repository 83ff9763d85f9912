"""Why is no inference needed?

Inference searches for the legal label set with the highest total score. If the labels with a positive score
are a legal set already, nothing can beat them (Proposition 5). The paper's constraints make that so at every input.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_animals(random_state=0)
x, y = np.meshgrid(np.linspace(-3.5, 3.5, 300), np.linspace(-3.2, 5, 300))
grid = np.column_stack([x.ravel(), y.ravel()])
choices = {"Without constraints": None, "With constraints": hx.PaperConstraints()}

figure, axes = plt.subplots(1, 2, figsize=(6.8, 4.7), sharey=True, layout="constrained")
changed = {}
for ax, (name, constraints) in zip(axes, choices.items(), strict=True):
    problem = hx.Problem(data.X, data.Y, data.graph, constraints=constraints, regularization=0.1, fit_intercept=True)
    model = hx.scalable.solve(problem, random_state=0).model
    scores = model.scores(grid)
    changed[name] = (hx.map_inference(scores, data.graph) != (scores > 0)).any(axis=1)
    print(f"{name}, inference changes the prediction at {changed[name].sum():,} of {len(grid):,} inputs.")

    ax.contourf(x, y, changed[name].reshape(x.shape), levels=[0.5, 1.5], colors="#D55E00")
    for score in scores.T:
        ax.contour(x, y, score.reshape(x.shape), levels=[0], colors="#0072B2", linewidths=1)
    ax.scatter(*data.X.T, s=5, color="#444444", linewidths=0)
    ax.set(title=f"{name}\n{changed[name].mean():.1%} changed", xlabel="first feature")

axes[0].set_ylabel("second feature")
axes[0].plot([], [], ".", color="#444444", label="training row")
axes[0].plot([], [], color="#0072B2", label="a label's score is 0")
axes[0].fill([], [], color="#D55E00", label="changed by inference")
figure.legend(loc="outside lower center", ncols=3, frameon=False)
if sys.argv[-1].lower().endswith(tuple(figure.canvas.get_supported_filetypes())):
    figure.savefig(sys.argv[-1])
else:
    plt.show()

# Exercises
# 1. Prove that if the labels with a positive score are a legal set, no legal set has a higher total. Did you need δ?
# 2. Draw ten times as many rows, with `n_samples`. Does more data rid the unconstrained model of its orange regions?
