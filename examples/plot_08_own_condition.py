"""
8. How do I prove a condition of my own?
========================================

Theorem 3 is one way to keep a child's ball inside its parent's. To try another, write it as rows that are linear in the
two squared radii and in D, the squared distance between the centres. ``prove`` decides whether they are sufficient.
"""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx
from validation import prove


@dataclass(frozen=True)
class Nesting(hx.ConstraintFamily):
    """The row p·γ_child + q·D ≤ γ_parent."""

    p: float
    q: float

    def inequalities(self, graph):
        yield hx.Inequality("implies", gamma_i=self.p, D=self.q, gamma_j=-1)


graph = hx.LabelGraph(["child", "parent"], implies=[("child", "parent")])

# %%
# A guess, and a counterexample
# -----------------------------
# Pythagoras suggests γ_child + D ≤ γ_parent. The answer is two balls that meet this row, and a point that is in the
# child alone.
refuted = prove(Nesting(1, 1), graph)
print(refuted)

# %%
# A second guess, and a proof
# ---------------------------
# The triangle inequality asks for (√γ_child + √D)² ≤ γ_parent, and (r + d)² ≤ 2r² + 2d². So double both terms.
proved = prove(Nesting(2, 2), graph)
print(proved)

# %%
# Every such row
# --------------
# The sufficient rows are those with p > 1 and (p − 1)(q − 1) ≥ 1. On the boundary lie the tangent rows, with p = 1 + β.
p, q = np.meshgrid(*[np.arange(1, 5.5, 0.5)] * 2)
sound = np.vectorize(lambda p, q: bool(prove(Nesting(p, q), graph)))(p, q)
print(f"{sound.sum()} of these {sound.size} rows are proved.")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.4), layout="constrained")
(counterexample,) = refuted.counterexamples
balls = zip(graph.labels, counterexample.model.centers[:, 0], counterexample.model.gamma, strict=True)
for (label, center, gamma), color in zip(balls, ["#009E73", "#0072B2"], strict=True):
    left.add_patch(plt.Circle((center, 0), np.sqrt(gamma), color=color, alpha=0.3, label=label))
left.plot(counterexample.point, 0, "X", color="#D55E00", markersize=9, label="breaks the rule")
left.set(aspect="equal", title="The counterexample to p = q = 1")
beta = np.geomspace(0.24, 4.2, 100)
right.plot(1 + beta, 1 + 1 / beta, color="#222222", linewidth=1, label="tangent rows")
right.plot(p[sound], q[sound], "o", color="#0072B2", label="proved")
right.plot(p[~sound], q[~sound], "x", color="#D55E00", label="refuted")
right.set(aspect="equal", xlabel="p", ylabel="q", title="Which rows are sufficient")
for ax in (left, right):
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False, columnspacing=1)
plt.show()

# %%
# Exercises
# ---------
# 1. Find by hand the least q that is sufficient at p = 4. Give it to ``prove`` as a float, and as a ``Fraction``.
# 2. Guess that γ_i + γ_j < D keeps two exclusive balls apart. Refute that, mend it, and train on the animals with both
#    of your rows.
