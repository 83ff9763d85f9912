from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import chain, diamond, exclusive_group, random_graph, tree
from hexmodel.inference import legal_sets


def test_a_diamond_has_six_sets_smallest_first():
    sets = legal_sets(diamond())
    assert sets.dtype == bool
    assert diamond().decode(sets) == [[], [0], [0, 1], [0, 2], [0, 1, 2], [0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("graph", "count"),
    [(chain(200), 201), (exclusive_group(200), 201), (tree(3, 4), 121), (LabelGraph(range(16)), 2**16)],
)
def test_the_work_follows_the_number_of_sets_and_not_of_labels(graph, count):
    assert legal_sets(graph).shape == (count, len(graph))


@given(st.integers(1, 10), st.integers(0, 2**32))
def test_each_legal_set_is_listed_once(n_labels, seed):
    graph = random_graph(n_labels, np.random.default_rng(seed))
    every = np.array(list(product([False, True], repeat=n_labels)))
    assert sorted(legal_sets(graph).tolist()) == every[~graph.violations(every)].tolist()


@pytest.mark.parametrize(("n_labels", "limit"), [(17, "100,000"), (2_000, "50,000"), (20_000, "5,000")])
def test_too_many_sets_are_refused(n_labels, limit):
    with pytest.raises(ProblemTooLargeError, match=f"more than {limit} legal states"):
        legal_sets(LabelGraph(range(n_labels)))
