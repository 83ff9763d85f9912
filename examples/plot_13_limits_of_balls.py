"""
13. What can balls not express?
===============================

The inputs inside a ball form a convex set. So a label cannot come in two pieces, and exclusive labels cannot share out
the plane: disjoint balls leave gaps. Better features cure the first, and a clause, kept by decoding, the second.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import hexembed as hx

X = np.random.default_rng(0).uniform(-1, 1, size=(400, 2))
u, v = np.meshgrid(*[np.linspace(-1, 1, 300)] * 2)
grid = np.column_stack([u.ravel(), v.ravel()])
opposite = (X.prod(axis=1) > 0)[:, None]
sectors = np.eye(3)[((np.arctan2(*X.T) + np.pi) // (2 * np.pi / 3)).astype(int)]
one, exclusive = hx.LabelGraph(["a"]), hx.LabelGraph(["a", "b", "c"], excludes=[("a", "b", "c")])
tasks = {  # the graph, the targets and the features φ
    "A label in two pieces": (one, opposite, lambda X: X),
    "with the feature u·v": (one, opposite, lambda X: np.column_stack([X, X.prod(axis=1)])),
    "Three that fill the plane": (exclusive, sectors, lambda X: X),
    "with the clause 'one of'": (exclusive.with_exactly_one(sectors), sectors, lambda X: X),
}

figure, axes = plt.subplots(1, 4, figsize=(10, 3.3), layout="constrained")
colors = {"cmap": ListedColormap(["#999999", "#0072B2", "#D55E00", "#009E73"]), "vmin": 0, "vmax": 3}
errors, blank = [], []
for ax, (name, (graph, Y, phi)) in zip(axes, tasks.items(), strict=True):
    classifier = hx.HexClassifier(graph, regularization=0.1).fit(phi(X), Y)
    numbers = np.arange(1, len(graph) + 1)  # 0 stands for no label
    regions = classifier.predict(phi(grid)) @ numbers
    errors.append(1 - classifier.score(phi(X), Y))
    blank.append(np.mean(regions == 0))
    ax.pcolormesh(u, v, np.ma.masked_equal(regions, 0).reshape(u.shape), alpha=0.25, **colors)
    ax.scatter(*X.T, c=Y @ numbers, s=8, linewidths=0, **colors)
    ax.set(title=f"{name}\n{errors[-1]:.0%} wrong", xlabel="u", ylabel="v", xticks=[], yticks=[], aspect=1)
figure.supxlabel("Dots are training rows, shades are predictions. Grey dots and white space have no label.", size=10)
print(f"A label in two pieces gets {errors[0]:.0%} of its training rows wrong, and {errors[1]:.0%} with u·v.")
print(f"Three balls leave {blank[2]:.0%} of the square with no label, and the clause leaves {blank[3]:.0%}.")
plt.show()

# %%
# Exercises
# ---------
# 1. Prove that the inputs with a positive score form a convex set, however large the rank is.
# 2. Cut the plane into two exclusive halves instead. Can two disjoint balls leave no gap at all? How near do they come?
