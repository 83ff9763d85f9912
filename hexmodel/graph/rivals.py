"""Which labels exclude each other, with a large exclusive group kept as a group and never as its g²/2 pairs.

A pair of labels is a row of two column numbers.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from hexmodel.arrays import Bools, Floats, Ints, Matrix, frozen
from hexmodel.errors import LabelGraphError

#: The most pairs that are ever written out at once.
MAX_EXCLUSIONS = 5_000_000
#: A group of up to this many labels is held as its pairs, which are few.
SMALL_GROUP = 32
#: So is one of up to this many that other exclusions touch, since its pairs show which cliques they form together.
SMALL_TANGLED_GROUP = 256
#: Training gives each pair of the groups its own row, and its own β, up to this many pairs.
MAX_LISTED_PAIRS = 100_000
#: In place of the group of a label that is in none.
NO_GROUP = -1


class TooManyPairsError(LabelGraphError):
    """Something needs every pair of exclusive labels, and they are too many."""


def as_pairs(pairs: object) -> Ints:
    """Return index pairs as a sorted, read-only array of shape (n_pairs, 2) with no repeats."""
    array = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
    # Each pair as one number, since those sort far faster than rows.
    width = array.max(initial=0) + 1
    codes = np.unique(array[:, 0] * width + array[:, 1])
    return frozen(np.column_stack(np.divmod(codes, width)))


def n_pairs_in(size: Any) -> Any:
    """Return the number of pairs in a group of this size, or in each of several."""
    return size * (size - 1) // 2


def pairs_within(groups: Sequence[Sequence[int] | Ints]) -> Ints:
    """Return every pair (i, j), i < j, that lies in one group."""
    count = sum(n_pairs_in(len(group)) for group in groups)
    if count > MAX_EXCLUSIONS:
        raise TooManyPairsError(
            f"The exclusive groups make {count:,} pairs of labels. This step needs each of them, and the limit is "
            f"{MAX_EXCLUSIONS:,}. Split the largest group ({max(map(len, groups)):,} labels) under new parents, or "
            "leave out rare labels. CRFClassifier (--method crf) and map_inference need no pairs."
        )
    # Groups of two may number millions, so they are converted all at once.
    pairs = [np.array([group for group in groups if len(group) == 2], dtype=np.int64).reshape(-1, 2)]
    for group in groups:
        if len(group) > 2:
            positions = np.column_stack(np.triu_indices(len(group), 1))
            pairs.append(np.asarray(group)[positions])
    return as_pairs(np.sort(np.vstack(pairs), axis=1))


def pairs_across(split_groups: Sequence[Sequence[Ints]]) -> Ints:
    """Return every pair (i, j), i < j, whose labels lie in different parts of one group."""
    count = sum(
        n_pairs_in(sum(map(len, parts))) - sum(n_pairs_in(len(part)) for part in parts) for parts in split_groups
    )
    if count > MAX_EXCLUSIONS:
        raise TooManyPairsError(
            f"The exclusions overlap so much that {count:,} pairs of labels lie in no one group, and the limit is "
            f"{MAX_EXCLUSIONS:,}. Let large groups share fewer labels, or leave out rare labels."
        )
    pairs = [np.zeros((0, 2), dtype=np.int64)]
    for parts in split_groups:
        later = np.concatenate(parts)
        for part in parts[:-1]:
            later = later[len(part) :]
            pairs.append(np.column_stack([np.repeat(part, len(later)), np.tile(later, len(part))]))
    return as_pairs(np.sort(np.vstack(pairs), axis=1))


def adjacency(pairs: Ints, n_labels: int) -> Matrix:
    """Return sparse booleans with an entry at each pair."""
    ones = np.ones(len(pairs), dtype=bool)
    return sparse.csr_array((ones, (pairs[:, 0], pairs[:, 1])), shape=(n_labels, n_labels))


def as_members(sets: Sequence[Sequence[int] | Ints], n_labels: int) -> Matrix:
    """Return sparse booleans with a row for each of some sets of labels."""
    columns = np.fromiter(chain.from_iterable(sets), np.int64)
    starts = np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape=(len(sets), n_labels))


def entries(matrix: Matrix, rows: Ints, columns: Ints) -> Bools:
    """Return the entries (rows[k], columns[k]) of a sparse boolean matrix."""
    matrix.sort_indices()
    return matrix[rows, columns].astype(bool) if len(rows) else np.zeros(0, dtype=bool)


@dataclass(frozen=True, eq=False)
class Rivals:
    """The exclusions between labels 0 … n_labels − 1. Its length, and its equality, are those of all the pairs.

    Attributes
    ----------
    pairs : ndarray of shape (n_pairs, 2)
        The *loose* exclusions, which lie in no group: sorted rows (i, j) with i < j.
    groups : tuple of ndarray
        Sorted labels that all exclude each other. No label is in two.
    """

    n_labels: int
    pairs: Ints
    groups: tuple[Ints, ...] = ()

    @classmethod
    def of(cls, n_labels: int, groups: Iterable[Sequence[int] | Ints] = (), pairs: Any = ()) -> "Rivals":
        """Gather any groups and pairs. Where large groups overlap, the largest keeps the labels that they share."""
        given = list(groups)
        small = [group for group in given if len(group) <= SMALL_GROUP]
        large = [group for group in given if len(group) > SMALL_GROUP]
        loose = [np.sort(np.asarray(pairs, dtype=np.int64).reshape(-1, 2), axis=1), pairs_within(small)]
        group_of = np.full(n_labels, NO_GROUP)
        parts = []
        for number, group in enumerate(sorted(large, key=len, reverse=True)):
            members = np.sort(group)
            group_of[members[group_of[members] == NO_GROUP]] = number
            parts.append([members[places] for places in places_by_value(group_of[members])])
        loose.append(pairs_across(parts))
        return cls._from_numbers(group_of, as_pairs(np.vstack(loose)))._tidied()

    @classmethod
    def _from_numbers(cls, group_of: Ints, pairs: Ints) -> "Rivals":
        """From a number for each label's group, and sorted pairs that may lie in one."""
        groups = [group for group in places_by_value(group_of) if group_of[group[0]] != NO_GROUP and len(group) > 1]
        first, second = group_of[pairs.T]
        loose = pairs[(first != second) | (first == NO_GROUP)]
        return cls(len(group_of), frozen(loose), tuple(frozen(group) for group in sorted(groups, key=min)))

    def _tidied(self) -> "Rivals":
        """Make a group of each large component in which all exclude each other, and write out the small groups."""
        if self.counts.max(initial=0) < SMALL_GROUP and not self.groups:
            return self
        component = self.components()
        sizes = np.bincount(component)
        is_whole = (np.bincount(component, self.counts) == sizes * (sizes - 1)) & (sizes > SMALL_GROUP)
        group_of = np.where(is_whole[component], component, NO_GROUP)
        dissolved = []
        for number, group in enumerate(self.groups):
            if is_whole[component[group[0]]]:
                continue
            if len(group) > SMALL_TANGLED_GROUP:
                group_of[group] = len(sizes) + number
            else:
                dissolved.append(group)
        return self._from_numbers(group_of, as_pairs(np.vstack([self.pairs, pairs_within(dissolved)])))

    def __len__(self) -> int:
        return len(self.pairs) + sum(n_pairs_in(len(group)) for group in self.groups)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rivals) or not np.array_equal(self.counts, other.counts):
            return False
        # A model that was loaded twice comes here at every prediction, to find what was built for its graph.
        if np.array_equal(self.pairs, other.pairs) and np.array_equal(self.group_of, other.group_of):
            return True
        return bool(other.between(*self.pairs.T).all()) and all(map(other.all_exclude, self.groups))

    def __hash__(self) -> int:
        return hash(self.counts.tobytes())

    @cached_property
    def group_of(self) -> Ints:
        """Each label's place in `groups`, or `NO_GROUP`."""
        group_of = np.full(self.n_labels, NO_GROUP)
        for number, group in enumerate(self.groups):
            group_of[group] = number
        return frozen(group_of)

    @cached_property
    def members(self) -> Matrix:
        """Sparse, of shape (n_labels, n_groups): 1 at each label's group."""
        return sparse.csr_array(as_members(self.groups, self.n_labels).T, dtype=np.int64)

    @cached_property
    def loose(self) -> Matrix:
        """Sparse symmetric booleans: the loose exclusions."""
        return adjacency(np.vstack([self.pairs, self.pairs[:, ::-1]]), self.n_labels)

    @cached_property
    def counts(self) -> Ints:
        """How many labels each label excludes."""
        counts = np.bincount(self.pairs.ravel(), minlength=self.n_labels)
        for group in self.groups:
            counts[group] += len(group) - 1
        return frozen(counts)

    @property
    def are_too_many_to_list(self) -> bool:
        """Whether the groups have so many pairs that training should hold only those that are tight."""
        return len(self) - len(self.pairs) > MAX_LISTED_PAIRS

    def links(self) -> Ints:
        """Return the loose pairs, and a ring through each group, which connects it as well as its pairs would."""
        return np.vstack([self.pairs, *(np.column_stack([group, np.roll(group, -1)]) for group in self.groups)])

    def components(self) -> Ints:
        """Return a number for each label, the same for those that a chain of exclusions joins."""
        return csgraph.connected_components(adjacency(self.links(), self.n_labels), directed=False)[1]

    def between(self, first: Ints, second: Ints) -> Bools:
        """Whether first[k] excludes second[k]."""
        group = self.group_of[first]
        in_one_group = (group != NO_GROUP) & (group == self.group_of[second]) & (first != second)
        return in_one_group | entries(self.loose, first, second)

    def all_exclude(self, labels: Sequence[int] | Ints) -> bool:
        """Whether every two of some labels exclude each other."""
        columns = np.asarray(labels, dtype=np.int64)
        groups = self.group_of[columns]
        _, sizes = np.unique(groups[groups != NO_GROUP], return_counts=True)
        n_loose = np.isin(self.loose[columns].indices, columns).sum() // 2
        return bool(n_loose + n_pairs_in(sizes).sum() == n_pairs_in(len(columns)))

    def rows(self, labels: Sequence[int] | Ints) -> Matrix:
        """Return sparse booleans of shape (len(labels), n_labels): what each of some labels excludes."""
        columns = np.asarray(labels, dtype=np.int64)
        if not self.groups:
            return self.loose[columns]
        own = self.members[columns]
        itself = sparse.csr_array(
            (own.data, columns[np.diff(own.indptr) > 0], own.indptr), shape=(len(columns), self.n_labels)
        )
        return sparse.csr_array((own @ self.members.T - itself).astype(bool) + self.loose[columns]).sorted_indices()

    def clashes(self, sets: Matrix) -> Ints:
        """Count the exclusions inside each row of a sparse matrix of 0 and 1."""
        sets = sparse.csr_array(sets, dtype=np.int64)
        twice = sets.multiply(sets @ self.loose).sum(axis=1)
        if self.groups:
            sizes = sets @ self.members
            twice += (sizes.multiply(sizes) - sizes).sum(axis=1)
        return twice // 2

    def of_others_in_group(self, values: Floats, combine: np.ufunc, empty: float) -> Floats:
        """Combine, for each column, the other columns of its group. Nothing is subtracted, so nothing cancels."""
        others = np.full(values.shape, empty)
        for group in self.groups:
            own = values[..., group]
            combined = np.full(own.shape, empty)
            combined[..., 1:] = combine.accumulate(own[..., :-1], axis=-1)
            after = combine.accumulate(own[..., :0:-1], axis=-1)[..., ::-1]
            combined[..., :-1] = combine(combined[..., :-1], after)
            others[..., group] = combined
        return others

    def sums(self, values: Floats) -> Floats:
        """Sum, for each column, those of the labels that it excludes."""
        return values @ self.loose + self.of_others_in_group(values, np.add, 0.0)

    def among(self, labels: Ints) -> "Rivals":
        """Return the exclusions between some sorted labels, which are renumbered from 0."""
        pairs = np.searchsorted(labels, self.pairs[np.isin(self.pairs, labels).all(axis=1)])
        return self._from_numbers(self.group_of[labels], pairs) if self.groups else Rivals(len(labels), pairs)

    def without(self, first: int, second: int) -> "Rivals":
        """Return the same, less the exclusion of two labels, the lower first."""
        pairs = self.pairs[(self.pairs != (first, second)).any(axis=1)]
        groups = list(self.groups)
        if len(pairs) == len(self.pairs):
            group = groups.pop(self.group_of[first])
            groups += [group[group != first], group[group != second]]
        return Rivals.of(self.n_labels, groups, pairs)

    def first(self) -> list[int] | None:
        """Return the first of all the pairs, if there is one."""
        return min([*self.pairs[:1].tolist(), *(group[:2].tolist() for group in self.groups)], default=None)

    def cliques(self) -> Iterator[list[int]]:
        """Yield maximal sets of labels that exclude each other, greedily, until every exclusion is in one.

        A large group is taken as it is.
        """
        groups = {int(group[0]): group.tolist() for group in self.groups}
        excluded = [set(row) for row in self.loose.tolil().rows]
        uncovered = [set(others) for others in excluded]
        for label in range(self.n_labels):
            if label in groups:
                yield groups[label]
            while uncovered[label]:
                clique = [label]
                candidates = set(excluded[label])
                while candidates:
                    preferred = candidates & uncovered[label]
                    clique.append(min(preferred or candidates))
                    candidates &= excluded[clique[-1]]
                for member in clique:
                    uncovered[member].difference_update(clique)
                yield clique

    def written_out(self) -> Ints:
        """Return all the pairs in order, or refuse if they are too many."""
        return as_pairs(np.vstack([self.pairs, pairs_within(self.groups)])) if self.groups else self.pairs


