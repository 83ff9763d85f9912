"""Small label graphs to teach and test with."""

from collections.abc import Iterable
from contextlib import suppress

import networkx as nx
import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, as_count, dense
from hexmodel.graph.label_graph import LabelGraph, rules_of
from hexmodel.graph.satisfiability import Completer, Demand
from hexmodel.graph.violations import ContradictionError

#: The chance of each possible parent in a random graph.
FOREST_PARENT_RATE = 0.75
DAG_PARENT_RATE = 0.55
#: The shares of sampled rows that try for a second label with its ancestors, and that have no label.
SECOND_LABEL_RATE = 0.3
EMPTY_ROW_RATE = 0.1
#: The share of random clauses that say "this family has a member", and the most premises of the others.
FAMILY_CLAUSE_RATE = 0.4
MAX_PREMISES = 2


def animal_graph() -> LabelGraph:
    """Return eight labels about animals: a DAG (a siamese is a cat and a pet) with exclusions."""
    return LabelGraph(
        ["animal", "pet", "cat", "dog", "bird", "siamese", "lynx", "poodle"],
        implies=[
            *((kind, "animal") for kind in ("pet", "cat", "dog", "bird")),
            *((cat, "cat") for cat in ("siamese", "lynx")),
            *((breed, "pet") for breed in ("siamese", "poodle")),
            ("poodle", "dog"),
        ],
        excludes=[("cat", "dog", "bird"), ("pet", "lynx")],
    )


def chain(n_labels: int) -> LabelGraph:
    """Return the labels 0, 1, … of which each implies the one before it."""
    n_labels = as_count(n_labels, "n_labels")
    return LabelGraph(range(n_labels), implies=[(k, k - 1) for k in range(1, n_labels)])


def exclusive_group(n_labels: int) -> LabelGraph:
    """Return the labels 0, 1, … of which at most one is true."""
    n_labels = as_count(n_labels, "n_labels")
    return LabelGraph(range(n_labels), excludes=[range(n_labels)] if n_labels > 1 else [])


def diamond() -> LabelGraph:
    """Return four labels: 3 implies 1 and 2, which both imply 0."""
    return LabelGraph(range(4), implies=[(1, 0), (2, 0), (3, 1), (3, 2)])


def tree(branching: int, depth: int) -> LabelGraph:
    """Return a full tree without its root, in which siblings exclude each other. The labels count from 1."""
    branching = as_count(branching, "branching")
    depth = as_count(depth, "depth")
    digraph = nx.balanced_tree(branching, depth, create_using=nx.DiGraph).reverse()
    digraph.remove_node(0)
    graph = LabelGraph.from_networkx(digraph)
    return graph.with_sibling_exclusions(np.zeros((0, len(graph))))


def random_graph(
    n_labels: int, rng: np.random.Generator, *, max_parents: int = 2, exclusion_rate: float = 0.3
) -> LabelGraph:
    """Draw a graph in which every label can be true; a forest if `max_parents` is 1.

    Columns are shuffled, so that a parent may come before or after its child.
    """
    order = rng.permutation(n_labels).tolist()
    parent_rate = FOREST_PARENT_RATE if max_parents == 1 else DAG_PARENT_RATE
    implies = []
    for position, child in enumerate(order):
        earlier = rng.permutation(position)
        n_parents = rng.binomial(max_parents, parent_rate)
        implies += [(child, order[k]) for k in earlier[:n_parents]]
    pairs = np.column_stack(np.triu_indices(n_labels, 1))
    ancestors = rules_of(LabelGraph(range(n_labels), implies=implies)).ancestors
    allowed = ~(ancestors.T @ ancestors).toarray()[tuple(pairs.T)]
    excludes = pairs[allowed & (rng.random(len(pairs)) < exclusion_rate)].tolist()
    return LabelGraph(range(n_labels), implies=implies, excludes=excludes)


def random_graph_with_clauses(
    n_labels: int,
    rng: np.random.Generator,
    *,
    max_parents: int = 2,
    exclusion_rate: float = 0.3,
    n_clauses: int = 3,
    max_conclusions: int = 3,
) -> LabelGraph:
    """Draw a `random_graph`, and then up to `n_clauses` clauses, at least one, under which every label can be true."""
    graph = random_graph(n_labels, rng, max_parents=max_parents, exclusion_rate=exclusion_rate)
    families = rules_of(graph).families()

    def with_clause(A: Iterable[int], B: Iterable[int]) -> LabelGraph:
        return LabelGraph(
            graph.labels, implies=graph.implies, excludes=graph.excludes, clauses=[*graph.clauses, (A, B)]
        )

    for _ in range(n_clauses):
        labels = rng.permutation(n_labels).tolist()
        n_premises = rng.integers(MAX_PREMISES + 1)
        n_conclusions = rng.integers(n_premises == 0, max_conclusions + 1)
        clause = labels[:n_premises], labels[n_premises : n_premises + n_conclusions]
        is_of_family = rng.random() < FAMILY_CLAUSE_RATE
        with suppress(ContradictionError):
            graph = with_clause(*(families[rng.integers(len(families))] if is_of_family else clause))
    return graph if graph.clauses else with_clause(*families[0])  # "some top-level label" rules out no label


def sample_rows(
    graph: LabelGraph,
    n_samples: int,
    n_features: int,
    rng: np.random.Generator,
    *,
    noise: float = 0.5,
    every_label: bool = False,
) -> tuple[Floats, Ints]:
    """Draw (X, Y) with legal label sets. Each label shifts its rows in a random direction of its own.

    The labels take turns. With `every_label`, those with no child go first and their first rows are never emptied.
    """
    rules = rules_of(graph)
    is_parent = np.isin(np.arange(len(graph)), rules.implications[:, 1])
    order = np.argsort(is_parent, kind="stable") if every_label else np.arange(len(graph))
    n_protected = np.count_nonzero(~is_parent) if every_label else 0
    turns = rng.permutation(n_samples)
    Y = dense(rules.ancestors[order[turns % len(graph)]])
    richer = Y | dense(rules.ancestors[rng.integers(len(graph), size=n_samples)])
    keep = ~graph.violations(richer) & (rng.random(n_samples) < SECOND_LABEL_RATE)
    Y[keep] = richer[keep]
    Y[(rng.random(n_samples) < EMPTY_ROW_RATE) & (turns >= n_protected)] = False
    if graph.clauses:
        _complete(Y, graph, rng)
    directions = rng.normal(size=(len(graph), n_features))
    X = Y @ directions + noise * rng.normal(size=(n_samples, n_features))
    return X / np.sqrt(n_features), Y.astype(np.int64)


def _complete(Y: Bools, graph: LabelGraph, rng: np.random.Generator) -> None:
    """Add labels at random to the rows that leave a clause unmet."""
    completer = Completer(rules_of(graph))
    for row in np.flatnonzero(graph.violations(Y)):
        last = set(rng.permutation(len(graph))[: len(graph) // 2].tolist())
        found = completer.complete(Demand(np.flatnonzero(Y[row]).tolist()), last=last)
        Y[row, list(found.legal_set or ())] = True
