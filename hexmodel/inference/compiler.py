"""Compile a graph's legal sets into a `Circuit`, in two steps.

**Folding** takes the tree-like parts, whose circuit is linear in their labels. A *group* is one label, or several that
all exclude each other and no others. It is *plain* if its labels have the same one parent, or none. A clause is plain
if it says that this parent has a label in some whole plain groups, of which no other clause speaks. From the leaves up,
each plain group is folded into its parent as one more factor.

**Search** takes the labels that are left, which are *tangled*. Each step decides one label, or which of some rivals is
true, and draws the consequences. What is left undecided falls into parts that share no rule, and a part that has been
met before is reused. Labels are decided in the reverse of a minimum-degree elimination order, so the circuit is that
order's junction tree over the legal states alone (Deng et al., ECCV 2014).

Whether a graph fits a limit decides the `tractable_part` that a stored model sums over. So the sizes and the work that
are counted here must not change, unless `merge_twins` is set.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

import numpy as np

from hexmodel.arrays import Ints, Matrix
from hexmodel.graph.rivals import MAX_EXCLUSIONS, NO_GROUP, adjacency
from hexmodel.graph.rules import TOP, Clause, Rules
from hexmodel.inference.circuit import Builder, Circuit, Term

#: The most terms and factors that tangled labels may add to a circuit.
MAX_TANGLE = 500_000
#: In place of the one parent of a label that has several.
_SEVERAL = -2
#: The search may look at this many labels and clauses for each term or factor that the circuit may have.
_WORK_PER_ENTRY = 10
#: The search holds a few bits for each pair of tangled labels, so it takes no more of them than this.
_MAX_TANGLED_LABELS = 50_000
#: The most pairs of a label and an ancestor that are listed. Each takes about 100 bytes on the way.
_MAX_ANCESTORS = 5_000_000


def compile_rules(rules: Rules, max_tangle: int, *, merge_twins: bool = False) -> Circuit | None:
    """Return the circuit of `simplified` rules, or None if tangled labels would add over `max_tangle` to its size."""
    builder = Builder(rules.n_labels)
    folded = Families(rules).fold(builder)
    if merge_twins and folded.labels:
        folded = _with_twins_merged(rules, folded, builder)
    try:
        tangled = _Search(rules, folded, builder, max_tangle).root() if folded.labels else ()
    except _TooTangledError:
        return None
    return builder.circuit([*folded.factors[TOP], *tangled])


def simplified(rules: Rules) -> Rules:
    """Leave out the pairs that follow from others, since they look like a tangle, if finding them is affordable.

    That takes a list of each label's ancestors, which a graph with exclusions has made already to check them.
    """
    return rules if not rules.rivals and has_too_many_ancestors(rules) else rules.sparsest


def has_too_many_ancestors(rules: Rules) -> bool:
    """Whether `rules.ancestors` may not fit in memory. On a chain it is quadratic in the labels."""
    if rules.n_labels**2 <= 2 * _MAX_ANCESTORS:
        return False
    at_most = [1] * rules.n_labels
    for child, parent in _from_the_top(rules):
        at_most[child] = min(at_most[child] + at_most[parent], rules.n_labels)
    return sum(at_most) > _MAX_ANCESTORS


def _from_the_top(rules: Rules) -> list[list[int]]:
    """The implications, each after those of its parent."""
    return rules.implications[np.argsort(rules.depths[rules.implications[:, 0]])].tolist()


@dataclass(frozen=True)
class Folded:
    """What is left of a graph once its plain groups are folded.

    Attributes
    ----------
    factors : list of list of int
        For each label, the factors that stand for its being true: itself and its folded groups. The list after the
        last label's, at `TOP`, holds the top level's folded groups.
    labels, clauses
        Those that are not folded. The labels hold all that they imply and exclude.
    """

    factors: list[list[int]]
    labels: list[int]
    clauses: list[Clause]


class Families:
    """The groups of a graph with no rule to spare, and which of them and of its clauses are plain."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._parent = _sole_parents(rules).tolist()
        group_of = rules.rivals.components()
        n_groups = group_of.max() + 1
        self._group_of = group_of.tolist()
        self._groups: list[list[int]] = [[] for _ in range(n_groups)]
        for label, group in enumerate(self._group_of):
            self._groups[group].append(label)
        n_pairs = (np.bincount(group_of, rules.rivals.counts).astype(np.int64) // 2).tolist()
        self._is_plain = [self._is_plain_group(*pair) for pair in zip(self._groups, n_pairs, strict=True)]

    def plain_clauses(self) -> list[Clause]:
        """Return the clauses that are plain."""
        candidates = [clause for clause in self._rules.clauses if self._covers_plain_groups(clause)]
        mentions = Counter(label for _, any_of in candidates for label in any_of)
        return [clause for clause in candidates if all(mentions[label] == 1 for label in clause[1])]

    def fold(self, builder: Builder) -> Folded:
        """Add the circuit of every plain group that has only plain groups below it."""
        rules = self._rules
        plain = self.plain_clauses()
        clauses = sorted(set(rules.clauses) - set(plain))
        tangled = {label for all_of, any_of in clauses for label in (*all_of, *any_of)}
        tangled.update(label for label, group in enumerate(self._group_of) if not self._is_plain[group])
        tangled.update(rules.implications[np.isin(rules.implications[:, 0], list(tangled)), 1].tolist())

        # A unit is what is folded together: the groups of a plain clause, or one group that is in none.
        covered = {label for _, any_of in plain for label in any_of}
        units: list[tuple[Sequence[int], Clause | None]] = [(clause[1], clause) for clause in plain]
        units += [(group, None) for group in self._groups if group[0] not in covered]
        factors = [[label] for label in range(rules.n_labels)] + [[]]
        for labels, clause in sorted(units, key=lambda unit: -rules.depths[unit[0][0]]):
            parent = self._parent[labels[0]]
            if not tangled.isdisjoint(labels):
                tangled.update(labels, [parent])
                clauses += [clause] if clause else []
            elif clause:
                groups = [[factors[label] for label in self._groups[group]] for group in self._groups_among(labels)]
                factors[parent].append(_at_least_one(groups, builder))
            else:
                factors[parent].append(builder.node([(), *(factors[label] for label in labels)]))
        return Folded(factors, sorted(tangled - {TOP, _SEVERAL}), clauses)

    def _is_plain_group(self, labels: list[int], n_pairs: int) -> bool:
        parents = {self._parent[label] for label in labels}
        return n_pairs == len(labels) * (len(labels) - 1) // 2 and len(parents) == 1 and _SEVERAL not in parents

    def _covers_plain_groups(self, clause: Clause) -> bool:
        all_of, any_of = clause
        groups = self._groups_among(any_of)
        whole = all(self._is_plain[group] for group in groups)
        whole &= sum(len(self._groups[group]) for group in groups) == len(any_of)
        return whole and len(all_of) <= 1 and {self._parent[label] for label in any_of} == set(all_of or [TOP])

    def _groups_among(self, labels: Sequence[int]) -> list[int]:
        return sorted({self._group_of[label] for label in labels})


def _sole_parents(rules: Rules) -> Ints:
    child, parent = rules.implications.T
    parents = np.full(rules.n_labels, TOP)
    parents[child] = parent
    parents[np.bincount(child, minlength=rules.n_labels) > 1] = _SEVERAL
    return parents


def _at_least_one(groups: list[list[list[int]]], builder: Builder) -> int:
    """The node in which some group has a label: the first half has one, or else the second does.

    Subtracting the case of no label from that of any would cancel. Halving keeps the circuit shallow.
    """
    if len(groups) == 1:
        return builder.node(groups[0])
    first = _at_least_one(groups[: len(groups) // 2], builder)
    second = _at_least_one(groups[len(groups) // 2 :], builder)
    second_or_not = builder.node([(), (second,)])
    return builder.node([(first, second_or_not), (second,)])


def _with_twins_merged(rules: Rules, folded: Folded, builder: Builder) -> Folded:
    """Let one tangled label stand for "any of" its twins, so that a large group or a wide clause costs one decision.

    *Twins* have the same parents, the same rivals besides each other, and meet the same clauses. None is a premise, or
    has a tangled child.
    """
    tangled = set(folded.labels)
    parents = defaultdict(list)
    for child, parent in rules.implications.tolist():
        if child in tangled:
            parents[child].append(parent)
    meets = defaultdict(list)
    for number, (_, any_of) in enumerate(folded.clauses):
        for label in any_of:
            meets[label].append(number)
    leaves = tangled.difference(*parents.values(), *(all_of for all_of, _ in folded.clauses))
    rivals = rules.rivals.loose.tolil().rows
    group_of = rules.rivals.group_of.tolist()

    factors = list(folded.factors)
    for are_exclusive in True, False:
        alike = defaultdict(list)
        for label in sorted(leaves & tangled):
            # Twins that exclude each other have the same rivals if each counts as its own, as it does in a group.
            itself = [label] if are_exclusive and group_of[label] == NO_GROUP else []
            excluded = group_of[label], frozenset(rivals[label] + itself)
            alike[tuple(parents[label]), excluded, tuple(meets[label])].append(label)
        for twins in alike.values():
            if len(twins) > 1:
                terms = [factors[label] for label in twins]
                factors[twins[0]] = [_at_least_one([terms] if are_exclusive else [[term] for term in terms], builder)]
                tangled.difference_update(twins[1:])
    clauses = [(all_of, tuple(label for label in any_of if label in tangled)) for all_of, any_of in folded.clauses]
    return Folded(factors, sorted(tangled), clauses)


class _TooTangledError(Exception):
    """The circuit has outgrown its limit."""


class _Part(NamedTuple):
    """Undecided labels, and what is left of the clauses that they have yet to meet."""

    labels: int
    clauses: frozenset[tuple[int, int]]


#: A step yields each part whose node it needs, and is sent that node, or None if the part has no legal state.
_Step: TypeAlias = Generator[_Part, int | None, int | None]


class _Search:
    """The search. Its sets of labels are Python integers, with bit k for the k-th label to be decided."""

    def __init__(self, rules: Rules, folded: Folded, builder: Builder, max_size: int) -> None:
        self._builder = builder
        self._max_size = builder.size + max_size
        self._work_left = _WORK_PER_ENTRY * max_size
        self._nodes: dict[_Part, int | None] = {}
        tangled = np.array(folded.labels)
        rivals = rules.rivals.among(tangled)
        # Putting the labels in order looks at every pair of rivals.
        if len(rivals) > min(self._work_left, MAX_EXCLUSIONS) or len(tangled) > _MAX_TANGLED_LABELS:
            raise _TooTangledError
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
        self._above, self._below = _ancestors_and_descendants(rules, labels)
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
            own: set[tuple[int, int]] = set()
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
            raise _TooTangledError


def _ancestors_and_descendants(rules: Rules, labels: list[int]) -> tuple[list[int], list[int]]:
    """Those of each label among some that hold all that they imply. A label counts as its own."""
    position = {label: k for k, label in enumerate(labels)}
    implications = [(position[child], position[parent]) for child, parent in _from_the_top(rules) if child in position]
    above = [1 << k for k in range(len(labels))]
    below = above.copy()
    for child, parent in implications:
        above[child] |= above[parent]
    for child, parent in reversed(implications):
        below[parent] |= below[child]
    return above, below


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
