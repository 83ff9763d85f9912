"""Make log-odds agree with the decisions and with the graph."""

from functools import lru_cache

import networkx as nx
import numpy as np
from scipy.special import expit, log_expit, logit

from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rivals import NO_GROUP

#: The log-odds of a certainty: of a probability of 1, or a label that is true in every training row.
SURE = 35.0
#: Log-odds that a decision overrules end up within this of zero.
NEAR = 1e-3
#: A child's classifier has the narrower task, and on held-out rows it proved the better judge of a dispute.
CHILD_SHARE = 0.75
#: Log-odds this far from zero give a probability that rounding cannot make ½.
LEAST_LOG_ODDS = 1e-12


def on_side(log_odds: Floats, decisions: Bools) -> Floats:
    """Move the log-odds that disagree with a decision to just past zero, keeping their order."""
    sides = np.where(decisions, 1.0, -1.0)
    margins = sides * log_odds
    overruled = margins < NEAR
    margins[overruled] = NEAR / (1 + NEAR - margins[overruled])
    return sides * margins


def agreeing(log_odds: Floats, decisions: Bools, graph: LabelGraph) -> Floats:
    """Move the log-odds of coherent probabilities to the side of legal decisions, and keep them coherent.

    Raising a label shrinks what it leaves of 1 by some factor. Its rivals shrink by as much, so that no exclusive
    group sums to more than 1.
    """
    moved = on_side(log_odds, decisions)
    raised = moved > log_odds
    if len(rows := np.flatnonzero(raised.any(axis=1))):
        factors = np.where(raised[rows], expit(-moved[rows]) / expit(-np.minimum(log_odds[rows], SURE)), 1)
        shrinkage = _least_of_rivals(factors, graph)
        moved[rows] = np.where(shrinkage < 1, as_log_odds(shrinkage * expit(moved[rows])), moved[rows])
    return below_ancestors(moved, graph)


def below_ancestors(log_odds: Floats, graph: LabelGraph) -> Floats:
    """Return each label's minimum over itself and its ancestors. Signs that obey the graph do not change."""
    by_label = log_odds.T.copy()
    for child, parent in _top_down(graph):
        np.minimum(by_label[child], by_label[parent], out=by_label[child])
    return np.ascontiguousarray(by_label.T)


def reconciled(log_odds: Floats, graph: LabelGraph) -> Floats:
    """Where a child is above an ancestor, let them meet, nearer the child. Other log-odds do not change."""
    return CHILD_SHARE * above_descendants(log_odds, graph) + (1 - CHILD_SHARE) * below_ancestors(log_odds, graph)


def within_groups(log_odds: Floats, graph: LabelGraph) -> Floats:
    """Lower probabilities until no labels that all exclude each other sum to more than 1.

    Such groups can be too many to list. But if rivals always differ in colour, a group has at most one label of each.
    So a label's probability and its likeliest rival's of each colour bound the sum of any group that it is in.
    """
    rivals = rules_of(graph).rivals
    if not rivals:
        return log_odds
    probabilities = expit(log_odds)
    of_rivals = rivals.of_others_in_group(probabilities, np.add, 0.0)
    crowded = probabilities + probabilities @ rivals.loose + of_rivals > 1
    colours = colours_of(graph)
    starts = rivals.loose.indptr
    for label in np.flatnonzero(crowded.any(axis=0) & (np.diff(starts) > 0)):
        rows = np.flatnonzero(crowded[:, label])
        loose = rivals.loose.indices[starts[label] : starts[label + 1]]
        loose = loose[np.argsort(colours[loose], kind="stable")]
        _, firsts = np.unique(colours[loose], return_index=True)
        of_rivals[rows, label] += np.maximum.reduceat(probabilities[np.ix_(rows, loose)], firsts, axis=1).sum(axis=1)
    lowered = log_odds.copy()
    # Dividing p by p + q leaves odds of p / q.
    lowered[crowded] = np.minimum(log_odds[crowded], log_expit(log_odds[crowded]) - np.log(of_rivals[crowded]))
    return lowered


def as_probabilities(log_odds: Floats) -> Floats:
    """Return the logistic function, which rounding never leaves at exactly ½."""
    return expit(np.copysign(np.maximum(np.abs(log_odds), LEAST_LOG_ODDS), log_odds))


def as_log_odds(probabilities: Floats) -> Floats:
    """Return the logit, which is finite also at 0 and 1."""
    limits = np.finfo(np.float64)
    return logit(np.clip(probabilities, limits.tiny, 1 - limits.epsneg))


def above_descendants(values: Floats, graph: LabelGraph) -> Floats:
    """Each label's maximum over itself and its descendants."""
    by_label = values.T.copy()
    for child, parent in reversed(_top_down(graph)):
        np.maximum(by_label[child], by_label[parent], out=by_label[parent])
    return by_label.T


@lru_cache(maxsize=16)
def colours_of(graph: LabelGraph) -> Ints:
    """A number for each label, which no label that it excludes has."""
    rivals = rules_of(graph).rivals
    colours = nx.greedy_color(nx.Graph(rivals.pairs.tolist()))
    of_loose = [colours.get(label, 0) for label in range(len(graph))]
    return np.where(rivals.group_of == NO_GROUP, of_loose, len(graph) + np.arange(len(graph)))


def _least_of_rivals(factors: Floats, graph: LabelGraph) -> Floats:
    """For factors of at most 1, each label's minimum over all that it excludes, also through their ancestors."""
    inherited = -above_descendants(-factors, graph)
    excluded = rules_of(graph).rivals.loose
    least = rules_of(graph).rivals.of_others_in_group(inherited, np.minimum, 1.0)
    for label in np.flatnonzero((inherited < 1).any(axis=0) & (np.diff(excluded.indptr) > 0)):
        rows = np.flatnonzero(inherited[:, label] < 1)[:, None]
        rivals = excluded.indices[excluded.indptr[label] : excluded.indptr[label + 1]]
        least[rows, rivals] = np.minimum(least[rows, rivals], inherited[rows, label])
    return below_ancestors(least, graph)


def _top_down(graph: LabelGraph) -> list[list[int]]:
    """The (child, parent) pairs, by the depth of the child."""
    rules = rules_of(graph)
    return rules.implications[np.argsort(rules.depths[rules.implications[:, 0]])].tolist()
