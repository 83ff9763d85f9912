"""The rules of a label graph by column number, and the graph algorithms on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import networkx as nx
import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, Matrix, frozen
from hexmodel.errors import LabelGraphError

MAX_EXCLUSIONS = 5_000_000


def as_pairs(pairs: object) -> Ints:
    """Return index pairs as a sorted, read-only array of shape (n_pairs, 2) with no repeats."""
    array = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
    # Each pair as one number, since those sort far faster than rows.
    width = array.max(initial=0) + 1
    codes = np.unique(array[:, 0] * width + array[:, 1])
    return frozen(np.column_stack(np.divmod(codes, width)))


def pairs_within(groups: Sequence[Sequence[int] | Ints]) -> Ints:
    """Return every pair (i, j), i < j, that lies in one group."""
    count = sum(len(group) * (len(group) - 1) // 2 for group in groups)
    if count > MAX_EXCLUSIONS:
        raise LabelGraphError(
            f"The exclusive groups make {count:,} pairs of labels, and the limit is {MAX_EXCLUSIONS:,}. "
            f"Split the largest group ({max(map(len, groups)):,} labels) under new parents, "
            "or leave out rare labels."
        )
    # Groups of two may number millions, so they are converted all at once.
    pairs = [np.array([group for group in groups if len(group) == 2], dtype=np.int64).reshape(-1, 2)]
    for group in groups:
        if len(group) > 2:
            positions = np.column_stack(np.triu_indices(len(group), 1))
            pairs.append(np.asarray(group)[positions])
    return as_pairs(np.sort(np.vstack(pairs), axis=1))


def _entries(matrix: Matrix, rows: Ints, columns: Ints) -> Bools:
    """The entries (rows[k], columns[k]) of a sparse boolean matrix."""
    matrix.sort_indices()
    return matrix[rows, columns].astype(bool) if len(rows) else np.zeros(0, dtype=bool)


@dataclass(frozen=True, eq=False)
class Rules:
    """Implications and exclusions between labels 0 … n_labels − 1.

    Attributes
    ----------
    implications : ndarray of shape (n_implications, 2)
        Rows (child, parent).
    exclusions : ndarray of shape (n_exclusions, 2)
        Rows (i, j) with i < j.
    """

    n_labels: int
    implications: Ints
    exclusions: Ints

    def _matrix(self, pairs: Ints) -> Matrix:
        """The adjacency matrix of some pairs, as sparse booleans."""
        ones = np.ones(len(pairs), dtype=bool)
        return sparse.csr_array((ones, (pairs[:, 0], pairs[:, 1])), shape=(self.n_labels, self.n_labels))

    def digraph(self) -> nx.DiGraph:
        """Return the implications as edges from child to parent."""
        digraph = nx.empty_graph(self.n_labels, create_using=nx.DiGraph)
        digraph.add_edges_from(self.implications.tolist())
        return digraph

    def interaction_graph(self) -> nx.Graph:
        """Return the undirected graph that joins two labels if they share a rule. A label with no rule is left out."""
        return nx.Graph(np.vstack([self.implications, self.exclusions]).tolist())

    def of_component(self, labels: Ints) -> "Rules":
        """Return the rules of one connected component, whose sorted `labels` are renumbered from 0."""

        def renumbered(pairs: Ints) -> Ints:
            inside = np.isin(pairs[:, 0], labels)
            return np.searchsorted(labels, pairs[inside])

        return Rules(len(labels), renumbered(self.implications), renumbered(self.exclusions))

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
        above: list[set[int]] = [{label} for label in range(self.n_labels)]
        for label in np.argsort(self.depths).tolist():
            above[label].update(*(above[parent] for parent in parents[label]))
        rows = np.repeat(np.arange(self.n_labels), [len(labels) for labels in above])
        return self._matrix(np.column_stack([rows, np.fromiter(chain.from_iterable(above), np.int64)]))

    @cached_property
    def excluded(self) -> Matrix:
        """Sparse symmetric booleans: the exclusions as they were stated."""
        return self._matrix(np.vstack([self.exclusions, self.exclusions[:, ::-1]]))

    def share_descendant(self, pairs: Ints) -> Bools:
        """Whether some label implies both labels of each pair."""
        return _entries((self.ancestors.T @ self.ancestors).tocsr(), *pairs.T)

    def close(self, true: Bools) -> Matrix:
        """Return sparse booleans: each row's true labels with all that they imply."""
        return sparse.csr_array(true) @ self.ancestors

    @cached_property
    def sparsest(self) -> "Rules":
        """The same legal label sets, with every rule that follows from the others left out."""
        implications = as_pairs(list(nx.transitive_reduction(self.digraph()).edges))
        inherited = self._inherited_exclusions(implications)
        return replace(self, implications=implications, exclusions=frozen(self.exclusions[~inherited]))

    def _inherited_exclusions(self, implications: Ints) -> Bools:
        """Whether, for each exclusion, a proper ancestor of one label excludes the other or an ancestor of it."""
        inherited = np.zeros(len(self.exclusions), dtype=bool)
        if not len(self.exclusions):
            return inherited
        proper_ancestors = self._matrix(implications) @ self.ancestors
        excluded_from_above = proper_ancestors @ self.excluded
        first, second = self.exclusions.T
        for own, other in ((first, second), (second, first)):
            exclusion, ancestor_of_other = self.ancestors[other].nonzero()
            found = _entries(excluded_from_above, own[exclusion], ancestor_of_other)
            inherited[exclusion[found]] = True
        return inherited

    def densest(self) -> "Rules":
        """The same legal label sets, with every rule that follows written out."""
        implications = np.column_stack(self.ancestors.nonzero())
        proper = implications[:, 0] != implications[:, 1]
        exclusions = np.column_stack(sparse.triu(self.ancestors @ self.excluded @ self.ancestors.T).nonzero())
        return replace(self, implications=as_pairs(implications[proper]), exclusions=as_pairs(exclusions))

    def sibling_groups(self) -> list[Ints]:
        """The top-level labels, and then each label's direct children."""
        children = self._matrix(self.sparsest.implications).T.tolil().rows
        return [np.flatnonzero(self.depths == 0), *(np.array(group) for group in children if len(group) > 1)]
