"""The graphs to test on: built-in ones, or a user's graph and small parts of it."""

import numpy as np

from hexmodel.arrays import Ints, dense
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules
from hexmodel.graph.toy_graphs import (
    animal_graph,
    chain,
    diamond,
    exclusive_group,
    random_graph,
    random_graph_with_clauses,
    tree,
)

#: Up to this many labels, every pair of legal sets can be tried and the full program is quick to solve.
SMALL = 10
#: The kinds of rule, in the words of `Proof.unproved`.
BOTH = ["implies", "excludes"]


def named_graphs() -> list[LabelGraph]:
    """Return a chain, a tree, a diamond, an exclusive group and the animals."""
    return [chain(4), tree(2, 2), diamond(), exclusive_group(4), animal_graph()]


def built_in_graphs(n_random: int, rng: np.random.Generator) -> list[LabelGraph]:
    """Return the named graphs, and some random ones."""
    return [*named_graphs(), *(random_graph(int(size), rng) for size in rng.integers(3, 9, size=n_random))]


def built_in_graphs_with_clauses(n_random: int, rng: np.random.Generator) -> list[LabelGraph]:
    """Return a tree with exactly one of each family, and some random graphs with clauses."""
    small = tree(2, 2)
    drawn = [random_graph_with_clauses(int(size), rng) for size in rng.integers(3, 9, size=n_random)]
    return [small.with_exactly_one(np.zeros((0, len(small)))), *drawn]


def rules_by_verb(rules: Rules) -> dict[str, Ints]:
    """Return the pairs of labels under "implies" and "excludes", leaving out a kind of rule that has none."""
    both = {"implies": rules.implications, "excludes": rules.exclusions}
    return {verb: pairs for verb, pairs in both.items() if len(pairs)}


def count_rules(rules: Rules) -> int:
    """Count the implications and exclusions."""
    return sum(map(len, rules_by_verb(rules).values()))


def one_rule(graph: LabelGraph, verb: str, pair: Ints) -> LabelGraph:
    """Return one of a graph's rules as a graph of two labels."""
    names = [graph.labels[k] for k in pair]
    return LabelGraph(names, **{verb: [names]})


def separate_rules(verbs: list[str], count: int) -> LabelGraph:
    """Return `count` rules of each kind with no label in common, so that one model holds many cases."""
    pairs = {verb: [(f"{verb[0]}{2 * k}", f"{verb[0]}{2 * k + 1}") for k in range(count)] for verb in verbs}
    return LabelGraph([name for group in pairs.values() for pair in group for name in pair], **pairs)


def sample_parts(graph: LabelGraph, count: int, rng: np.random.Generator) -> list[Ints]:
    """Draw small sets of labels, each grown from one rule. The kinds of rule take turns."""
    kinds = list(rules_by_verb(rules_of(graph)).values())
    if not kinds:
        return [np.arange(min(len(graph), SMALL))]
    return [grow_part(graph, rng.choice(kinds[k % len(kinds)]), rng) for k in range(count)]


def grow_part(graph: LabelGraph, start: Ints, rng: np.random.Generator) -> Ints:
    """Add neighbours to some labels until there are `SMALL`, by implication and by exclusion equally often."""
    kinds = rules_by_verb(rules_of(graph)).values()
    inside = np.isin(np.arange(len(graph)), start)
    while inside.sum() < SMALL:
        leaving = [pairs[inside[pairs[:, 0]] != inside[pairs[:, 1]]] for pairs in kinds]
        if not (leaving := [pairs for pairs in leaving if len(pairs)]):
            break
        inside[rng.choice(leaving[rng.integers(len(leaving))])] = True
    return np.flatnonzero(inside)


def subgraph(graph: LabelGraph, labels: Ints) -> LabelGraph:
    """Return some labels with every pair between them that follows from the whole graph's pairs, and no clause."""
    rules = rules_of(graph)
    names = [graph.labels[k] for k in labels]
    above = rules.ancestors[labels]
    implied = dense(above[:, labels]) & ~np.eye(len(labels), dtype=bool)
    excluded = np.triu(dense(above @ rules.excluded @ above.T))
    implies, excludes = ([(names[i], names[j]) for i, j in np.argwhere(found)] for found in (implied, excluded))
    return LabelGraph(names, implies=implies, excludes=excludes)
