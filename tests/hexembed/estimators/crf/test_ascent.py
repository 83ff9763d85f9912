"""Coordinate ascent along a path of λ, against the optimum that L-BFGS certifies."""

from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from hexembed import CRFClassifier
from hexembed.estimators.crf.ascent import Ascent
from hexmodel.graph import toy_graphs
from hexmodel.inference.crf import circuit_of
from hexmodel.problem import prepared


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_under_a_weaker_penalty_it_goes_on_with_a_valid_bound_and_a_head_start(seed):
    rng = np.random.default_rng(seed)
    graph = toy_graphs.random_graph_with_clauses(6, rng)
    _, Y = toy_graphs.sample_rows(graph, 200, 4, rng)
    X = sparse.random_array((200, 2000), density=0.01, rng=rng) / 3
    weights = 1 + np.arange(200) % 3
    clf = CRFClassifier(graph, regularization=1 / 16, tol=1e-9, fit_intercept=False)
    optimum = clf.fit(X, Y, sample_weight=weights).solution_.objective

    samples = prepared(X, Y, weights, graph, fit_intercept=False)
    fresh, resumed = (Ascent(samples.blocks, circuit_of(graph), (samples.basis.shape[1], len(graph))) for _ in range(2))
    list(islice(resumed.passes(1 / 4, rng), 5))
    first, *_, last = iterates = list(islice(resumed.passes(1 / 16, rng), 40))

    assert all(iterate.bound <= optimum for iterate in iterates)
    assert (last.bound, last.objective) == pytest.approx((optimum, optimum), rel=1e-4)
    assert first.objective < next(fresh.passes(1 / 16, rng)).objective
