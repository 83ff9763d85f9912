"""The circuit of the labels that are not tree-like, by exhaustive search with memory.

Each step decides one label, or which of some rivals is true, and draws the consequences. What is left undecided falls
into parts that share no rule, and a part that has been met before is reused. Labels are decided in the reverse of a
minimum-degree elimination order, so this is sum-product on that order's junction tree, over the legal states alone.

Sets of labels are Python integers, with bit k for the k-th label to be decided.
"""

import heapq
from collections.abc import Generator, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

import numpy as np

from hexmodel.arrays import Matrix
from hexmodel.crf.circuit import Builder, Term
from hexmodel.crf.families import Folded
from hexmodel.graph.rivals import adjacency
from hexmodel.graph.rules import Rules

#: The search may look at this many labels and clauses for each term or factor that the circuit may have.
_WORK_PER_ENTRY = 10

_Clause: TypeAlias = tuple[int, int]


class TooTangledError(Exception):
    """The circuit has outgrown its limit."""


class _Part(NamedTuple):
    """Undecided labels, and what is left of the clauses that they have yet to meet."""

    labels: int
    clauses: frozenset[_Clause]


#: A step yields each part whose node it needs, and is sent that node, or None if the part has no legal state.
_Step: TypeAlias = Generator[_Part, int | None, int | None]


def search(rules: Rules, folded: Folded, builder: Builder, max_size: int) -> Term:
    """Add the circuit of the labels that are not folded, and return the factors of its root."""
    return _Search(rules, folded, builder, max_size).root() if folded.labels else ()


