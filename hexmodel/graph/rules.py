"""The rules of a label graph by column number, and the graph algorithms on them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from hexmodel.arrays import Bools, Ints, Matrix, frozen
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph.rivals import (
    Rivals,
    adjacency,
    as_members,
    as_pairs,
    n_pairs_in,
    places_by_value,
    without_inherited,
)

#: (A, B), the premises and the conclusions. It holds unless every label of A is true and no label of B is.
Clause: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]
#: In place of the parent of a top-level label.
TOP = -1
#: The most pairs that are derived from the rules, such as those of a label and an ancestor, and more for each label.
MAX_DERIVED_PAIRS = 20_000_000
DERIVED_PAIRS_PER_LABEL = 100
_LABELS_AT_ONCE = 256


class ClauseKind(StrEnum):
    """What a clause says, in the words of pictures and reports."""

    EXACTLY_ONE = "exactly one"
    AT_LEAST_ONE = "at least one"
    TOGETHER_IMPLY = "together imply"
    NOT_ALL = "not all"


def as_clauses(clauses: Iterable[tuple[Iterable[int], Iterable[int]]]) -> tuple[Clause, ...]:
    """Return clauses in order and with no repeats, and each of their sides likewise."""
    return tuple(sorted({(tuple(sorted(set(map(int, A)))), tuple(sorted(set(map(int, B))))) for A, B in clauses}))


def _any_of(sides: Matrix, bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """For each row of `sides`, the bitwise or of the rows of `bits` that it marks."""
    found = np.zeros((sides.shape[0], bits.shape[1]), dtype=np.uint8)
    filled = np.flatnonzero(np.diff(sides.indptr))
    found[filled] = np.bitwise_or.reduceat(bits[sides.indices], sides.indptr[filled])
    return found


@dataclass(frozen=True, eq=False)
class Rules:
    """Implications, exclusions and clauses between labels 0 … n_labels − 1.

    Attributes
    ----------
    implications : ndarray of shape (n_implications, 2)
        Rows (child, parent).
    rivals : Rivals
        The exclusions.
    clauses : tuple of (A, B)
        As `as_clauses` returns them. The default also serves rules that were pickled without any.
    """

    n_labels: int
    implications: Ints
    rivals: Rivals
    clauses: tuple[Clause, ...] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "rivals" not in state:  # release 0.1.0 held every pair
            vars(self)["rivals"] = Rivals.of(self.n_labels, pairs=state["exclusions"])

    def _matrix(self, pairs: Ints) -> Matrix:
        return adjacency(pairs, self.n_labels)

    def outside_groups(self) -> "Rules":
        """Return the implications and the loose exclusions alone."""
        return Rules(self.n_labels, self.implications, Rivals(self.n_labels, self.rivals.pairs))

    def digraph(self) -> nx.DiGraph:
        """Return the implications as edges from child to parent."""
        digraph = nx.empty_graph(self.n_labels, create_using=nx.DiGraph)
        digraph.add_edges_from(self.implications.tolist())
        return digraph

    def _links(self) -> Ints:
        """The pairs, and a ring through each group and clause, which connects its labels as well as a clique would."""
        rings = [np.column_stack([A + B, np.roll(A + B, 1)]) for A, B in self.clauses]
        return np.vstack([self.implications, self.rivals.links(), *rings])

    def components(self) -> list[Ints]:
        """Return the sorted labels of each connected component that has a rule."""
        links = self._links()
        _, component = csgraph.connected_components(self._matrix(links), directed=False)
        labels = np.unique(links)
        return [labels[places] for places in places_by_value(component[labels])]

    def of_component(self, labels: Ints) -> "Rules":
        """Return the rules of one connected component, whose sorted `labels` are renumbered from 0."""
        implications = np.searchsorted(labels, self.implications[np.isin(self.implications[:, 0], labels)])
        position = {label: k for k, label in enumerate(labels.tolist())}
        clauses = as_clauses(
            ([position[k] for k in A], [position[k] for k in B]) for A, B in self.clauses_within(position)
        )
        return Rules(len(labels), implications, self.rivals.among(labels), clauses)

    def clauses_within(self, labels: Iterable[int]) -> list[Clause]:
        """Return the clauses that name no other labels."""
        inside = set(labels)
        candidates = (clause for label in inside for clause in self._clauses_by_lowest.get(label, ()))
        return sorted((A, B) for A, B in candidates if inside.issuperset(A) and inside.issuperset(B))

    @cached_property
    def _clauses_by_lowest(self) -> dict[int, list[Clause]]:
        by_lowest: dict[int, list[Clause]] = {}
        for A, B in self.clauses:
            by_lowest.setdefault(min(A + B), []).append((A, B))
        return by_lowest

    @cached_property
    def clause_sides(self) -> tuple[Matrix, Matrix]:
        """Sparse booleans of shape (n_clauses, n_labels): the labels of each A, and those of each B."""
        premises = as_members([A for A, _ in self.clauses], self.n_labels)
        return premises, as_members([B for _, B in self.clauses], self.n_labels)

    def breaks_clause(self, true: Bools) -> Bools:
        """Whether each row breaks a clause. Here `true` has shape (n_labels, n_rows)."""
        bits = np.packbits(true, axis=1)  # eight rows to a byte
        premises, conclusions = self.clause_sides
        holds = _any_of(premises, ~bits) | _any_of(conclusions, bits)
        return np.unpackbits(np.bitwise_or.reduce(~holds), count=true.shape[1]).view(bool)

    def sets_break_clause(self, sets: Matrix) -> Bools:
        """Whether each row of a sparse matrix of 0 and 1 breaks a clause. The cost follows its entries."""
        premises, conclusions = (side.astype(np.int64) for side in self.clause_sides)
        n_premises = premises.sum(axis=1)
        applies = (sets @ premises.T).tocsr()
        applies.data = applies.data == n_premises[applies.indices]
        met = (sets @ conclusions.T).astype(bool)
        n_unmet = applies.sum(axis=1) - applies.multiply(met).sum(axis=1)
        return (n_unmet > 0) | (met @ (n_premises == 0).astype(np.int64) < np.count_nonzero(n_premises == 0))

    @cached_property
    def depths(self) -> Ints:
        """The length of each label's longest chain of parents; 0 at the top level."""
        depths = np.zeros(self.n_labels, dtype=np.int64)
        for depth, labels in enumerate(nx.topological_generations(self.digraph().reverse(copy=False))):
            depths[labels] = depth
        return frozen(depths)

    @cached_property
    def ancestors(self) -> Matrix:
        """Sparse booleans: entry (k, a) says that k implies a. Every label implies itself."""
        parents = self._matrix(self.implications).tolil().rows
        above = list(np.arange(self.n_labels)[:, None])
        n_pairs = 0
        for label in np.argsort(self.depths).tolist():
            implied = np.concatenate([*(above[parent] for parent in parents[label]), above[label]])
            above[label] = np.unique(implied) if len(parents[label]) > 1 else implied
            n_pairs += len(above[label])
            self._check_derived(n_pairs, "implications")
        starts = np.cumsum([0, *map(len, above)])
        ancestors = sparse.csr_array((np.ones(n_pairs, bool), np.concatenate(above), starts), (self.n_labels,) * 2)
        ancestors.sort_indices()
        return ancestors

    def _check_derived(self, n_pairs: int, kind: str) -> None:
        """Refuse to go on listing pairs whose number can be quadratic in the labels."""
        limit = MAX_DERIVED_PAIRS + DERIVED_PAIRS_PER_LABEL * self.n_labels
        if n_pairs > limit:
            raise ProblemTooLargeError(
                f"This step needs all the {kind} that follow from the rules, and they are more than {limit:,}: the "
                f"hierarchy has {self.n_labels:,} labels on {self.depths.max() + 1:,} levels. Merge levels, or leave "
                "out rare labels."
            )

    @cached_property
    def exclusions(self) -> Ints:
        """Every exclusion as a row (i, j) with i < j. That is quadratic in a group's size, and `rivals` is not."""
        return self.rivals.written_out()

    @cached_property
    def excluded(self) -> Matrix:
        """The `exclusions` as sparse symmetric booleans."""
        return self._matrix(np.vstack([self.exclusions, self.exclusions[:, ::-1]]))

    def kind_of(self, clause: Clause) -> ClauseKind:
        """How a clause is best described to a reader."""
        premises, conclusions = clause
        if not conclusions:
            return ClauseKind.NOT_ALL
        if len(premises) > 1 and len(conclusions) == 1:
            return ClauseKind.TOGETHER_IMPLY
        return ClauseKind.EXACTLY_ONE if self.rivals.all_exclude(conclusions) else ClauseKind.AT_LEAST_ONE

    def self_excluding(self) -> Ints:
        """Return the labels that imply both sides of an exclusion."""
        return np.flatnonzero(self.rivals.clashes(self.ancestors)) if self.rivals else np.zeros(0, dtype=np.int64)

    def close(self, true: Bools) -> Matrix:
        """Return sparse booleans: each row's true labels with all that they imply."""
        return sparse.csr_array(true) @ self.ancestors

    @cached_property
    def sparsest(self) -> "Rules":
        """The same legal label sets, with every pair that follows from the other pairs left out. Clauses stay."""
        if not len(self.implications) or (not self.rivals and _has_single_parents(self)):
            return self
        # A pair follows from the others if the child also reaches that parent through another one.
        parents = self._matrix(self.implications)
        is_direct = (parents.astype(np.int32) @ self.ancestors).multiply(parents) == 1
        implications = as_pairs(np.column_stack(is_direct.nonzero()))
        rivals = without_inherited(self.rivals, self.ancestors, self._matrix(implications) @ self.ancestors)
        sparsest = replace(self, implications=implications, rivals=rivals)
        vars(sparsest).update(ancestors=self.ancestors, depths=self.depths)  # neither has changed
        return sparsest

    def densest(self) -> "Rules":
        """The same legal label sets, with every pair that follows from the pairs written out. Clauses stay."""
        implications = np.column_stack(self.ancestors.nonzero())
        proper = implications[:, 0] != implications[:, 1]
        rivals = self.rivals
        if len(self.implications):
            rivals = Rivals.of(self.n_labels, pairs=self._inherited_exclusions())
        return replace(self, implications=as_pairs(implications[proper]), rivals=rivals)

    def _inherited_exclusions(self) -> Ints:
        """Every pair i < j in which i or an ancestor of it excludes j or an ancestor of it."""
        descendants = self.ancestors.T.tocsr()
        blocks = []
        for start in range(0, self.n_labels, _LABELS_AT_ONCE):
            rows = self.ancestors[start : start + _LABELS_AT_ONCE] @ self.excluded @ descendants
            first, second = sparse.triu(rows, start).nonzero()
            blocks.append(np.column_stack([start + first, second]))
            self._check_derived(sum(map(len, blocks)), "exclusions")
        return np.vstack(blocks)

    def families(self) -> list[Clause]:
        """Return ((), the top-level labels), and then ((parent,), its direct children) for each label that has any."""
        children = self._matrix(self.sparsest.implications).T.tolil().rows
        top = tuple(np.flatnonzero(self.depths == 0).tolist())
        return [((), top), *(((parent,), tuple(group)) for parent, group in enumerate(children) if group)]

    def sibling_groups(self) -> list[Ints]:
        """The top-level labels, and then each label's direct children if it has several."""
        return [np.array(members) for parent, members in self.families() if len(members) > 1 or not parent]


