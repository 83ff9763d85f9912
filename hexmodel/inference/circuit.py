"""The legal label sets as a circuit of sums and products, and the passes over it for many rows at once.

A *node* stands for some sets of labels, and is a choice among its *terms*. A term is a product of *factors*: labels,
which it makes true, and other nodes, which share no label. Each legal set comes from exactly one way of choosing from
the root down. So with a label's value its score, a term's the sum of its factors' values, and a node's the
log-sum-exp of its terms' values, the root's value is log Z. With the maximum in place of the log-sum-exp, it is the
total of the best set.

The *flow* through a term is the probability that it is chosen. A label's marginal is the sum of its terms' flows.

Arrays here have a row for each label, node or term, and a column for each row of scores.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix

#: The factors of a term. Labels are numbered from 0, and the nodes after them.
Term: TypeAlias = Sequence[int]

#: Rows are taken so many at a time that their working arrays have about this many entries, and stay in cache.
_ENTRIES_AT_ONCE = 2**17
_FEWEST_AT_ONCE = 64
#: `reduceat` takes about as long over this many segments as one more call of NumPy does.
_SEGMENTS_PER_CALL = 100
#: exp(−x) is exactly 0 from here on.
_CERTAIN = 1024.0
#: Sums with a score beyond this lose digits of the others. A round of `moderated` takes those within a factor of
#: `_BAND` of a row's largest, and a label is settled if its marginal is within `_SETTLED` of 0 or 1.
_HUGE = 2.0**16
_BAND = 2.0**10
_SETTLED = 1e-14


class Builder:
    """A circuit in the making. A node's factors are added before it is."""

    def __init__(self, n_labels: int, *, skips_copies: bool = False) -> None:
        self.n_labels = n_labels
        self._skips_copies = skips_copies
        self.nodes: list[Sequence[Term]] = []
        #: The terms and factors so far, to which the cost of a pass is proportional.
        self.size = 0

    def node(self, terms: Sequence[Term]) -> int:
        """Add a choice among some terms, and return its number. A *copy* has one term, which is one other node."""
        if self._skips_copies and len(terms) == len(terms[0]) == 1 and terms[0][0] >= self.n_labels:
            return terms[0][0]
        self.nodes.append(terms)
        self.size += len(terms) + sum(map(len, terms))
        return self.n_labels + len(self.nodes) - 1

    def circuit(self, root: Term) -> "Circuit":
        """Return the nodes that the product `root` needs, in layers."""
        n_labels = self.n_labels
        needed = {self.node([root])}
        for number in reversed(range(n_labels, n_labels + len(self.nodes))):
            if number in needed:
                needed.update(*self.nodes[number - n_labels])
        terms_of = {number: self.nodes[number - n_labels] for number in sorted(needed) if number >= n_labels}
        heights = [0] * (n_labels + len(self.nodes))
        for number, terms in terms_of.items():
            heights[number] = 1 + max((heights[factor] for term in terms for factor in term), default=0)
        order = sorted(terms_of, key=lambda number: (heights[number], len(terms_of[number])))

        renumbered = np.arange(len(heights))
        renumbered[order] = n_labels + np.arange(len(order))
        all_terms = [term for number in order for term in terms_of[number]]
        columns = renumbered[np.fromiter(chain.from_iterable(all_terms), np.int64)]
        starts = np.cumsum([0, *map(len, all_terms)])
        factors = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(all_terms), n_labels + len(order)))
        arities = np.array([len(terms_of[number]) for number in order])
        return Circuit(n_labels, factors, arities, np.array([heights[number] for number in order]))


class Run(NamedTuple):
    """Consecutive nodes of one layer with equally many terms, which makes their terms one rectangular array."""

    nodes: slice
    #: Their terms, counted from the layer's first.
    terms: slice
    arity: int

    def of(self, layer_terms: Floats) -> Floats:
        """Return a view of shape (n_nodes, arity, n_rows)."""
        return layer_terms[self.terms].reshape(-1, self.arity, layer_terms.shape[1])


class Layer(NamedTuple):
    """Nodes of one height, whose factors all lie in earlier layers."""

    terms: slice
    runs: list[Run]
    #: Its nodes, where each one's terms begin, counted from the layer's first, and how many they are.
    nodes: slice
    starts: Ints
    arities: Ints
    #: A row for each term, with 1 at its factors.
    factors: Matrix
    #: The labels and nodes that are factors here, and a row for each with 1 at its terms.
    inputs: Ints
    uses: Matrix


