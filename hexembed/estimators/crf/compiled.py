"""One pass of dual coordinate ascent, a row at a time. Importing this module loads numba.

Only speed rests on these loops: any flows give a valid bound, and `ascent` measures the gap without them.
"""

from typing import TypeAlias

import numpy as np
from numba.extending import register_jitable

from hexmodel.arrays import Floats, Ints
from hexmodel.rows.compiled import compiled

#: A CSR matrix: where each row starts, and its entries' columns and values.
Rows: TypeAlias = tuple[Ints, Ints, Floats]
#: A `Circuit`: where each node's terms start, where each term's factors start, and those factors.
Wiring: TypeAlias = tuple[Ints, Ints, Ints]

#: A flow that would change by less than this has no say in the length of the step.
_NEGLIGIBLE = 1e-9
#: Newton's method on the step's length stops once it moves by less than this share, or after so many steps.
_SETTLED = 0.02
_MAX_NEWTON_STEPS = 12


@compiled
def ascend(order: Ints, X: Rows, costs: Floats, circuit: Wiring, flows: Floats, W: Floats) -> None:
    """Move each row's flows towards those of its scores, as far as raises the dual most. `costs` are weight / λ.

    W = Σ cost · x (y − the marginals of the flows)ᵀ is kept in step.
    """
    starts, columns, entries = X
    n_labels = W.shape[1]
    n_nodes = len(circuit[0]) - 1
    values = np.empty(n_labels + n_nodes)
    scores = values[:n_labels]
    direction = np.empty(flows.shape[1])
    in_labels = np.empty(n_labels)
    moving = np.empty((len(direction) + n_nodes, 3))
    for i in order:
        scores[:] = 0
        squared_length = 0.0
        for entry in range(starts[i], starts[i + 1]):
            _add_multiple(scores, entries[entry], W[columns[entry]])
            squared_length += entries[entry] ** 2
        _upward(circuit, values, direction)
        count = _downward(circuit, flows[i], direction, in_labels, moving)
        slope = 0.0
        curvature = 0.0
        for k in range(n_labels):
            slope += in_labels[k] * scores[k]
            curvature += in_labels[k] ** 2
        t = _step_length(slope, costs[i] * squared_length * curvature, moving[:count])
        _add_multiple(flows[i], t, direction)
        for entry in range(starts[i], starts[i + 1]):
            _add_multiple(W[columns[entry]], -t * costs[i] * entries[entry], in_labels)


@register_jitable
def _add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@register_jitable
def _upward(circuit: Wiring, values: Floats, shares: Floats) -> None:
    """Given the labels' values, fill in the nodes', and each term's share of its node."""
    first_terms, first_factors, factors = circuit
    n_nodes = len(first_terms) - 1
    for node in range(n_nodes):
        terms = range(first_terms[node], first_terms[node + 1])
        peak = -np.inf
        for term in terms:
            value = 0.0
            for place in range(first_factors[term], first_factors[term + 1]):
                value += values[factors[place]]
            shares[term] = value
            peak = max(peak, value)
        total = 0.0
        for term in terms:
            shares[term] = np.exp(shares[term] - peak)
            total += shares[term]
        for term in terms:
            shares[term] /= total
        values[node - n_nodes] = peak + np.log(total)


@register_jitable
def _downward(circuit: Wiring, flows: Floats, shares: Floats, in_labels: Floats, moving: Floats) -> int:
    """Turn the shares into the step from `flows` to their own flows, and fill in what it adds to each marginal.

    The entropy is Σ f·log f over the nodes' flows less the same over the terms'. List in `moving` each flow that
    changes, as (sign in that sum, flow, change), and return how many there are.
    """
    first_terms, first_factors, factors = circuit
    n_labels = len(in_labels)
    inflows = np.zeros(len(first_terms) - 1)
    inflows[-1] = 1
    in_labels[:] = 0
    count = 0
    for node in range(len(inflows) - 1, -1, -1):
        before = 0.0
        for term in range(first_terms[node], first_terms[node + 1]):
            flow = shares[term] * inflows[node]
            shares[term] = flow - flows[term]
            before += flows[term]
            for place in range(first_factors[term], first_factors[term + 1]):
                if factors[place] < n_labels:
                    in_labels[factors[place]] += shares[term]
                else:
                    inflows[factors[place] - n_labels] += flow
            count = _listed(moving, count, -1.0, flows[term], shares[term])
        count = _listed(moving, count, 1.0, before, inflows[node] - before)
    return count


@register_jitable
def _listed(moving: Floats, count: int, sign: float, flow: float, change: float) -> int:
    moving[count, 0] = sign
    moving[count, 1] = flow
    moving[count, 2] = change
    return count + (abs(change) > _NEGLIGIBLE)


@register_jitable
def _step_length(slope: float, curvature: float, moving: Floats) -> float:
    """Maximise entropy(t) + slope·t − curvature·t²/2 over 0 < t < 1, by Newton's method within a bracket."""
    low, high = 0.0, 1.0
    t = 1 / (2 + curvature)
    for _ in range(_MAX_NEWTON_STEPS):
        first = slope - t * curvature
        second = -curvature
        for k in range(len(moving)):
            sign = moving[k, 0]
            change = moving[k, 2]
            flow = moving[k, 1] + t * change
            first += sign * change * np.log(flow)
            second += sign * change**2 / flow
        if first > 0:
            low = t
        else:
            high = t
        previous = t
        t -= first / second
        if not low < t < high:
            t = (low + high) / 2
        if abs(t - previous) < _SETTLED * t:
            break
    return t
