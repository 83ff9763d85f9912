"""Arrange the labels of a connected graph in a tree of cliques, with each rule inside some clique."""

from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import networkx as nx
import numpy as np
from networkx.algorithms.approximation import treewidth_min_degree

from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph.rivals import NO_GROUP, n_pairs_in
from hexmodel.graph.rules import Rules
from hexmodel.inference.legal_states import legal_states

Bag: TypeAlias = frozenset[int]
#: Up to this many states for each label, one clique is cheaper than the many that triangulation makes.
STATES_PER_LABEL = 32
#: Triangulation writes out the groups of a block, up to this many pairs.
MAX_GROUP_PAIRS = 200_000


@dataclass(eq=False)
class Node:
    """A clique's labels, and its place in the tree."""

    labels: Bag
    parent: "Node | None"

    @property
    def separator(self) -> list[int]:
        """The labels shared with the parent."""
        return sorted(self.labels & self.parent.labels) if self.parent else []


def decompose(rules: Rules, anchor: int | None = None) -> list[Node]:
    """Return the cliques of a junction tree, parents first. The label `anchor`, if given, is the root by itself."""
    graph = rules.interaction_graph()
    tree = nx.Graph()
    for block in nx.biconnected_components(graph):
        bags = _bags(rules, graph, frozenset(block))
        tree.update(bags)
        # Blocks meet in single labels, so a bag of one label joins them up.
        holder = {label: bag for bag in bags for label in bag}
        tree.add_edges_from((frozenset([label]), bag) for label, bag in holder.items())
    if anchor is None:
        return _rooted(tree, root=frozenset([int(np.argmin(rules.depths))]))
    root = Node(frozenset([anchor]), None)
    nodes = _rooted(tree, root.labels)
    nodes[0].parent = root
    return [root, *nodes]


def _bags(rules: Rules, graph: nx.Graph, block: Bag) -> nx.Graph:
    """A tree decomposition of one biconnected block, such as a parent and its exclusive children."""
    if len(block) == 2 or _is_one_group(rules, block) or has_few_states(rules, block):
        return nx.empty_graph([block])
    linked = graph.subgraph(block).copy()
    labels = np.array(sorted(block))
    groups = rules.rivals.among(labels).groups
    if sum(n_pairs_in(len(group)) for group in groups) > MAX_GROUP_PAIRS:
        raise ProblemTooLargeError(
            f"{len(block):,} labels are tangled with large exclusive groups, which is too many for a junction tree. "
            'Use method="auto" or "milp".'
        )
    for group in groups:
        linked.add_edges_from(combinations(labels[group].tolist(), 2))
    for A, B in rules.clauses_within(block):
        linked.add_edges_from(combinations(A + B, 2))
    _, bags = treewidth_min_degree(linked)
    return bags


def _is_one_group(rules: Rules, block: Bag) -> bool:
    """Whether a block is one exclusive group and at most one more label, and so has two states a label at most."""
    groups = rules.rivals.group_of[list(block)]
    return bool(groups.max() != NO_GROUP and np.count_nonzero(groups != groups.max()) <= 1)


def has_few_states(rules: Rules, block: Bag, *, maximal_only: bool = True) -> bool:
    """Whether some labels are best kept in one clique. With `maximal_only`, optional labels shorten the count."""
    try:
        states, _ = legal_states(rules, np.array(sorted(block)), free=np.full(len(block), maximal_only))
    except ProblemTooLargeError:
        return False
    return len(states) <= STATES_PER_LABEL * len(block)


def _rooted(tree: nx.Graph, root: Bag) -> list[Node]:
    """Root a tree of bags, merging neighbours of which one contains the other."""
    nodes = [Node(root, None)]
    node_of = {root: nodes[0]}
    for above, bag in nx.bfs_edges(tree, root):
        node = node_of[above]
        if node.labels <= bag:
            node.labels = bag
        elif not bag <= node.labels:
            node = Node(bag, parent=node)
            nodes.append(node)
        node_of[bag] = node
    return nodes
