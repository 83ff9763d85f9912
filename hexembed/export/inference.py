"""The passes over a graph's `Circuit`."""

from collections.abc import Callable

import numpy as np

from hexembed.decisions.whole_circuit import circuit_for_maxima
from hexembed.export.tensors import Tensor, lists_of, maxima, stacked, sums
from hexmodel.arrays import Ints
from hexmodel.graph import LabelGraph
from hexmodel.inference.circuit import Circuit, Layer
from hexmodel.inference.crf import circuit_of


def sum_product(scores: Tensor, graph: LabelGraph) -> tuple[Tensor, Tensor]:
    """Return log Z and the marginals of equation (2)."""
    return _up_and_down(scores, circuit_of(graph), _softmax)


def map_inference(scores: Tensor, graph: LabelGraph) -> Tensor:
    """Equation (1). One term is chosen at each node, so the set is legal however the sums are rounded."""
    return _up_and_down(scores, circuit_for_maxima(graph), _first_best)[1]


def _softmax(terms: Tensor, owners: Ints) -> tuple[Tensor, Tensor]:
    """Each node's log-sum-exp, and each term's share of it."""
    nodes = lists_of(owners, owners[-1] + 1)
    peaks = maxima(terms, nodes)
    weights = (terms - peaks[owners]).exp()
    totals = sums(weights, nodes)
    return peaks + totals.log(), weights / totals[owners]


def _first_best(terms: Tensor, owners: Ints) -> tuple[Tensor, Tensor]:
    """Each node's maximum, and a share of 1 for the first term that attains it."""
    nodes = lists_of(owners, owners[-1] + 1)
    peaks = maxima(terms, nodes)
    earliness = (terms >= peaks[owners]) * np.arange(len(owners), 0, -1)
    return peaks, earliness >= maxima(earliness, nodes)[owners]


def _up_and_down(
    scores: Tensor, circuit: Circuit, choose: Callable[[Tensor, Ints], tuple[Tensor, Tensor]]
) -> tuple[Tensor, Tensor]:
    """Return the root's value, and the flow into each label."""
    values = scores.finite()
    shares = []
    for layer in circuit.layers:
        nodes, own_shares = choose(sums(values, layer.factors), _owners(layer))
        values = stacked([values, nodes])
        shares.append(own_shares)
    # The flows are those of the last terms, and grow towards the first.
    flows = shares.pop()
    for layer in reversed(circuit.layers[:-1]):
        inflows = sums(flows, circuit.factors[layer.terms.stop :, layer.nodes].T)
        flows = stacked([shares.pop() * inflows[_owners(layer)], flows])
    return nodes, sums(flows, circuit.labels_of_terms)


def _owners(layer: Layer) -> Ints:
    """Each term's node, counted from the layer's first."""
    return np.arange(len(layer.arities)).repeat(layer.arities)
