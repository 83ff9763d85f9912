"""
6. What does depth cost under Theorem 3?
========================================

(11) and (12) together give √(γ_parent − δ) ≥ (1 + 2/α) √(γ_child + δ), so at α = 2 a radius at least doubles with each
level, whatever the data. The trace pays for that, until it is cheaper to get rows wrong. Tightening lifts the limit.
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

depths = np.arange(1, 7)
families = {"the paper's": hx.PaperConstraints(), "tangent, tightened": hx.TangentConstraints(margin=1)}
settings = {"loss": "hinge", "regularization": 0.1, "solver": "exact", "tighten": 10}
objectives, errors, radii = ({name: [] for name in families} for _ in range(3))
for depth in depths:
    # A chain: label k says that x > k, and so implies label k − 1.
    graph = hx.LabelGraph(range(depth + 1), implies=[(k + 1, k) for k in range(depth)])
    x = np.repeat(np.arange(depth + 2) - 0.5, 20)[:, None]
    X, Y = x - x.mean(), x > np.arange(depth + 1)
    for name, constraints in families.items():
        classifier = hx.HexClassifier(graph, constraints=constraints, **settings).fit(X, Y)
        objectives[name].append(classifier.solution_.objective)
        errors[name].append(1 - classifier.score(X, Y))
        radii[name].append(np.sqrt(classifier.model_.gamma[classifier.model_.gamma > 0]))

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for name, color in zip(families, ["#D55E00", "#0072B2"], strict=True):
    print(f"At depth 6 ({name}), the objective is {objectives[name][-1]:.1f}, with {errors[name][-1]:.0%} wrong.")
    left.semilogy(radii[name][3], "o-", color=color, label=name)
    right.semilogy(depths, objectives[name], "o-", color=color)
    for depth, objective, error in zip(depths, objectives[name], errors[name], strict=True):
        right.text(depth, objective, f"{error:.0%} wrong  " if error else "", ha="right", va="bottom")
left.semilogy(radii["the paper's"][3][-1] * 2.0 ** np.arange(4, -1, -1), ":", color="#222222", label="doubling")
left.set(xlabel="level of the label", ylabel="radius √γ", xticks=range(5), title="The balls of a chain of depth 4")
left.set_yticks([1, 2, 4, 8, 16, 32], ["1", "2", "4", "8", "16", "32"])
left.minorticks_off()
left.legend(frameon=False)
right.set(xlabel="depth of the chain", ylabel="objective", ylim=(0.1, 1000), title="The price of a level")
for ax in (left, right):
    ax.spines[["top", "right"]].set_visible(False)
plt.show()

# %%
# Exercises
# ---------
# 1. Derive the factor 1 + 2/α. It falls towards 1 as α grows, so try α = 8. Why does this data suit a large α, when the
#    animals of lesson 5 do not?
# 2. Set ``tighten`` to 0, which leaves β = 1. By what factor must a radius now grow with each level?