def places_by_value(values: Ints) -> list[Ints]:
    """Return the places of each distinct value, from the lowest value up."""
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else []


def without_inherited(rivals: Rivals, ancestors: Matrix, proper_ancestors: Matrix) -> Rivals:
    """Leave out each exclusion in which a proper ancestor of one label excludes the other or an ancestor of it.

    Every label must be able to be true.
    """
    if not rivals or not proper_ancestors.nnz:
        return rivals
    pairs = [rivals.pairs[~_are_inherited(rivals, ancestors, proper_ancestors)]]
    groups = []
    above = rivals.members.T.astype(bool) @ ancestors
    for group, n_clashes in zip(rivals.groups, rivals.clashes(above), strict=True):
        if n_clashes == n_pairs_in(len(group)):  # its own exclusions are the only ones at or above it
            groups.append(group)
        else:
            own_groups, own_pairs = _what_remains(group, rivals, ancestors)
            groups += own_groups
            pairs.append(own_pairs)
    return Rivals.of(rivals.n_labels, groups, np.vstack(pairs))


def _are_inherited(rivals: Rivals, ancestors: Matrix, proper_ancestors: Matrix) -> Bools:
    """Whether each loose pair is inherited."""
    inherited = np.zeros(len(rivals.pairs), dtype=bool)
    excluded_from_above = proper_ancestors @ rivals.loose
    groups_above = proper_ancestors @ rivals.members
    first, second = rivals.pairs.T
    for own, other in ((first, second), (second, first)):
        pair, above_other = ancestors[other].nonzero()
        inherited[pair[entries(excluded_from_above, own[pair], above_other)]] = True
        is_grouped = rivals.group_of[above_other] != NO_GROUP
        pair, above_other = pair[is_grouped], above_other[is_grouped]
        found = entries(groups_above, own[pair], rivals.group_of[above_other])
        inherited[pair[found & ~entries(proper_ancestors, own[pair], above_other)]] = True
    return inherited