@dataclass(frozen=True, eq=False)
class Circuit:
    """Nodes in order of height, the root last.

    Attributes
    ----------
    factors : sparse array of shape (n_terms, n_labels + n_nodes)
        1 at each term's factors. Each node's terms are consecutive.
    arities, heights : ndarray of shape (n_nodes,)
        Each node's number of terms, and its longest way down to a label.
    """

    n_labels: int
    factors: Matrix
    arities: Ints
    heights: Ints

    @property
    def n_terms(self) -> int:
        return self.factors.shape[0]

    @property
    def n_values(self) -> int:
        """The number of labels and nodes."""
        return self.factors.shape[1]

    @cached_property
    def first_terms(self) -> Ints:
        """Where each node's terms begin, and then where the last node's end."""
        return np.concatenate([[0], np.cumsum(self.arities)])

    @cached_property
    def owners(self) -> Matrix:
        """A row for each node, with 1 at its terms."""
        return sparse.csr_array((np.ones(self.n_terms), np.arange(self.n_terms), self.first_terms))

    @cached_property
    def labels_of_terms(self) -> Matrix:
        """A row for each label, with 1 at its terms. It turns flows into marginals."""
        return self.factors[:, : self.n_labels].T.tocsr()

    @cached_property
    def layers(self) -> list[Layer]:
        """The layers from the bottom up."""
        by_height = groupby(range(len(self.heights)), self.heights.__getitem__)
        return [self._layer(list(nodes)) for _, nodes in by_height]

    def marginals(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return log Z and the marginals, for finite scores of shape (n_rows, n_labels)."""
        log_Z = np.empty(len(scores))
        marginals = np.empty(scores.shape)
        for rows in self.few_at_a_time(len(scores)):
            log_Z[rows], shares = self.upward(scores[rows])
            marginals[rows] = self.downward(shares).T
        return log_Z, marginals

    def flows(self, scores: Floats) -> Floats:
        """Return the flow through each term, with shape (n_terms, n_rows)."""
        _, flows = self.upward(scores)
        self.downward(flows)
        return np.vstack(flows)

    def flows_of_sets(self, true: Bools) -> Floats:
        """Return 1 at the terms that make up each row's legal set, and 0 elsewhere."""
        return self.flows(np.where(true, _CERTAIN, -_CERTAIN))

    def moderated(self, scores: Floats) -> Floats:
        """Return scores with the same distribution, in which a certain label has little more than it needs for that.

        In a sum with 1e30, a score of 2 is lost. One pass can still be trusted about the largest scores, so they are
        settled first, and then the largest of the rest.
        """
        rows = np.flatnonzero(np.abs(scores).max(axis=1) > _HUGE)
        if not len(rows):
            return scores
        scores = scores.copy()
        signs = np.zeros(scores.shape, dtype=np.int8)
        while len(rows):
            _, marginals = self.marginals(scores[rows])
            sizes = np.abs(scores[rows]) * (signs[rows] == 0)
            is_largest = sizes > np.maximum(_HUGE, sizes.max(axis=1, keepdims=True) / _BAND)
            settled = is_largest & (np.minimum(marginals, 1 - marginals) <= _SETTLED)
            signs[rows] += settled * np.where(marginals > 0.5, 1, -1)
            with np.errstate(over="ignore"):
                decisive = 2 * (sizes * ~settled + 1).sum(axis=1) + _CERTAIN  # twice, as rounding may eat the rest
            goes_on = settled.any(axis=1) & np.isfinite(decisive)
            rows = rows[goes_on]
            scores[rows] = np.where(signs[rows] == 0, scores[rows], decisive[goes_on, None] * signs[rows])
        return scores

    def entropy(self, flows: Floats) -> Floats:
        """Return the entropy of the distribution that chooses each node's terms in proportion to their flows."""
        return _entropy_terms(flows) - _entropy_terms(self.owners @ flows)

    def upward(self, scores: Floats) -> tuple[Floats, list[Floats]]:
        """Return log Z and, layer by layer, each term's share of its node."""
        values = np.empty((self.n_values, len(scores)))
        values[: self.n_labels] = scores.T
        unit = _unit(scores)
        if unit != 1:
            values[: self.n_labels] /= unit
        shares = []
        with np.errstate(over="ignore"):  # only where the unit is above 1, and then −∞ and ∞ are the right answers
            for layer in self.layers:
                shares.append(layer.factors @ values)
                for run in layer.runs:
                    values[run.nodes] = _softmax_in_place(run.of(shares[-1]), unit)
            return unit * values[-1], shares

    def downward(self, shares: list[Floats]) -> Floats:
        """Turn the shares into flows in place, and return the marginals, with shape (n_labels, n_rows)."""
        inflows = np.zeros((self.n_values, shares[0].shape[1]))
        inflows[-1] = 1
        for layer, terms in zip(reversed(self.layers), reversed(shares), strict=True):
            for run in layer.runs:
                run.of(terms)[...] *= inflows[run.nodes, None]
            inflows[layer.inputs] += layer.uses @ terms
        return inflows[: self.n_labels]

    def maxima(self, scores: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield, layer by layer, the best total that each term can reach, and beside it that of the term's node.

        No sum may overflow, which `summable` sees to.
        """
        values = np.empty((self.n_values, len(scores)))
        values[: self.n_labels] = scores.T
        for layer in self.layers:
            totals = layer.factors @ values
            best = values[layer.nodes]
            if best.size < _SEGMENTS_PER_CALL * len(layer.runs):
                np.maximum.reduceat(totals, layer.starts, out=best)
            else:
                for run in layer.runs:
                    np.maximum.reduce(run.of(totals), axis=1, out=values[run.nodes])
            yield totals, best.repeat(layer.arities, axis=0)

    def regrets(self, scores: Floats) -> Floats:
        """Return what each term loses against its node's best, with shape (n_terms, n_rows)."""
        unit = _unit(scores)
        with np.errstate(over="ignore"):
            return unit * np.vstack([best - totals for totals, best in self.maxima(scores / unit)])

    def best_sets(self, scores: Floats) -> Bools:
        """Return each row's legal set with the highest total, by taking the first best term from the root down."""
        taken = np.packbits(self._first_best_terms(scores)).reshape(self.n_terms, -1)  # eight rows to a byte
        for layer, users, starts in self._way_down:
            reached = np.bitwise_or.reduceat(taken.take(users, axis=0), starts)
            taken[layer.terms] &= reached.repeat(layer.arities, axis=0)
        true = self._labels_of_bytes @ taken  # a set has each label once, so this sum is a bitwise or
        return np.unpackbits(true).view(bool).reshape(self.n_labels, -1)[:, : len(scores)].T

    def _first_best_terms(self, scores: Floats) -> Bools:
        """Mark one term of each node for each row. Unmarked columns fill up the last byte."""
        is_best = np.zeros((self.n_terms, 8 * math.ceil(len(scores) / 8)), dtype=bool)
        for layer, (totals, best) in zip(self.layers, self.maxima(scores), strict=True):
            np.equal(totals, best, out=is_best[layer.terms, : len(scores)])
        if np.count_nonzero(is_best) > len(self.arities) * len(scores):
            rows, terms = np.divmod(np.flatnonzero(is_best.T), self.n_terms)
            nodes = np.arange(len(self.arities)).repeat(self.arities)[terms]
            later = 1 + np.flatnonzero(np.diff(rows * self.n_values + nodes) == 0)
            is_best[terms[later], rows[later]] = False
        return is_best

    @cached_property
    def _way_down(self) -> list[tuple[Layer, Ints, Ints]]:
        """Each layer below the root, the terms that have its nodes as factors, and where each node's begin."""
        by_factor = self.factors.tocsc()
        way = []
        for layer in reversed(self.layers[:-1]):
            bounds = by_factor.indptr[layer.nodes.start : layer.nodes.stop + 1]
            way.append((layer, by_factor.indices[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0]))
        return way

    @cached_property
    def _labels_of_bytes(self) -> Matrix:
        return self.labels_of_terms.astype(np.uint8)

    def few_at_a_time(self, n_rows: int) -> Iterator[slice]:
        """Cut the rows into slices that one pass should take."""
        step = max(_FEWEST_AT_ONCE, _ENTRIES_AT_ONCE // (self.n_values + self.n_terms))
        return (slice(start, start + step) for start in range(0, n_rows, step))

    def _layer(self, nodes: list[int]) -> Layer:
        first = self.first_terms
        terms = slice(int(first[nodes[0]]), int(first[nodes[-1] + 1]))
        runs = []
        for arity, alike in groupby(nodes, self.arities.__getitem__):
            start, *rest = alike
            stop = start + 1 + len(rest)
            own_terms = slice(int(first[start]) - terms.start, int(first[stop]) - terms.start)
            runs.append(Run(slice(self.n_labels + start, self.n_labels + stop), own_terms, int(arity)))
        factors = self.factors[terms]
        inputs, columns = np.unique(factors.indices, return_inverse=True)
        uses = sparse.csc_array((factors.data, columns, factors.indptr), shape=(len(inputs), factors.shape[0])).tocsr()
        own = slice(runs[0].nodes.start, runs[-1].nodes.stop)
        starts = first[nodes] - terms.start
        return Layer(terms, runs, own, starts, self.arities[nodes], factors, inputs.astype(np.int64), uses)


def summable(scores: Floats) -> Floats:
    """Divide each row whose sums could overflow by a power of two, which changes no best set."""
    if (unit := _unit(scores)) == 1:
        return scores
    too_large = np.abs(scores).max(axis=1, keepdims=True) > np.finfo(np.float64).max / unit
    return np.where(too_large, scores / unit, scores)


def _unit(scores: Floats) -> float:
    """1, or a power of two by which to divide scores whose sums could overflow. Dividing by it is exact."""
    headroom = 4 * 2.0 ** scores.shape[1].bit_length()  # for a sum of all scores, and differences of such sums
    return 1.0 if max(scores.max(), -scores.min()) <= np.finfo(np.float64).max / headroom else headroom


def _softmax_in_place(terms: Floats, unit: float) -> Floats:
    """Replace each node's terms by their shares, and return its log-sum-exp. Values are in multiples of `unit`."""
    peaks = terms.max(axis=1)
    terms -= peaks[:, None]
    if unit != 1:
        terms *= unit
    np.exp(terms, out=terms)
    totals = terms.sum(axis=1)
    terms /= totals[:, None]
    return peaks + np.log(totals) / unit


def _entropy_terms(flows: Floats) -> Floats:
    """−Σ f·log f down each column. It is several times as fast as `scipy.special.entr`."""
    return -np.einsum("ei,ei->i", flows, np.log(np.maximum(flows, np.finfo(np.float64).tiny)))
