"""Probabilities that obey a graph."""

import numpy as np

from hexmodel.arrays import Floats
from hexmodel.graph import LabelGraph, rules_of


def coherent(probabilities: Floats, graph: LabelGraph) -> Floats:
    """Lower in place any probability that is above 1 or above a parent's, as rounding can leave it."""
    rules = rules_of(graph)
    np.minimum(probabilities, 1, out=probabilities)
    child, parent = rules.implications.T
    while (above := (probabilities[:, child] > probabilities[:, parent]).any(axis=0)).any():
        for k in sorted(np.flatnonzero(above), key=lambda k: rules.depths[child[k]]):
            np.minimum(probabilities[:, child[k]], probabilities[:, parent[k]], out=probabilities[:, child[k]])
    return probabilities
