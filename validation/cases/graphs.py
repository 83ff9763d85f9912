"""The graphs to test on: every small one, the built-in ones, or a user's graph and small parts of it."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints, as_count, dense
from hexmodel.errors import ProblemTooLargeError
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
from hexmodel.targets import Label

#: Up to this many labels, every pair of legal sets can be tried and the full program is quick to solve.
SMALL = 10
#: The kinds of rule, in the words of `Proof.unproved`.
BOTH = ["implies", "excludes"]
#: With more labels, the number that names a graph would not fit a float.
MAX_LABELS = 6
#: The entries of a graph's matrix. It has every rule that follows, and 0 on the diagonal.
_IMPLIES = 1
_EXCLUDES = 2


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


def count_engaged(graph: LabelGraph, chosen: Bools) -> int:
    """Count the rows that choose a child or an excluded label, and so put a demand on some other label."""
    rules = rules_of(graph)
    return int(chosen[:, np.concatenate([rules.implications[:, 0], rules.exclusions.ravel()])].any(axis=1).sum())


def one_rule(first: Label, verb: str, second: Label) -> LabelGraph:
    """Return a graph of two labels, with this rule between them."""
    rules: dict[str, Any] = {verb: [(first, second)]}
    return LabelGraph([first, second], **rules)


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


def all_graphs(n_labels: int) -> list[LabelGraph]:
    """Return one graph of each kind that has exactly this many labels, from 1 to 6.

    Two graphs are of one kind if, after a renaming of the labels, they have the same legal sets. The graphs have
    implications and exclusions, and every label can be true. Each is the sparsest of its kind, with the labels
    0, 1, … and parents before their children.

    Examples
    --------
    >>> [len(all_graphs(n)) for n in range(1, 6)]
    [1, 3, 11, 63, 518]
    """
    n_labels = as_count(n_labels, "n_labels")
    if n_labels > MAX_LABELS:
        raise ProblemTooLargeError(f"all_graphs lists graphs of up to {MAX_LABELS} labels; got {n_labels}.")
    return [_sparsest(matrix) for matrix in _matrices(n_labels)]


def label_sets(n_labels: int) -> Bools:
    """Return all 2ⁿ label sets, legal or not."""
    return np.array(list(product([False, True], repeat=n_labels)), dtype=bool).reshape(2**n_labels, n_labels)


@cache
def _matrices(n_labels: int) -> tuple[Ints, ...]:
    """Every graph has a label with no child, so each comes from a smaller one by adding such a label."""
    if n_labels == 0:
        return (np.zeros((0, 0), dtype=np.int64),)
    digits = _digits(n_labels)
    kinds: dict[float, Ints] = {}
    for smaller in _matrices(n_labels - 1):
        for matrix in _with_a_leaf(smaller):
            kinds.setdefault((digits @ matrix.ravel()).min(), matrix)
    return tuple(kinds.values())


def _with_a_leaf(smaller: Ints) -> Iterator[Ints]:
    """The new label's ancestors are a legal set. It inherits their rivals, and excludes a rival's descendants."""
    implies = smaller == _IMPLIES
    excludes = smaller == _EXCLUDES
    sets = label_sets(len(smaller))
    is_legal = ~((sets @ implies) & ~sets | (sets @ excludes) & sets).any(axis=1)
    has_descendants = ~((sets @ implies.T) & ~sets).any(axis=1)
    for ancestors, rivals in product(sets[is_legal], sets[has_descendants]):
        if not (rivals & ancestors | (ancestors @ excludes) & ~rivals).any():
            matrix = np.pad(smaller, (0, 1))
            matrix[-1, :-1] = _IMPLIES * ancestors + _EXCLUDES * rivals
            matrix[:-1, -1] = _EXCLUDES * rivals
            yield matrix


def _digits(n_labels: int) -> Floats:
    """For each renaming, the weights that read a matrix as a number in base 3. The least of those names its kind."""
    weights = np.zeros((n_labels, n_labels))
    weights[~np.eye(n_labels, dtype=bool)] = 3.0 ** np.arange(n_labels * (n_labels - 1))
    return np.array([weights[np.ix_(order, order)].ravel() for order in permutations(range(n_labels))])


def _sparsest(matrix: Ints) -> LabelGraph:
    """Leave out each rule that follows from one about a parent."""
    implies = matrix == _IMPLIES
    excludes = matrix == _EXCLUDES
    inherited = implies @ excludes
    return LabelGraph(
        range(len(matrix)),
        implies=np.argwhere(implies & ~(implies @ implies)).tolist(),
        excludes=np.argwhere(np.triu(excludes & ~inherited & ~inherited.T)).tolist(),
    )