def _what_remains(group: Ints, rivals: Rivals, ancestors: Matrix) -> tuple[list[Ints], Ints]:
    """The groups and pairs of one group that are not inherited.

    Members are of one *kind* if they imply the same labels of the other exclusions. Only the kinds are compared.
    """
    above = np.unique(ancestors[group].indices)
    among = rivals.among(above)
    others = Rivals(len(above), among.pairs, tuple(own for own in among.groups if above[own[0]] not in group))
    implied = ancestors[group][:, above].multiply(others.counts > 0).tocsr()
    implied.eliminate_zeros()
    places: dict[bytes, list[int]] = {}
    for place, row in enumerate(np.split(implied.sorted_indices().indices, implied.indptr[1:-1])):
        places.setdefault(row.tobytes(), []).append(place)
    kinds = [group[own] for own in places.values()]

    sets = sparse.csr_array(implied[[own[0] for own in places.values()]], dtype=np.int64)
    in_groups = sets @ others.members
    grouped = sets.multiply(others.group_of != NO_GROUP)
    stays = (sets @ others.loose @ sets.T + in_groups @ in_groups.T - grouped @ grouped.T).toarray() == 0
    n_components, component = csgraph.connected_components(stays, directed=False)
    groups = []
    crossing = []
    for number in range(n_components):
        joined = np.flatnonzero(component == number)
        if (within := stays[np.ix_(joined, joined)]).all():
            groups.append(np.concatenate([kinds[kind] for kind in joined]))
            continue
        for k, kind in enumerate(joined):
            groups.append(kinds[kind])
            if len(later := joined[k + 1 :][within[k, k + 1 :]]):
                crossing.append([kinds[kind], np.concatenate([kinds[other] for other in later])])
    return groups, pairs_across(crossing)
