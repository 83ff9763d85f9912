import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed import read_dataset, read_graph
from hexembed.data.pruning import subgraph
from hexmodel.graph import rules_of
from hexmodel.graph.toy_graphs import random_graph_with_clauses
from hexmodel.inference import legal_sets


@given(st.integers(0, 2**32).map(np.random.default_rng))
def test_what_obeyed_the_whole_obeys_the_part_and_no_clause_goes_in_silence(rng):
    graph = random_graph_with_clauses(8, rng, n_clauses=5)
    columns = np.unique(rules_of(graph).ancestors[rng.integers(8, size=5)].indices)
    said = []
    part = subgraph(graph, columns, said.append)
    assert not part.violations(legal_sets(graph)[:, columns]).any()
    whole = {(A, B) for A, B in graph.clauses if set(A + B) <= set(part.labels)}
    assert whole <= set(part.clauses)
    assert bool(said) == (len(whole) < len(graph.clauses))


def test_a_cut_label_counts_as_its_ancestor(write):
    rules = (
        "cat, dog => pet\nlynx, fox => wild\npet => one of: cat, dog\nany of: pet, lynx, fox\nwild => any of: lynx, fox"
    )
    graph = read_graph(write(rules, "g.hex"))
    with pytest.warns(UserWarning, match=r"rows\.csv: .* drops 1 clause and weakens 1"):
        data = read_dataset(write("x,label\n1,cat\n2,dog\n3,fox\n", "rows.csv"), graph=graph, prune=True)
    assert data.graph.clauses == (((), ("pet", "fox", "wild")), (("pet",), ("cat", "dog")))
