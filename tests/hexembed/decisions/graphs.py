"""Small random graphs, whose legal sets can be listed."""

from contextlib import suppress
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from hexembed import LabelGraph, LabelGraphError

seeds = st.integers(0, 10**6)


def tree(rng, n_labels=7):
    """Each family is free, exclusive, or under exactly one. Columns are in no order."""
    labels = [f"l{k}" for k in range(n_labels)]
    families = {}
    for k, label in enumerate(labels):
        parent = rng.integers(-1, k)
        families.setdefault((labels[parent],) if parent >= 0 else (), []).append(label)
    kinds = {parent: rng.integers(3) for parent in families}
    return LabelGraph(
        rng.permutation(labels).tolist(),
        implies=[(child, parent[0]) for parent, children in families.items() if parent for child in children],
        excludes=[children for parent, children in families.items() if kinds[parent] and len(children) > 1],
        clauses=[(parent, children) for parent, children in families.items() if kinds[parent] == 2],
    )


def tangle(rng, n_labels=7, n_clauses=0):
    """Any implications, exclusions and clauses that are not contradictory."""
    pairs = np.array(list(combinations(range(n_labels), 2)))
    while True:
        kinds = rng.random(len(pairs))
        sides = [np.split(rng.permutation(n_labels)[:3], [rng.integers(4)]) for _ in range(n_clauses)]
        with suppress(LabelGraphError):
            return LabelGraph(
                rng.permutation(n_labels), implies=pairs[kinds < 0.2], excludes=pairs[kinds > 0.8], clauses=sides
            )


def any_probabilities(rng, graph, n_rows=20):
    """With ties, and exact zeros and ones."""
    return np.clip(rng.uniform(-0.2, 1.2, (n_rows, len(graph))), 0, 1).round(1)
