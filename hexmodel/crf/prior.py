"""Scores that need no features: those whose marginals are the labels' frequencies."""

import numpy as np
from scipy import optimize

from hexmodel.arrays import Floats
from hexmodel.crf.likelihood import conditioned
from hexmodel.crf.sum_product import circuit_of
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.targets import Signs

#: The pull towards the first guess, in rows. It keeps the score of a label that is never true finite.
_PULL = 0.05
#: A label counts as true in this many more rows, and as false in as many.
_IMAGINED_ROWS = 0.3
_MAX_ITERATIONS = 100
#: Unknown targets are filled in for about this many rows.
_SAMPLE = 2000


def prior_scores(signs: Signs, graph: LabelGraph) -> Floats:
    """Return scores of shape (n_labels,) that nearly maximise the likelihood of legal targets under equation (2)."""
    circuit = circuit_of(graph)
    guess = _given_parents(signs, graph)
    if signs.all():
        frequencies = (signs > 0).mean(axis=0)
    else:
        sample = signs[:: 1 + len(signs) // _SAMPLE]
        frequencies = conditioned(circuit.marginals, np.tile(guess, (len(sample), 1)), sample)[1].mean(axis=0)
    pull = _PULL / len(signs)
    units = 1 / np.sqrt(np.abs(frequencies * (1 - frequencies)) + 1 / len(signs))

    def objective(steps: Floats) -> tuple[float, Floats]:
        change = units * steps
        log_Z, marginals = circuit.marginals((guess + change)[None])
        value = log_Z[0] - frequencies @ change + pull * change @ change / 2
        return value, units * (marginals[0] - frequencies + pull * change)

    options = {"maxiter": _MAX_ITERATIONS}
    return guess + units * optimize.minimize(objective, 0 * guess, jac=True, method="L-BFGS-B", options=options).x


def _given_parents(signs: Signs, graph: LabelGraph) -> Floats:
    """The answer on a forest with no other rule: a label's log-odds given its parent, less what its children add."""
    child, parent = rules_of(graph).sparsest.implications.T
    frequencies = (signs > 0).sum(axis=0) / np.maximum((signs != 0).sum(axis=0), 1)
    of_parents = np.ones(len(graph))
    np.minimum.at(of_parents, child, frequencies[parent])
    imagined = _IMAGINED_ROWS / len(signs)
    log_odds = np.log((frequencies + imagined) / (np.maximum(of_parents - frequencies, 0) + imagined))
    return log_odds - np.bincount(parent, np.logaddexp(0, log_odds[child]), len(graph))
