"""The rules of a label graph by column number, and the graph algorithms on them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import networkx as nx
import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Ints, Matrix, frozen


def as_pairs(pairs: object) -> Ints:
    """Return index pairs as a sorted, read-only array of shape (n_pairs, 2) with no repeats."""
    array = np.asarray(pairs, dtype=np.int64).reshape(-1, 2)
    width = array.max(initial=0) + 1
    return frozen(np.column_stack(np.divmod(np.unique(array[:, 0] * width + array[:, 1]), width)))


def _entries(matrix: Matrix, rows: Ints, columns: Ints) -> Bools:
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
        return sparse.csr_array((np.ones(len(pairs), dtype=bool), tuple(pairs.T)), shape=(self.n_labels,) * 2)

    def digraph(self) -> nx.DiGraph:
        """Return the implications as edges from child to parent."""
        digraph = nx.empty_graph(self.n_labels, create_using=nx.DiGraph)
        digraph.add_edges_from(self.implications.tolist())
        return digraph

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
        if not len(self.exclusions):
            return Rules(self.n_labels, implications, self.exclusions)
        inherited = (self._matrix(implications) @ self.ancestors) @ self.excluded
        follows = np.zeros(len(self.exclusions), dtype=bool)
        for own, other in (self.exclusions.T, self.exclusions.T[::-1]):
            # A proper ancestor of one label already excludes the other, or an ancestor of it.
            pair, above_other = self.ancestors[other].nonzero()
            follows[pair[_entries(inherited, own[pair], above_other)]] = True
        return Rules(self.n_labels, implications, frozen(self.exclusions[~follows]))

    def densest(self) -> "Rules":
        """The same legal label sets, with every rule that follows written out."""
        implications = np.column_stack(self.ancestors.nonzero())
        exclusions = sparse.triu(self.ancestors @ self.excluded @ self.ancestors.T).nonzero()
        proper = implications[:, 0] != implications[:, 1]
        return Rules(self.n_labels, as_pairs(implications[proper]), as_pairs(np.column_stack(exclusions)))

    def sibling_groups(self) -> list[Ints]:
        """The top-level labels, and then each label's direct children."""
        children = self._matrix(self.sparsest.implications).T.tolil().rows
        return [np.flatnonzero(self.depths == 0), *(np.array(group) for group in children if len(group) > 1)]
