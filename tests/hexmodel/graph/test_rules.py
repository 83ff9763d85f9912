"""What follows from the rules can be quadratic in the labels, so it is listed only up to a limit."""

import tracemalloc

import numpy as np
import pytest

from hexembed import LabelGraph, ProblemTooLargeError
from hexmodel.graph.toy_graphs import chain


def test_the_ancestors_of_a_long_chain_are_refused_in_little_memory():
    graph = chain(10_000)
    assert graph.sparsest() == graph
    tracemalloc.start()
    try:
        with pytest.raises(ProblemTooLargeError, match="10,000 labels on 10,000 levels"):
            graph.close(np.zeros((1, 10_000)))
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()


def test_a_chain_within_the_limit_is_closed():
    assert chain(2000).close(np.eye(1, 2000, 1499)).sum() == 1500


def test_the_densest_graph_of_two_large_exclusive_branches_is_refused():
    graph = LabelGraph(range(12_000), implies=[(k, k % 2) for k in range(2, 12_000)], excludes=[(0, 1)])
    with pytest.raises(ProblemTooLargeError, match="all the exclusions"):
        graph.densest()
