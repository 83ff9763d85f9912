"""Probabilities that obey the rules, and those that balls give. docs/theory.md proves them coherent."""

from functools import lru_cache
from itertools import islice

import networkx as nx
import numpy as np
from scipy.special import expit

from hexmodel.arrays import Floats, Ints
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rivals import Rivals

#: The maximal groups are listed if there are at most this many, or at most as many as there are pairs.
_FEW_GROUPS = 1000


@lru_cache(maxsize=16)
def exclusive_groups(rivals: Rivals) -> tuple[Ints, ...]:
    """Return groups that hold every exclusion between them: the large ones, and the maximal ones of the loose pairs.

    Those can be exponentially many. A tangle that has too many is given as its pairs.
    """
    loose = nx.Graph(rivals.pairs.tolist())
    groups = list(rivals.groups)
    for labels in nx.connected_components(loose):
        tangle = nx.Graph(loose.edges(labels))
        most = max(_FEW_GROUPS, tangle.number_of_edges())
        cliques = list(islice(nx.find_cliques(tangle), most + 1))
        groups += [np.sort(clique) for clique in (cliques if len(cliques) <= most else tangle.edges)]
    return tuple(groups)


def shared(probabilities: Floats, rivals: Rivals) -> Floats:
    """Lower probabilities until none of the `exclusive_groups` sums to more than 1.

    A label that alone in its group is above ½ stands, and the others share what it leaves, in proportion.
    """
    factors = np.ones(probabilities.shape)
    for group in exclusive_groups(rivals):
        own = probabilities[:, group]
        above = own > 0.5
        stands = above & (above.sum(axis=1, keepdims=True) == 1)
        left = 1 - (own * stands).sum(axis=1, keepdims=True)
        wanted = (own * ~stands).sum(axis=1, keepdims=True)
        factor = np.divide(left, wanted, out=np.ones_like(left), where=wanted > left)
        factors[:, group] = np.minimum(factors[:, group], np.where(stands, 1, factor))
    return probabilities * factors


def coherent(probabilities: Floats, graph: LabelGraph) -> Floats:
    """Lower in place any probability that is above 1 or above a parent's, as rounding can leave it."""
    rules = rules_of(graph).sparsest
    np.minimum(probabilities, 1, out=probabilities)
    child, parent = rules.implications.T
    while (above := (probabilities[:, child] > probabilities[:, parent]).any(axis=0)).any():
        for k in sorted(np.flatnonzero(above), key=lambda k: rules.depths[child[k]]):
            np.minimum(probabilities[:, child[k]], probabilities[:, parent[k]], out=probabilities[:, child[k]])
    return probabilities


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
