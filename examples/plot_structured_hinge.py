"""When is the structured hinge just a sum of hinges, one for each label?

The structured hinge (26) takes a maximum over legal label sets, and so needs inference. Proposition 6 says that
it equals the label-wise sum (27) if the constraints' margin δ is at least the loss's, here 1. Below that it can fail.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_animals(random_state=0)
inputs = np.random.default_rng(0).uniform(-3, 3, size=(10_000, 2))
targets = np.unique(data.Y, axis=0)  # pair every input with every label set in the data, right or wrong
X, Y = np.repeat(inputs, len(targets), axis=0), np.tile(targets, (len(inputs), 1))
margins = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.9, 1, 1.25, 1.5])

excess = []
for margin in margins:
    constraints = hx.PaperConstraints(margin=margin)
    problem = hx.Problem(data.X, data.Y, data.graph, constraints=constraints, regularization=0.1, fit_intercept=True)
    scores = hx.scalable.solve(problem, random_state=0).model.scores(X)
    assert (scores > 0).any(axis=0).all()  # an empty ball would obey its rules for nothing
    augmented = scores + 1 - 2 * Y  # a rival label set earns 1 for each label that it gets wrong
    structured = ((hx.map_inference(augmented, data.graph) - Y) * augmented).sum(axis=1)
    labelwise = np.maximum(0, 1 - (2 * Y - 1) * scores).sum(axis=1)
    excess.append(np.abs(labelwise - structured))

worst, share = np.max(excess, axis=1), np.mean(np.array(excess) > 1e-9, axis=1)
print(f"At margin 0 the losses differ in {share[0]:.1%} of {len(X):,} cases, by up to {worst[0]:.2f}.")
print(f"At margins of 1 or more they differ by at most {worst[margins >= 1].max():.0e}.")

figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
ax.plot(margins, worst, "o-", color="#0072B2")
ax.axvspan(1, 1.55, color="#009E73", alpha=0.15, linewidth=0)
ax.text(1.275, worst.max() / 2, "Proposition 6:\nthe losses\nare equal", ha="center", va="center")
ax.set(xlabel="margin δ of the constraints", ylabel="largest difference", xlim=(-0.05, 1.55))
ax.set_title("Label-wise hinge against structured hinge")
ax.spines[["top", "right"]].set_visible(False)
if sys.argv[-1].lower().endswith(tuple(figure.canvas.get_supported_filetypes())):
    figure.savefig(sys.argv[-1])
else:
    plt.show()

# Exercises
# 1. Prove that (26) is never above (27), whatever the scores. When are they equal?
# 2. The losses already agree at some margins below 1, since the paper's constraints leave room to spare. Use
#    TangentConstraints, and `tighten` once before the last solve. Which margins still give equal losses?
