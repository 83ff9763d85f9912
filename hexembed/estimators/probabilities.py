"""Make log-odds agree with the decisions and with the graph."""

import numpy as np
from scipy.special import expit

from hexmodel.arrays import Bools, Floats
from hexmodel.graph import LabelGraph, rules_of

#: Log-odds that a decision overrules end up within this of zero.
_NEAR = 1e-3


def on_side(log_odds: Floats, decisions: Bools) -> Floats:
    """Move the log-odds that disagree with a decision to just past zero, keeping their order."""
    sides = np.where(decisions, 1.0, -1.0)
    margins = sides * log_odds
    overruled = margins < _NEAR
    margins[overruled] = _NEAR / (1 + _NEAR - margins[overruled])
    return sides * margins


def below_ancestors(log_odds: Floats, graph: LabelGraph) -> Floats:
    """Return each label's minimum over itself and its ancestors. Signs that obey the graph do not change."""
    rules, by_label = rules_of(graph), log_odds.T.copy()
    top_down = np.argsort(rules.depths[rules.implications[:, 0]])
    for child, parent in rules.implications[top_down].tolist():
        np.minimum(by_label[child], by_label[parent], out=by_label[child])
    return np.ascontiguousarray(by_label.T)


def as_probabilities(log_odds: Floats) -> Floats:
    """Return the logistic function, which rounding never leaves at exactly ½."""
    return expit(np.copysign(np.maximum(np.abs(log_odds), 1e-12), log_odds))
