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
are counted here must not change, unless the circuit is `for_maxima`.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple, TypeAlias

import networkx as nx
import numpy as np

from hexmodel.arrays import Ints, Matrix
from hexmodel.errors import ProblemTooLargeError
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
#: `_GuidedSearch` looks for components in a subtree of this many labels, and of more for each one that is decided.
_FEW_LABELS = 64
_LABELS_PER_DECIDED = 8
#: It cuts a product of more subtrees than this in two.
_FEW_SUBTREES = 16
#: It leaves uncounted the states of a wider clause or a smaller subtree than these, since it tells few of them apart.
_WIDE_CLAUSE = 8
_SMALL_SUBTREE = 8


def compile_rules(rules: Rules, max_tangle: int, *, for_maxima: bool = False) -> Circuit | None:
    """Return the circuit of `simplified` rules, or None if tangled labels would add over `max_tangle` to its size."""
    builder = Builder(rules.n_labels, skips_copies=for_maxima)
    folded = Families(rules).fold(builder)
    if for_maxima and folded.labels:
        folded = _with_twins_merged(rules, folded, builder)
    search = _GuidedSearch if for_maxima else _Search
    try:
        tangled = search(rules, folded, builder, max_tangle).root() if folded.labels else ()
    except _TooTangledError:
        return None
    return builder.circuit([*folded.factors[TOP], *tangled])


def simplified(rules: Rules) -> Rules:
    """Leave out the pairs that follow from others, since they look like a tangle, unless that takes too long a list."""
    try:
        return rules.sparsest
    except ProblemTooLargeError:
        return rules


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
        if len(folded.labels) > _MAX_TANGLED_LABELS:
            raise _TooTangledError
        labels = self._in_order(rules, folded)
        position = {label: k for k, label in enumerate(labels)}
        self._factors = [folded.factors[label] for label in labels]
        self._clauses = frozenset((_bits(A, position), _bits(B, position)) for A, B in folded.clauses)
        self._rivals, self._neighbours = _rivals_and_neighbours(rules, labels)
        from_the_top = rules.implications[np.argsort(rules.depths[rules.implications[:, 0]])].tolist()
        implications = [(position[child], position[parent]) for child, parent in from_the_top if child in position]
        self._above, self._below = _ancestors_and_descendants(implications, len(labels))
        parents = sum(1 << k for k, below in enumerate(self._below) if below != 1 << k)
        if sum((rivals & parents).bit_count() for rivals in self._rivals) > 2 * MAX_EXCLUSIONS:
            raise _TooTangledError
        # A label excludes what is below its own rivals and those of its ancestors.
        self._excluded = [rivals | _union(self._below, rivals & parents) for rivals in self._rivals]
        for child, parent in implications:
            self._excluded[child] |= self._excluded[parent]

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
            false = (_union(self._below, false) | _union(self._excluded, true)) & undecided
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

    def _in_order(self, rules: Rules, folded: Folded) -> list[int]:
        """Return the labels in the order in which they are decided."""
        if len(rules.rivals.among(np.array(folded.labels))) > min(self._work_left, MAX_EXCLUSIONS):
            raise _TooTangledError
        return [folded.labels[k] for (k,), _ in self._eliminate(rules, folded, in_bulk=False)][::-1]

    def _eliminate(self, rules: Rules, folded: Folded, *, in_bulk: bool) -> Iterator[tuple[list[int], int]]:
        """Take out the label with the fewest neighbours, joining those, until none is left.

        With `in_bulk`, the neighbours that have no others go with it. Yield what goes, the least linked first, and the
        neighbours that stay. Both are by their place in `folded.labels`.
        """
        position = {label: k for k, label in enumerate(folded.labels)}
        _, neighbours = _rivals_and_neighbours(rules, folded.labels)
        for all_of, any_of in folded.clauses:
            together = _bits({*all_of, *any_of}, position)
            for k in _members(together):
                neighbours[k] |= together & ~(1 << k)
        first_degrees = [others.bit_count() for others in neighbours]
        queue = [(degree, k) for k, degree in enumerate(first_degrees)]
        heapq.heapify(queue)
        left = (1 << len(neighbours)) - 1
        while queue:
            degree, k = heapq.heappop(queue)
            if not left >> k & 1 or degree != neighbours[k].bit_count():
                continue
            self._spend(degree)
            bag = neighbours[k] | 1 << k
            going = [other for other in _members(bag) if neighbours[other] | bag == bag] if in_bulk else [k]
            left -= sum(1 << other for other in going)
            for other in _members(bag & left):
                neighbours[other] = (neighbours[other] | bag) & left & ~(1 << other)
                heapq.heappush(queue, (neighbours[other].bit_count(), other))
            yield sorted(going, key=first_degrees.__getitem__), bag & left

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0 or self._builder.size > self._max_size:
            raise _TooTangledError


