"""What does depth cost under Theorem 3?

(11) and (12) together give √(γ_parent − δ) ≥ (1 + 2/α) √(γ_child + δ), so at α = 2 a radius at least doubles with each
level, whatever the data. The trace pays for that, until it is cheaper to get rows wrong. Tightening lifts the limit.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

depths = [1, 2, 3, 4, 5, 6]
models, errors = {}, {"the paper's, α = 2": [], "tangent, tightened": []}
for depth in depths:
    # Label k says that x > k, and implies label k − 1. Label 0 is the top of the chain.
    graph = hx.LabelGraph(range(depth + 1), implies=[(k + 1, k) for k in range(depth)])
    x = np.repeat(np.arange(depth + 2) - 0.5, 20)[:, None]
    X, Y = x - x.mean(), x > np.arange(depth + 1)
    for name, constraints in zip(errors, [hx.PaperConstraints(), hx.TangentConstraints(margin=1)], strict=True):
        classifier = hx.HexClassifier(graph, loss="hinge", constraints=constraints, regularization=0.1, tighten=10)
        models[name] = classifier.fit(X, Y).model_
        errors[name].append(1 - classifier.score(X, Y))

paper, tangent = (np.sqrt(np.maximum(model.gamma + 1, 0)) for model in models.values())
print(f"At depth {depth}, the paper's constraints get {errors} wrong.")
print(paper, tangent, errors, [m.gamma for m in models.values()])
figure = plt.figure()
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
