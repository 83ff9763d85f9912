"""
3. Why can a predicted siamese never fail to be a cat?
======================================================

Each label is a ball, and is predicted for the rows that embed inside it. The constraints put a label's ball
inside those of the labels it implies, and apart from those it excludes.
"""

import matplotlib.pyplot as plt
import numpy as np

import hexembed as hx

data = hx.load_animals()
graph = data.graph
settings = {"loss": "smooth_hinge", "regularization": 0.1, "fit_intercept": True}
problem = hx.Problem(data.X, data.Y, graph, constraints=hx.TangentConstraints(), **settings)
solution = hx.scalable.solve(problem, rank=2)
for _ in range(3):  # each round gives the balls more room
    problem = hx.tighten(problem, solution)
    solution = hx.scalable.solve(problem, rank=2, warm_start=solution)

model = solution.model
siamese, cat = graph.labels.index("siamese"), graph.labels.index("cat")
radius = np.sqrt(model.gamma)
reach = np.linalg.norm(model.centers[siamese] - model.centers[cat]) + radius[siamese]
print(f"The siamese ball reaches {reach:.5f} from the centre of the cat ball, whose radius is {radius[cat]:.5f}.")
print(hx.verify(model, graph))

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.8), width_ratios=(4, 5))
figure.subplots_adjust(left=0.01, right=0.99, bottom=0.01, top=0.93, wspace=0.03)
hx.plot_graph(graph, ax=left)
hx.plot_balls(model, graph, X=data.X, ax=right)
figure.suptitle("Implied labels nest, and exclusive labels stay apart", size=14)
plt.show()

# %%
# Exercises
# ---------
# 1. Skip the three rounds of tightening. What happens to the objective, and does ``verify`` still prove the rules?
# 2. Make a model like this one, but with the siamese's γ doubled. Say from the picture which rules it breaks, and
#    then ask ``verify``.
