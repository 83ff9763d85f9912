"""Make log-odds agree with the decisions and with the graph."""

import numpy as np
from scipy.special import expit

from hexmodel.arrays import Bools, Floats
from hexmodel.graph import LabelGraph, rules_of

#: Log-odds that a decision overrules end up within this of zero.
_NEAR = 1e-3
#: A child's classifier has the narrower task, and on held-out rows it proved the better judge of a dispute.
_CHILD_SHARE = 0.75
#: Log-odds this far from zero give a probability that rounding cannot make ½.
_LEAST_LOG_ODDS = 1e-12


def on_side(log_odds: Floats, decisions: Bools) -> Floats:
    """Move the log-odds that disagree with a decision to just past zero, keeping their order."""
    sides = np.where(decisions, 1.0, -1.0)
    margins = sides * log_odds
    overruled = margins < _NEAR
    margins[overruled] = _NEAR / (1 + _NEAR - margins[overruled])
    return sides * margins


def below_ancestors(log_odds: Floats, graph: LabelGraph) -> Floats:
    """Return each label's minimum over itself and its ancestors. Signs that obey the graph do not change."""
    by_label = log_odds.T.copy()
    for child, parent in _top_down(graph):
        np.minimum(by_label[child], by_label[parent], out=by_label[child])
    return np.ascontiguousarray(by_label.T)


def reconciled(log_odds: Floats, graph: LabelGraph) -> Floats:
    """Where a child is above an ancestor, let them meet, nearer the child. Other log-odds do not change."""
    by_label = log_odds.T.copy()
    for child, parent in reversed(_top_down(graph)):
        np.maximum(by_label[child], by_label[parent], out=by_label[parent])
    return _CHILD_SHARE * by_label.T + (1 - _CHILD_SHARE) * below_ancestors(log_odds, graph)


def as_probabilities(log_odds: Floats) -> Floats:
    """Return the logistic function, which rounding never leaves at exactly ½."""
    return expit(np.copysign(np.maximum(np.abs(log_odds), _LEAST_LOG_ODDS), log_odds))


def _top_down(graph: LabelGraph) -> list[list[int]]:
    """The (child, parent) pairs, by the depth of the child."""
    rules = rules_of(graph)
    return rules.implications[np.argsort(rules.depths[rules.implications[:, 0]])].tolist()
