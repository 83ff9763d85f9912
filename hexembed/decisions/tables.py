"""Beliefs from anyone's scores or probabilities, which need not obey the graph."""

import warnings
from functools import cache

import numpy as np

from hexembed.decisions.beliefs import Beliefs
from hexembed.decisions.consistency import made_consistent, potentials_of
from hexmodel.arrays import Floats, Ints
from hexmodel.crf import marginals
from hexmodel.crf.tractable import tractable_part
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference
from hexmodel.probabilities import coherent


def of_scores(scores: Floats, graph: LabelGraph) -> Beliefs:
    """Take the scores as those of equation (2)."""

    def probabilities() -> Floats:
        try:
            return marginals(scores, graph)
        except ProblemTooLargeError:
            warnings.warn(
                "The graph is too tangled for exact probabilities, so they are summed over a tree-like part of it. "
                "The labels obey all of it.",
                stacklevel=2,
            )
            return made_consistent(coherent(marginals(scores, tractable_part(graph)), graph), graph)

    return Beliefs(
        graph, predicted=lambda: map_inference(scores, graph), probabilities=probabilities, potentials=lambda: scores
    )


def of_probabilities(given: Floats, graph: LabelGraph) -> Beliefs:
    """Make the probabilities consistent.

    A row keeps its labels above ½ if they are legal and stay the ones above ½. Otherwise it gets the likeliest set.
    """
    probabilities = cache(lambda: made_consistent(given, graph))
    potentials = cache(lambda: potentials_of(probabilities(), graph))

    def predicted() -> Ints:
        Y = (given > 0.5).astype(np.int64)
        if (undecided := graph.violations(Y) | ((probabilities() > 0.5) != Y).any(axis=1)).any():
            Y[undecided] = map_inference(potentials()[undecided], graph)
        return Y

    return Beliefs(graph, predicted=predicted, probabilities=probabilities, potentials=potentials)
