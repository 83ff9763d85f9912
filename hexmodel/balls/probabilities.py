"""Probabilities from how far a row lies inside each ball. docs/theory.md proves them coherent."""

import numpy as np
from scipy.special import expit

from hexmodel.arrays import Floats
from hexmodel.balls.model import ScoreModel
from hexmodel.crf.sum_product import coherent
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.cliques import shared


def signed_distances(model: ScoreModel, X: object) -> Floats:
    """Return t = r − ‖μ − ν‖, with γ = r·|r|. It has the sign of the score, and shape (n_samples, n_labels)."""
    scores = model.scores(X)
    radii = np.copysign(np.sqrt(np.abs(model.gamma)), model.gamma)
    distances = np.sqrt(np.maximum(model.gamma - scores, 0))
    # r − d = s / (r + d), in which nothing cancels.
    return np.divide(scores, radii + distances, out=radii - distances, where=(radii > 0) & np.isfinite(distances))


def ball_probabilities(logits: Floats, graph: LabelGraph) -> Floats:
    """Return the logistic function of some multiple of t, with each exclusive group cut down to a sum of 1."""
    return coherent(shared(expit(logits), rules_of(graph).rivals), graph)
