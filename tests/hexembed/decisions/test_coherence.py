"""Probabilities that agree with the rules and with the decisions."""

from itertools import combinations

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit

from hexembed import LabelGraph, map_inference, marginals
from hexembed.decisions.coherence import agreeing, as_log_odds, within_groups


def random_graph(rng):
    graph = LabelGraph(range(8), implies=[(j, i) for i, j in combinations(range(8), 2) if rng.random() < 0.15])
    return graph.with_sibling_exclusions(rng.random((3, 8)) < 0.25)


def largest_sum(probabilities, graph):
    groups = nx.find_cliques(nx.Graph(graph.excludes))
    return max((probabilities[:, group].sum(axis=1).max() for group in groups), default=0)


def test_a_group_is_scaled_to_one_and_rivals_that_may_coexist_do_not_add_up():
    group = LabelGraph(range(3), excludes=[range(3)])
    assert_allclose(expit(within_groups(logit([[0.8, 0.6, 0.6]]), group)), [[0.4, 0.3, 0.3]])
    star = LabelGraph(range(3), excludes=[(0, 1), (0, 2)])
    assert_allclose(expit(within_groups(logit([[0.6, 0.4, 0.4]]), star)), [[0.6, 0.4, 0.4]])


@given(st.integers(0, 10**6))
def test_no_exclusive_group_sums_to_more_than_one(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng)
    log_odds = rng.normal(size=(50, 8)) * rng.choice([1, 10, 1e6], size=(50, 1))
    lowered = within_groups(log_odds, graph)
    assert (lowered <= log_odds).all()
    assert largest_sum(expit(lowered), graph) <= 1 + 1e-12


@given(st.integers(0, 10**6))
def test_marginals_stay_coherent_when_any_legal_decisions_overrule_them(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng)
    found = marginals(rng.normal(size=(50, 8)) * rng.choice([1, 10, 1e6], size=(50, 1)), graph)
    decisions = map_inference(rng.normal(size=(50, 8)), graph) > 0
    log_odds = agreeing(as_log_odds(found), decisions, graph)
    assert_array_equal(log_odds > 0, decisions)
    assert all((log_odds[:, child] <= log_odds[:, parent]).all() for child, parent in graph.implies)
    assert largest_sum(expit(log_odds), graph.densest()) <= 1 + 1e-12