def is_forest(rules: Rules) -> bool:
    """Whether no label has two parents, once the implications that follow from others are left out."""
    return _has_single_parents(rules.sparsest)


def _has_single_parents(rules: Rules) -> bool:
    children = rules.implications[:, 0]
    return len(np.unique(children)) == len(children)


def parents_in_forest(rules: Rules) -> Ints:
    """Return each label's one parent, or `TOP`."""
    child, parent = rules.sparsest.implications.T
    parents = np.full(rules.n_labels, TOP)
    parents[child] = parent
    return parents


def is_exclusive_forest(rules: Rules) -> bool:
    """Whether it is a forest in which all siblings exclude each other, so that a legal set is one path or empty."""
    if not is_forest(rules):
        return False
    parents = parents_in_forest(rules)
    _, sizes = np.unique(parents, return_counts=True)
    return bool(len(among_siblings(rules, parents)) == n_pairs_in(sizes).sum())


def among_siblings(rules: Rules, parents: Ints) -> Rivals:
    """Return the exclusions between labels that have the same entry in `parents`."""
    rivals = rules.rivals
    first, second = parents[rivals.pairs.T]
    groups = [group[parents[group] == parent] for group in rivals.groups for parent in np.unique(parents[group])]
    return Rivals.of(rules.n_labels, groups, rivals.pairs[first == second])
