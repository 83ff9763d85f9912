"""Inference by scoring every legal label set."""

import numpy as np
from scipy import sparse

from hexmodel.arrays import Bools, Floats
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rules import Rules
from hexmodel.inference.legal_states import legal_states
from hexmodel.inference.row_blocks import row_blocks


def legal_sets(graph: LabelGraph) -> Bools:
    """Return every label set that obeys the graph, smallest first.

    Returns
    -------
    ndarray of bool, shape (n_sets, n_labels)
        The first row is the empty set, unless a clause forbids it. Columns follow ``graph.labels``.

    Raises
    ------
    ProblemTooLargeError
        If there are more than 100,000 sets, or the matrix would have more than 10⁸ entries. Under clauses the
        partial sets on the way count too.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> graph.decode(legal_sets(graph))
    [[], ['cat'], ['dog'], ['siamese', 'cat']]
    """
    return _smallest_first(rules_of(graph))


class Enumeration:
    """Scores all legal sets, and takes the smallest of the best."""

    def __init__(self, rules: Rules) -> None:
        self._sets = _smallest_first(rules)
        # Unlike BLAS, a sparse product adds in one order whatever the batch, so rounding never depends on it.
        self._members = sparse.csr_array(self._sets, dtype=np.float64)

    def __call__(self, scores: Floats) -> Bools:
        return np.vstack([self._solve(scores[rows]) for rows in row_blocks(len(scores), len(self._sets))])

    def _solve(self, scores: Floats) -> Bools:
        totals = self._members @ scores.T
        return self._sets[totals.argmax(axis=0)]


def _smallest_first(rules: Rules) -> Bools:
    sets, _ = legal_states(rules, np.arange(rules.n_labels))
    return sets[np.argsort(sets.sum(axis=1), kind="stable")]
