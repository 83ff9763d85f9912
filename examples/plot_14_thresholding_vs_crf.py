"""
14. What does thresholding give up against the CRF?
===================================================

The CRF of equation (2) lets its scores be anything, and inference finds the best legal set. The balls need none, but
each score must clear 0 by itself. In doubt none does, so their answer stays legal and stops short of a leaf.
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_digits()
digits = data.graph.labels[5:]
parity = [(digit, "odd" if k % 2 else "even") for k, digit in enumerate(digits)]
tree = hx.LabelGraph(["even", "odd", *digits], implies=parity, excludes=[("even", "odd"), digits])
X, X_test = data.X[::2] / 16, data.X[1::2] / 16
Y, Y_test = (data.Y[start::2][:, [data.graph.labels.index(label) for label in tree.labels]] for start in (0, 1))

balls = hx.HexClassifier(tree, regularization="auto").fit(X, Y)
crf = hx.CRFClassifier(tree).fit(X, Y)
answers = {
    "CRF, by inference": crf.predict(X_test),
    "CRF's scores, thresholded": crf.decision_function(X_test) > 0,
    "balls, thresholded": balls.predict(X_test),
    "balls, decoded to a leaf": hx.map_inference(balls.decision_function(X_test), tree.with_exactly_one(Y)),
}
outcomes = {"right": "#5CC4A5", "stops short": "#9CCFEE", "a wrong label": "#E69F00", "breaks a rule": "#CC79A7"}
shares = {}
for name, P in answers.items():
    outcome = np.select([tree.violations(P), (Y_test < P).any(axis=1), (Y_test > P).any(axis=1)], [3, 2, 1])
    shares[name] = np.bincount(outcome, minlength=len(outcomes)) / len(P)
(inferred, *_), (*_, illegal), (right, short, _, broken), _ = shares.values()
print(f"The CRF gets {inferred:.0%} of the test rows right, but the signs of its scores break a rule in {illegal:.0%}.")
print(f"Thresholded balls break one in {broken:.0%}, get {right:.0%} right, and stop short in {short:.0%}.")

# %%
figure, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
for k, (label, color) in enumerate(outcomes.items()):
    widths, starts = zip(*((100 * share[k], 100 * share[:k].sum()) for share in shares.values()), strict=True)
    bars = ax.barh(list(shares), widths, left=starts, color=color, label=label)
    ax.bar_label(bars, [f"{width:.0f}" if width > 2.5 else "" for width in widths], label_type="center")
ax.set(xlabel="% of the test rows", xlim=(0, 100), ylim=(3.6, -0.6), title="Digits under even and odd")
figure.legend(loc="outside lower center", ncols=4, frameon=False)
plt.show()

# %%
# Exercises
# ---------
# 1. Threshold the CRF's marginals, ``crf.predict_proba(X_test) > 0.5``. Prove that this breaks no implication or
#    exclusion. What did it cost to compute?
# 2. Decoding to a leaf gives the balls inference after all. Show that it never changes an answer that has a digit.
