"""Arrange the labels of a connected graph in a tree of cliques, with each rule inside some clique."""

from dataclasses import dataclass
from typing import TypeAlias

import networkx as nx
import numpy as np
from networkx.algorithms.approximation import treewidth_min_degree

from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph.rules import Rules
from hexmodel.inference.legal_states import legal_states

Bag: TypeAlias = frozenset[int]
#: Up to this many states for each label, one clique is cheaper than the many that triangulation makes.
STATES_PER_LABEL = 32


@dataclass(eq=False)
class Node:
    """A clique's labels, and its place in the tree."""

    labels: Bag
    parent: "Node | None"

    @property
    def separator(self) -> list[int]:
        """The labels shared with the parent."""
        return sorted(self.labels & self.parent.labels) if self.parent else []


def decompose(rules: Rules) -> list[Node]:
    """Return the cliques of a junction tree, parents first."""
    graph = rules.interaction_graph()
    tree = nx.Graph()
    for block in nx.biconnected_components(graph):
        bags = _bags(rules, graph, frozenset(block))
        tree.update(bags)
        # Blocks meet in single labels, so a bag of one label joins them up.
        holder = {label: bag for bag in bags for label in bag}
        tree.add_edges_from((frozenset([label]), bag) for label, bag in holder.items())
    return _rooted(tree, root=frozenset([int(np.argmin(rules.depths))]))


def _bags(rules: Rules, graph: nx.Graph, block: Bag) -> nx.Graph:
    """A tree decomposition of one biconnected block, such as a parent and its exclusive children."""
    if len(block) == 2 or _has_few_states(rules, block):
        return nx.empty_graph([block])
    _, bags = treewidth_min_degree(graph.subgraph(block).copy())
    return bags


def _has_few_states(rules: Rules, block: Bag) -> bool:
    try:
        states, _ = legal_states(rules, np.array(sorted(block)), free=np.ones(len(block), dtype=bool))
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