class _Search:
    def __init__(self, rules: Rules, folded: Folded, builder: Builder, max_size: int) -> None:
        self._builder = builder
        self._max_size = builder.size + max_size
        self._work_left = _WORK_PER_ENTRY * max_size
        self._nodes: dict[_Part, int | None] = {}
        tangled = np.array(folded.labels)
        rivals = rules.rivals.among(tangled)
        if len(rivals) > self._work_left:  # putting the labels in order looks at every pair
            raise TooTangledError
        one_way = adjacency(tangled[rivals.written_out()], rules.n_labels)
        excluded = one_way + one_way.T
        parents = adjacency(rules.implications, rules.n_labels)
        linked = excluded + parents + parents.T
        labels = self._in_order(folded, linked)
        bit = {label: 1 << k for k, label in enumerate(labels)}
        self._factors = [folded.factors[label] for label in labels]
        self._clauses = frozenset((sum(bit[k] for k in A), sum(bit[k] for k in B)) for A, B in folded.clauses)
        self._neighbours = _bitsets(linked, labels)
        self._rivals = _bitsets(excluded, labels)
        self._above = _bitsets(rules.ancestors, labels)
        self._below = _bitsets(rules.ancestors.T.tocsr(), labels)
        self._below_rivals = [_union(self._below, rivals) for rivals in self._rivals]

    def root(self) -> Term:
        """Run the steps on a stack of our own, since they may nest as deep as there are labels."""
        everything = _Part((1 << len(self._factors)) - 1, self._clauses)
        stack: list[tuple[_Part | None, _Step]] = [(None, self._choose(everything, [(0, 0)]))]
        node = None
        while stack:
            part, step = stack[-1]
            try:
                needed = step.send(node)
            except StopIteration as finished:
                node = finished.value
                if part is not None:
                    self._nodes[part] = node
                stack.pop()
            else:
                stack.append((needed, self._choose(needed, self._cases(needed.labels))))
                node = None
        assert node is not None  # a LabelGraph has a legal set
        return (node,)

    def _cases(self, undecided: int) -> list[tuple[int, int]]:
        """As (true, false): each of some rivals that all exclude each other, and then none of them."""
        clique = []
        while undecided:
            clique.append(undecided & -undecided)
            undecided &= self._rivals[clique[-1].bit_length() - 1]
        return [(0, sum(clique)), *((label, 0) for label in clique)]

    def _choose(self, part: _Part, cases: list[tuple[int, int]]) -> _Step:
        """Add the node with a term for each case that leaves a legal state."""
        terms = []
        for case in cases:
            if (decided := self._propagate(part, *case)) is None:
                continue
            true, rest = decided
            term = [factor for label in _members(true) for factor in self._factors[label]]
            for needed in self._split(rest):
                node = self._nodes[needed] if needed in self._nodes else (yield needed)
                if node is None:
                    break
                term.append(node)
            else:
                terms.append(term)
        self._spend(0)
        return self._builder.node(terms) if terms else None

    def _propagate(self, part: _Part, true: int, false: int) -> tuple[int, _Part] | None:
        """Return the labels that must now be true and what is left undecided, or None if a rule is broken."""
        undecided, clauses = part
        all_true = 0
        while True:
            true = _union(self._above, true) & undecided
            false = (_union(self._below, false) | _union(self._below_rivals, true)) & undecided
            if true & false:
                return None
            all_true |= true
            undecided &= ~(true | false)
            self._spend(1 + len(clauses))
            clauses = frozenset((A & undecided, B & undecided) for A, B in clauses if not (A & false or B & true))
            if (0, 0) in clauses:
                return None
            # A clause with one label left decides it.
            true = reduce(or_, (B for A, B in clauses if not A and B.bit_count() == 1), 0)
            false = reduce(or_, (A for A, B in clauses if not B and A.bit_count() == 1), 0)
            if not (true or false):
                return all_true, _Part(undecided, clauses)

    def _split(self, part: _Part) -> Iterator[_Part]:
        """Yield the connected components."""
        left, clauses = part
        self._spend(left.bit_count())
        while left:
            component = frontier = left & -left
            own: set[_Clause] = set()
            while frontier:
                self._spend(len(clauses))
                met = {(A, B) for A, B in clauses if (A | B) & frontier}
                clauses -= met
                own |= met
                reached = reduce(or_, (A | B for A, B in met), _union(self._neighbours, frontier))
                frontier = reached & left & ~component
                component |= frontier
            left &= ~component
            yield _Part(component, frozenset(own))

    def _in_order(self, folded: Folded, linked: Matrix) -> list[int]:
        """Eliminate the label with the fewest neighbours, joining those, until none is left. Return the reverse."""
        position = {label: k for k, label in enumerate(folded.labels)}
        neighbours = _bitsets(linked, folded.labels)
        for all_of, any_of in folded.clauses:
            together = sum(1 << position[label] for label in {*all_of, *any_of})
            for k in _members(together):
                neighbours[k] |= together & ~(1 << k)
        queue = [(others.bit_count(), k) for k, others in enumerate(neighbours)]
        heapq.heapify(queue)
        eliminated: dict[int, None] = {}
        while queue:
            degree, k = heapq.heappop(queue)
            if k in eliminated or degree != neighbours[k].bit_count():
                continue
            eliminated[k] = None
            self._spend(degree)
            for other in _members(neighbours[k]):
                neighbours[other] = (neighbours[other] | neighbours[k]) & ~(1 << k | 1 << other)
                heapq.heappush(queue, (neighbours[other].bit_count(), other))
        return [folded.labels[k] for k in reversed(eliminated)]

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0 or self._builder.size > self._max_size:
            raise TooTangledError


def _bitsets(matrix: Matrix, labels: list[int]) -> list[int]:
    """The rows of a sparse boolean matrix, among some labels and in their order."""
    among = matrix[labels][:, labels].tocsr()
    return [sum(1 << k for k in row.tolist()) for row in np.split(among.indices, among.indptr[1:-1])]


def _members(bitset: int) -> Iterator[int]:
    while bitset:
        highest = bitset.bit_length() - 1
        yield highest
        bitset ^= 1 << highest


def _union(sets: list[int], chosen: int) -> int:
    return reduce(or_, (sets[k] for k in _members(chosen)), 0)
