"""How does regularization change the rank?

Nothing in the program limits the rank. But the penalty λ · tr θ is the sum of θ's eigenvalues, and like an L1
penalty it sends the small ones to exactly zero. The rank need not fall at every step, but in the end θ is 0.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_digits()
X, Y = data.X[:300] / 16, data.Y[:300]
strengths = [0.3, 1, 3, 10, 30, 60, 100, 150, 300]

models = []
for strength in strengths:
    problem = hx.Problem(
        X, Y, data.graph, loss="smooth_hinge", constraints=hx.TangentConstraints(), regularization=strength
    )
    models.append(hx.scalable.solve(problem, tol=1e-5, random_state=0).model)

# Below 1e-4, a solve to this tolerance cannot tell an eigenvalue from 0.
ranks = [int(np.linalg.matrix_rank(model.theta(), tol=1e-4)) for model in models]
print(f"Regularization {strengths}")
print(f"gives the rank {ranks}, of a possible {len(models[0].theta())}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.semilogx(strengths, ranks, "o-", color="#222222", clip_on=False)
left.set(xlabel="regularization λ", ylabel="rank of θ", ylim=(0, None), title="The rank that the optimum needs")
left.spines[["top", "right"]].set_visible(False)
for model in models[1::2]:
    hx.plot_spectrum(model, ax=right)
right.legend([f"λ = {strength}" for strength in strengths[1::2]], frameon=False)
right.set_title("Its nonzero eigenvalues")
if sys.argv[-1].lower().endswith(tuple(figure.canvas.get_supported_filetypes())):
    figure.savefig(sys.argv[-1])
else:
    plt.show()

# Exercises
# 1. Prove that the optimal tr θ cannot rise with λ: write down that each of two optima beats the other at its own λ.
# 2. Find a λ at which θ is 0. What does that model predict, and why is it the same for every row?
