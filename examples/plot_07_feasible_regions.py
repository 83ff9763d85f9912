"""
7. How much do the linear constraints allow?
============================================

The exact conditions are not convex in (θ, γ), so training uses linear ones that imply them. A tangent constraint
touches the exact boundary at one point, which β chooses and ``tighten`` moves. All margins are 0 here.
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

u, v = np.meshgrid(*[np.linspace(0.005, 0.995, 100)] * 2)
exact = u + v - 1  # for either rule below, the balls obey it where this is negative
rules = {  # the graph, and the two centres and γ at a point (u, v)
    "Implication": (hx.LabelGraph(["a", "b"], implies=[("a", "b")]), lambda u, v: ([[u], [0]], [v**2, 1])),
    "Exclusion": (hx.LabelGraph(["a", "b"], excludes=[("a", "b")]), lambda u, v: ([[0], [1]], [u**2, v**2])),
}
paper, tangent, moved = hx.PaperConstraints(margin=0), hx.TangentConstraints(beta=1), hx.TangentConstraints(beta=4)

figure, axes = plt.subplots(1, 2, figsize=(8.5, 4.8), layout="constrained")
for ax, (name, (graph, balls)) in zip(axes, rules.items(), strict=True):
    points, residual = [tuple(map(np.array, balls(*point))) for point in zip(u.flat, v.flat, strict=True)], {}
    for constraints in (paper, tangent, moved):
        rows = constraints.rows(graph)
        residual[constraints] = np.reshape([rows.residuals(*point).max() for point in points], u.shape)
    share = {key: np.mean(value < 0) / 0.5 for key, value in residual.items()}  # the exact region's area is 0.5
    print(f"{name}: the paper allows {share[paper]:.0%} of the exact region, the tangent {share[tangent]:.0%}.")

    for region, color in ((exact, "#E4E4E4"), (residual[tangent], "#9CCFEE"), (residual[paper], "#0072B2")):
        ax.contourf(u, v, region, levels=[-np.inf, 0], colors=color)
    ax.contour(u, v, residual[moved], levels=[0], colors="#D55E00", linestyles="dashed")
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")

axes[0].set(title="a implies b, whose radius is 1", xlabel="distance between the centres", ylabel="radius of a")
axes[1].set(title="a excludes b, at a distance of 1", xlabel="radius of a", ylabel="radius of b")
axes[1].text(0.04, 0.04, "the paper's and\nβ = 1 coincide", color="white")
for label, color in {"exact": "#E4E4E4", "tangent, β = 1": "#9CCFEE", "the paper's, α = 2": "#0072B2"}.items():
    axes[0].fill([], [], color=color, label=label)
axes[0].plot([], [], "--", color="#D55E00", label="tangent, β = 4")
figure.legend(loc="outside lower center", ncols=4, frameon=False)
plt.show()

# %%
# Exercises
# ---------
# 1. Show from (11) and (12) that the paper's region for an implication is a sector of an ellipse. Which α gives it the
#    largest area? Try it.
# 2. Where does the tangent with β = 4 touch the exact boundary of an exclusion? Work out the two radii.
