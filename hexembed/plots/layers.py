"""Lay a label graph out in layers with few crossings, after Sugiyama, Tagawa and Toda."""

from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from hexmodel.arrays import Floats, Ints
from hexmodel.graph.rules import Rules

SWEEPS = 6


@dataclass(frozen=True, eq=False)
class Layers:
    """A place for each node. The labels come first; the other nodes keep a row free for a rule to pass through.

    Attributes
    ----------
    depths, rows : ndarray of shape (n_nodes,)
        Rows in one layer are at least 1 apart, and the first is 0.
    implications, exclusions : list of lists of nodes
        The route of each rule between different layers, from its shallower label to its deeper one.
    """

    depths: Ints
    rows: Floats
    implications: list[list[int]]
    exclusions: list[list[int]]


def lay_out(rules: Rules) -> Layers:
    """Give each label the layer of its depth, and a row near its neighbours. A forest has no crossing."""
    depths = rules.depths.tolist()
    implications = [_route(i, j, depths) for i, j in rules.implications.tolist()]
    exclusions = [_route(i, j, depths) for i, j in rules.exclusions.tolist() if depths[i] != depths[j]]
    links = _links(len(depths), implications + exclusions)
    hierarchy = _links(len(depths), implications)
    rivals = _links(len(depths), rules.exclusions.tolist())
    group = {node: min(part) for part in nx.connected_components(rivals) for node in part}
    layers: list[list[int]] = [[] for _ in range(max(depths) + 1)]
    for node in sorted(links, key=group.__getitem__):
        layers[depths[node]].append(node)
    orders = [*_sweeps(layers, hierarchy), *_sweeps(layers, links)]
    best = min(orders, key=lambda order: (_crossings(order, hierarchy), _crossings(order, links)))
    return Layers(np.array(depths), _rows(best, links), implications, exclusions)


def _route(i: int, j: int, depths: list[int]) -> list[int]:
    """Return the nodes from one label to the other, adding one to `depths` for each layer between them."""
    start, end = sorted((i, j), key=depths.__getitem__)
    first = len(depths)
    depths.extend(range(depths[start] + 1, depths[end]))
    return [start, *range(first, len(depths)), end]


def _links(n_nodes: int, routes: list[list[int]]) -> nx.Graph:
    links = nx.empty_graph(n_nodes)
    links.add_edges_from(step for route in routes for step in pairwise(route))
    return links


def _barycenters(layer: list[int], other: list[int], links: nx.Graph, rows: Floats) -> Floats:
    """Return the mean row of each node's neighbours in the other layer, or NaN if it has none."""
    among = set(other)
    neighbours = ([rows[k] for k in links[node] if k in among] for node in layer)
    return np.array([sum(found) / len(found) if found else np.nan for found in neighbours])


def _ranks(layers: list[list[int]]) -> Floats:
    ranks = np.empty(sum(map(len, layers)))
    for layer in layers:
        ranks[layer] = np.arange(len(layer))
    return ranks


def _sweeps(layers: list[list[int]], links: nx.Graph) -> list[list[list[int]]]:
    """Sort each layer by its neighbours in the last, down and up in turn. Return the order after each pass."""
    layers = [list(layer) for layer in layers]
    ranks = _ranks(layers)
    orders = []
    for sweep in range(SWEEPS):
        for fixed, layer in pairwise(layers[:: -1 if sweep % 2 else 1]):
            barycenters = _barycenters(layer, fixed, links, ranks)
            nodes = np.array(layer)
            linked = np.flatnonzero(~np.isnan(barycenters))
            nodes[linked] = nodes[linked[np.argsort(barycenters[linked], kind="stable")]]
            layer[:] = nodes.tolist()
            ranks[layer] = np.arange(len(layer))
        orders.append([list(layer) for layer in layers])
    return orders


def _crossings(layers: list[list[int]], links: nx.Graph) -> int:
    ranks = _ranks(layers)
    count = 0
    for upper, lower in pairwise(layers):
        edges = np.array(list(nx.edge_boundary(links, upper, lower)), dtype=np.int64).reshape(-1, 2)
        a, b = ranks[edges].T
        count += int(np.sum((a[:, None] < a) & (b[:, None] > b)))
    return count


def _rows(layers: list[list[int]], links: nx.Graph) -> Floats:
    """Keep the order, fill the fullest layer evenly, and move the others as near their neighbours as they fit."""
    rows = _ranks(layers)
    fullest = int(np.argmax([len(layer) for layer in layers]))
    for fixed, layer in [*pairwise(layers[fullest:]), *pairwise(layers[fullest::-1])]:
        steps = np.arange(len(layer))
        shifts = _barycenters(layer, fixed, links, rows) - steps
        linked = ~np.isnan(shifts)
        shifts = isotonic_regression(np.interp(steps, steps[linked], shifts[linked])).x
        rows[layer] = steps + np.clip(shifts, 0, len(layers[fullest]) - len(layer))
    return rows