class _GuidedSearch(_Search):
    """The search, guided by the *elimination tree*, in which a label's parent is its next neighbour to be eliminated.

    No rule joins two of its subtrees. So a step need not look at every undecided label, which on a long graph is
    quadratic. Labels are numbered depth first, which makes each subtree a range of bits. A *clique* of the junction
    tree is some labels that are eliminated together, and their neighbours at that time.
    """

    def root(self) -> Term:
        """Give up at once if the cliques have more states than the circuit may have entries. Counting is quick."""
        in_wide_clauses = reduce(or_, (A | B for A, B in self._clauses if (A | B).bit_count() > _WIDE_CLAUSE), 0)
        stack = sorted([0, *(clique & ~in_wide_clauses for clique in self._cliques)], key=int.bit_count)
        for _ in range(self._max_size - self._builder.size):
            undecided = stack.pop()
            while undecided:
                k = undecided.bit_length() - 1
                stack.append(undecided & ~(self._above[k] | self._excluded[k]))  # the states in which k is true
                undecided &= ~self._below[k]
            if not stack:
                return super().root()
        raise _TooTangledError

    def _in_order(self, rules: Rules, folded: Folded) -> list[int]:
        """Return the order, and keep the cliques, and the labels over and under each in the tree."""
        steps = list(self._eliminate(rules, folded, in_bulk=True))
        eliminated = [k for going, _ in steps for k in going]
        turn = {k: turn for turn, k in enumerate(eliminated)}
        tree = nx.DiGraph()
        for going, separator in reversed(steps):
            nx.add_path(tree, [min(_members(separator), key=turn.__getitem__, default=TOP), *reversed(going)])
        _, *order = nx.dfs_preorder_nodes(tree, TOP)
        position = {k: place for place, k in enumerate(order)}
        edges = [(position[k], position[parent]) for k in order for parent in tree.pred[k] if parent != TOP]
        self._over, self._subtree = _ancestors_and_descendants(edges, len(order))
        large = (step for step in steps if self._subtree[position[step[0][-1]]].bit_count() > _SMALL_SUBTREE)
        self._cliques = [_bits([*going, *_members(separator)], position) for going, separator in large]
        return [folded.labels[k] for k in order]

    def _cases(self, undecided: int) -> list[tuple[int, int]]:
        """Several subtrees are only split. Rivals are decided together only if they are next in turn."""
        first = _lowest(undecided)
        if undecided & ~self._subtree[first]:
            return [(0, 0)]
        others = undecided & ~(self._rivals[first] | 1 << first)
        return super()._cases(undecided % (1 << _lowest(others)) if others else undecided)

    def _split(self, part: _Part) -> Iterator[_Part]:
        """Yield the subtrees, and the components of the small ones."""
        for labels in self._pieces(part.labels):
            self._spend(1 + len(part.clauses))
            piece = _Part(labels, frozenset((A, B) for A, B in part.clauses if (A | B) & labels))
            subtree = self._subtree[_lowest(labels)]
            few = _FEW_LABELS + _LABELS_PER_DECIDED * (subtree & ~labels).bit_count()
            if piece in self._nodes or labels & ~subtree or labels.bit_count() > few:
                yield piece
            else:
                yield from super()._split(piece)

    def _pieces(self, labels: int) -> list[int]:
        """Return the subtrees or, if they are many, those on each side of a round number, which other cases share."""
        subtrees: list[int] = []
        left = labels
        while left and len(subtrees) < _FEW_SUBTREES:
            subtrees.append(left & self._subtree[_lowest(left)])
            left -= subtrees[-1]
        if not left:
            return subtrees
        last = labels.bit_length() - 1
        n_zeros = (_lowest(labels) ^ last).bit_length() - 1
        middle = last >> n_zeros << n_zeros
        over = labels & self._over[middle]
        across = labels & self._subtree[_lowest(over)] if over else 0  # a subtree is never cut
        before = (labels - across) % (1 << middle)
        return [piece for piece in (before, across, labels - across - before) if piece]


def _rivals_and_neighbours(rules: Rules, labels: list[int]) -> tuple[list[int], list[int]]:
    """Those of each label among some. Its neighbours are its rivals, parents and children."""
    group_of = rules.rivals.group_of[labels].tolist()
    groups: dict[int, int] = defaultdict(int)
    for k, group in enumerate(group_of):
        groups[group] |= 0 if group == NO_GROUP else 1 << k
    rivals = [loose | groups[group_of[k]] & ~(1 << k) for k, loose in enumerate(_bitsets(rules.rivals.loose, labels))]
    parents = adjacency(rules.implications, rules.n_labels)
    return rivals, list(map(or_, rivals, _bitsets(parents + parents.T, labels)))


def _ancestors_and_descendants(implications: list[tuple[int, int]], n_labels: int) -> tuple[list[int], list[int]]:
    """Those of each label, from pairs (child, parent) that come after the parent's own. A label counts as its own."""
    above = [1 << k for k in range(n_labels)]
    below = above.copy()
    for child, parent in implications:
        above[child] |= above[parent]
    for child, parent in reversed(implications):
        below[parent] |= below[child]
    return above, below


def _bitsets(matrix: Matrix, labels: list[int]) -> list[int]:
    """The rows of a sparse boolean matrix, among some labels and in their order."""
    among = matrix[labels][:, labels].tocsr()
    columns = among.indices.tolist()
    return [sum(1 << k for k in columns[start:stop]) for start, stop in pairwise(among.indptr.tolist())]


def _bits(labels: Iterable[int], position: dict[int, int]) -> int:
    return sum(1 << position[label] for label in labels)


def _members(bitset: int) -> Iterator[int]:
    while bitset:
        highest = bitset.bit_length() - 1
        yield highest
        bitset ^= 1 << highest


def _lowest(bitset: int) -> int:
    return (bitset & -bitset).bit_length() - 1


def _union(sets: list[int], chosen: int) -> int:
    return reduce(or_, (sets[k] for k in _members(chosen)), 0)
