"""
12. Why do constraints lower the error of an overfitted model?
==============================================================

The paper's Table 2 finds that they do, on text. Here is that finding in small: documents on eight exclusive topics,
with far more words than training rows. Each word counts 0 or 1, so a longer document is a longer vector.
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

rng = np.random.default_rng(0)
n_topics, n_words = 8, 600
graph = hx.LabelGraph(range(n_topics), excludes=[range(n_topics)])
frequencies = 0.6 * rng.dirichlet(np.full(n_words, 0.05), size=n_topics) + 0.4 / n_words


def documents(n):
    topics = rng.integers(n_topics, size=n)
    lengths = rng.choice([5, 10, 20, 40, 80, 160], size=n)
    return (rng.multinomial(lengths, frequencies[topics]) > 0).astype(float), np.eye(n_topics)[topics], lengths


X, Y, _ = documents(80)
X_test, Y_test, lengths = documents(3000)

# %%
# Both models fit the training rows
# ---------------------------------
choices = {"without constraints": None, "with constraints": hx.PaperConstraints()}
models, wrong = {}, {}
for name, constraints in choices.items():
    problem = hx.Problem(X, Y, graph, loss="separation_ranking", constraints=constraints)
    models[name] = hx.scalable.solve(problem, tol=1e-5).model
    wrong[name] = models[name].predict(X_test) != Y_test
    in_training = np.mean(models[name].predict(X) != Y)
    print(f"Labels wrong {name}: {in_training:.0%} in training, and {wrong[name].mean():.0%} in the test.")

# %%
# But one of them has balls that all overlap
# ------------------------------------------
# The trace pays for the weights of the words and for the centres. Small weights carry a row of many words far, so it is
# cheaper to move the rows apart than the centres. The unconstrained optimum thus has large balls around nearby centres,
# and a label is false only because known words carry a row out of its ball. A new, short document has few such words.
# It stays near the origin, in all the balls at once. Exclusive balls cannot share a point.
for name, model in models.items():
    print(f"A document with no words gets {model.predict(np.zeros((1, n_words))).sum()} topics {name}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
steps = np.unique(lengths)
for (name, model), color in zip(models.items(), ["#D55E00", "#0072B2"], strict=True):
    n_predicted = model.predict(X_test).sum(axis=1)
    left.semilogx(steps, [100 * wrong[name][lengths == step].mean() for step in steps], "o-", color=color, label=name)
    right.semilogx(steps, [n_predicted[lengths == step].mean() for step in steps], "o-", color=color)
left.set(ylabel="% of the test labels wrong", title="The errors are in short documents")
left.legend(frameon=False)
right.axhline(1, color="#222222", linestyle=":", label="the truth")
right.set(ylabel="topics predicted, on average", title="which get too many topics")
right.legend(frameon=False)
for ax in (left, right):
    ax.set_xlabel("words in the document")
    ax.set_xticks(steps, steps)
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
plt.show()

# %%
# Exercises
# ---------
# 1. Scale every row to unit length, and train both models again. Which is better now?
# 2. Show that the constrained model can never get more than a quarter of a row's labels wrong, whatever it learned.
#    What does a model that predicts nothing get?
