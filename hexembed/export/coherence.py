"""Probabilities that agree with the graph, and the rules that a set of labels breaks."""

import numpy as np
from scipy import sparse

from hexembed.decisions.coherence import CHILD_SHARE, LEAST_LOG_ODDS, NEAR, SURE, colours_of
from hexembed.export.tensors import Tensor, lists_of, maxima, minima, sums, where
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rivals import Rivals, as_members
from hexmodel.probabilities import exclusive_groups

TINY = float(np.finfo(np.float64).tiny)


def expit(log_odds: Tensor) -> Tensor:
    """onnxruntime's own Sigmoid rounds small probabilities to 0."""
    return 1 / (1 + (-log_odds).exp())


def as_probabilities(log_odds: Tensor) -> Tensor:
    return expit(where(log_odds >= 0, 1, -1) * log_odds.abs().at_least(LEAST_LOG_ODDS))


def as_log_odds(probabilities: Tensor) -> Tensor:
    inside = probabilities.clip(TINY, 1 - np.finfo(np.float64).epsneg)
    return (inside / (1 - inside)).log()


def below_ancestors(values: Tensor, graph: LabelGraph) -> Tensor:
    return minima(values, rules_of(graph).ancestors)


def above_descendants(values: Tensor, graph: LabelGraph) -> Tensor:
    return maxima(values, rules_of(graph).ancestors.T)


def reconciled(log_odds: Tensor, graph: LabelGraph) -> Tensor:
    return CHILD_SHARE * above_descendants(log_odds, graph) + (1 - CHILD_SHARE) * below_ancestors(log_odds, graph)


def on_side(log_odds: Tensor, decisions: Tensor) -> Tensor:
    sides = 2 * decisions - 1
    margins = sides * log_odds
    return sides * where(margins >= NEAR, margins, NEAR / (1 + NEAR - margins))


def agreeing(log_odds: Tensor, decisions: Tensor, graph: LabelGraph) -> Tensor:
    moved = on_side(log_odds, decisions)
    if rivals := rules_of(graph).rivals:
        factors = where(moved > log_odds, expit(-moved) / expit(-log_odds.at_most(SURE)), 1)
        inherited = -above_descendants(-factors, graph)
        # Only a true label is raised, and its rivals are false. So a false label may count itself among its group.
        of_group = minima(minima(inherited, rivals.members.T), rivals.members)
        least = where(decisions, 1, minima(inherited, rivals.loose).at_most(of_group))
        shrinkage = below_ancestors(least, graph)
        moved = where(shrinkage >= 1, moved, as_log_odds(shrinkage * expit(moved)))
    return below_ancestors(moved, graph)


def within_groups(log_odds: Tensor, graph: LabelGraph) -> Tensor:
    if not (rivals := rules_of(graph).rivals):
        return log_odds
    probabilities = expit(log_odds)
    labels, others = rivals.loose.nonzero()
    # A list for each label and each colour among its loose rivals.
    keys, places = np.unique(np.column_stack([labels, colours_of(graph)[others]]), axis=0, return_inverse=True)
    by_colour = sparse.csr_array((np.ones(len(others)), (places.ravel(), others)), (len(keys), len(graph)))
    of_loose = sums(maxima(probabilities, by_colour), lists_of(keys[:, 0], len(graph)))
    of_rivals = of_loose + _of_others_in_group(probabilities, rivals)
    return where(probabilities + of_rivals > 1, log_odds.at_most((probabilities / of_rivals).log()), log_odds)


def shared(probabilities: Tensor, graph: LabelGraph) -> Tensor:
    groups = as_members(exclusive_groups(rules_of(graph).rivals), len(graph))
    if not groups.nnz:
        return probabilities
    owners, members = groups.nonzero()

    def total(of_members: Tensor) -> Tensor:
        return sums(of_members, lists_of(owners, groups.shape[0]))[owners]

    own = probabilities[members]
    stands = (own > 0.5) * (total(own > 0.5) < 2)
    left = 1 - total(own * stands)
    wanted = total(own * (1 - stands))
    factors = where((wanted > left) * (1 - stands), left / wanted, 1)
    return probabilities * minima(factors, lists_of(members, len(graph))).at_most(1)


def _of_others_in_group(values: Tensor, rivals: Rivals) -> Tensor:
    return sums(sums(values, rivals.members.T), rivals.members) - values * rivals.members.sum(axis=1)


def excluded_by(true: Tensor, graph: LabelGraph) -> Tensor:
    """Whether each label has a true rival."""
    rivals = rules_of(graph).rivals
    counts = sums(true, rivals.loose)
    return (counts + _of_others_in_group(true, rivals) if rivals.groups else counts) > 0


def breaks_clause(true: Tensor, graph: LabelGraph) -> Tensor:
    premises, conclusions = rules_of(graph).clause_sides
    return (sums(1 - true, premises) + sums(true, conclusions) < 1).max()


def is_illegal(true: Tensor, graph: LabelGraph) -> Tensor:
    broken = (true * excluded_by(true, graph)).at_least(true > below_ancestors(true, graph)).max()
    return broken.at_least(breaks_clause(true, graph)) if graph.clauses else broken
