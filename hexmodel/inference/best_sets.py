"""Equation (1): the legal label set with the highest total score.

`map_inference` thresholds the scores, and hands each connected component's rows that break a rule to an exact method.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, Protocol

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_matrix, dense
from hexmodel.errors import InputError, ProblemTooLargeError, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.rivals import Rivals
from hexmodel.graph.rules import Rules
from hexmodel.graph.satisfiability import inequalities
from hexmodel.inference.circuit import Circuit, summable
from hexmodel.inference.compiler import MAX_TANGLE, compile_rules, simplified
from hexmodel.inference.enumeration import sets_that_obey
from hexmodel.inference.integer_program import IntegerProgram, without_spare_labels
from hexmodel.targets import in_label_order

METHODS = ("auto", "enumeration", "junction_tree", "milp")
#: "junction_tree" refuses a component that has no circuit if its pairs also have a treewidth above this.
_MAX_TREEWIDTH = 30
#: Rows are taken so many at a time that their working arrays have about this many entries.
_BLOCK_ENTRIES = 2**21
_MIN_BLOCK_ROWS = 8
#: A circuit with fewer layers than this makes few calls, so it can afford smaller blocks, which stay in cache.
_DEEP = 32


class Solver(Protocol):
    """From the scores of one connected component, of shape (n_rows, n_labels), to its best legal sets."""

    #: About how many numbers it holds for each row, or more if it is quicker on small blocks.
    entries_per_row: int

    def __call__(self, scores: Floats) -> Bools: ...


def map_inference(scores: Any, graph: LabelGraph, *, method: str = "auto") -> Ints:
    """Return, for each row, the legal label set whose scores have the highest sum.

    Where ``scores > 0`` is legal, it is the result. A label that scores 0 or less is true only if switching it off
    would break a rule. The empty set sums to 0, and is legal unless a clause has no premise. Rows never interact.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_labels)
        Finite numbers. Columns follow ``graph.labels``; those of a DataFrame are matched to the labels by name.
    graph : LabelGraph
        What is built for a graph on the first call is kept for later ones.
    method : {"auto", "junction_tree", "milp", "enumeration"}
        All are exact, up to the rounding of a row's sums. "auto" gives each connected component of the graph
        a junction tree, in the form of a circuit, if that is small enough, and an integer program otherwise.

    Returns
    -------
    ndarray of int64, shape (n_rows, n_labels)
        Zeros and ones. Columns follow ``graph.labels``.

    Raises
    ------
    InputError
        For scores that are not finite or have the wrong shape, or an unknown method.
    ProblemTooLargeError
        If "enumeration" would have to list over 100,000 sets of one component, or a component is too tangled for
        "junction_tree".

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> map_inference([[3, -1, 1], [3, -1, 4]], graph).tolist()
    [[1, 1, 0], [0, 0, 1]]
    """
    matrix = as_scores(scores, graph)
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(
            f"Unknown inference method {method!r}{did_you_mean(method, METHODS)}. "
            f"Choose from {', '.join(map(repr, METHODS))}."
        )
    true = np.ascontiguousarray((matrix > 0).T)  # a row for each label, so that a component's labels are whole rows
    for labels, rules, solve in solvers(graph, method):
        part = true.take(labels, axis=0)
        illegal = illegal_rows(rules, part)
        for block in _row_blocks(len(illegal), solve.entries_per_row):
            rows = illegal[block]
            # A flat take is twice as quick as np.ix_, and lays out each label's scores side by side.
            own_scores = matrix.take(labels[:, None] + rows * len(graph)).T
            part[:, rows] = solve(summable(own_scores)).T
        true[labels] = part
    return true.T.astype(np.int64, order="C")


def as_scores(scores: Any, graph: LabelGraph) -> Floats:
    """Check a user's scores. Return them as a C-ordered array whose columns follow ``graph.labels``."""
    n_labels = rules_of(graph).n_labels
    matrix = dense(as_matrix(scores, "scores", remedy="Scores must be finite: replace it or drop the row."))
    if matrix.shape[1] != n_labels:
        raise InputError(
            f"scores must have one column per label, {n_labels} in all, but its shape is {matrix.shape}. "
            "The columns follow graph.labels."
        )
    return np.ascontiguousarray(in_label_order(matrix, scores, graph.labels, "scores"))


@lru_cache(maxsize=16)
def solvers(graph: LabelGraph, method: str) -> tuple[tuple[Ints, Rules, Solver], ...]:
    """Return the labels of each connected component that has a rule, its rules among those labels, and its solver."""
    rules = simplified(rules_of(graph))
    components = [(labels, rules.of_component(labels)) for labels in rules.components()]
    return tuple((labels, own, _solver(own, method)) for labels, own in components)


def _solver(rules: Rules, method: str) -> Solver:
    if method == "enumeration":
        return _Enumeration(rules)
    if method != "milp" and (circuit := compile_rules(rules, MAX_TANGLE, for_maxima=True)):
        return _MaxSum(rules, circuit)
    # A very long chain of rules can outgrow the limit without being tangled.
    if method == "junction_tree" and _treewidth(rules) > _MAX_TREEWIDTH:
        raise ProblemTooLargeError(
            f"{rules.n_labels:,} connected labels are too tangled for a junction tree: it would take more than "
            f'{MAX_TANGLE:,} steps a row, which is the limit. Use method="auto" or "milp".'
        )
    return IntegerProgram(rules)


def _treewidth(rules: Rules) -> int:
    """An upper bound on that of the implications and the loose exclusions."""
    pairs = np.vstack([rules.implications, rules.rivals.pairs])
    return nx.approximation.treewidth_min_degree(nx.Graph(pairs.tolist()))[0]


class _MaxSum:
    """Takes the circuit's best set."""

    def __init__(self, rules: Rules, circuit: Circuit) -> None:
        self._rules = rules
        self._circuit = circuit
        self.entries_per_row = (circuit.n_values + circuit.n_terms) * max(1, _DEEP // len(circuit.layers))

    def __call__(self, scores: Floats) -> Bools:
        true = self._circuit.best_sets(scores)
        # A tie may have gone to a label that adds nothing, or whose cost was lost in rounding.
        labels, rows = np.divmod(np.flatnonzero(true.T), len(true))
        own = scores[rows, labels]
        rounding = scores.shape[1] * np.finfo(np.float64).eps * np.bincount(rows, np.abs(own))
        if (adds_nothing := (own <= 0) & (own >= -rounding[rows])).any():
            tied = np.unique(rows[adds_nothing])
            true[tied] = without_spare_labels(true[tied], scores[tied], *self._inequalities)
        return true

    @cached_property
    def _inequalities(self) -> tuple[Matrix, Floats]:
        return inequalities(self._rules)


class _Enumeration:
    """Scores all legal sets, and takes the smallest of the best."""

    def __init__(self, rules: Rules) -> None:
        self._sets = sets_that_obey(rules)
        # Unlike BLAS, a sparse product adds in one order whatever the batch, so rounding never depends on it.
        self._members = sparse.csr_array(self._sets, dtype=np.float64)
        self.entries_per_row = len(self._sets)

    def __call__(self, scores: Floats) -> Bools:
        totals = self._members @ scores.T
        return self._sets[totals.argmax(axis=0)]


def illegal_rows(rules: Rules, true: Bools) -> Ints:
    """Return the rows that break a rule. Here `true` has shape (n_labels, n_rows)."""
    bits = np.packbits(true, axis=1)  # eight rows to a byte
    child, parent = rules.implications.T
    broken = _clashes(rules.rivals, bits)
    for rows in _row_blocks(len(broken), len(child)):
        block = bits[:, rows]
        broken[rows] |= np.bitwise_or.reduce(block.take(child, axis=0) & ~block.take(parent, axis=0))
    illegal = np.unpackbits(broken, count=true.shape[1]).view(bool)
    return np.flatnonzero(illegal | rules.breaks_clause(true) if rules.clauses else illegal)


def clashing_rows(rivals: Rivals, true: Bools) -> Ints:
    """Return the rows that break an exclusion. Here `true` has shape (n_labels, n_rows)."""
    return np.flatnonzero(np.unpackbits(_clashes(rivals, np.packbits(true, axis=1)), count=true.shape[1]))


def _clashes(rivals: Rivals, bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    first, second = rivals.pairs.T
    broken = np.empty(bits.shape[1], dtype=np.uint8)
    for rows in _row_blocks(len(broken), len(first)):
        block = bits[:, rows]
        broken[rows] = np.bitwise_or.reduce(block.take(first, axis=0) & block.take(second, axis=0))
    for group in rivals.groups:
        members = bits.take(group, axis=0)
        broken |= np.bitwise_or.reduce(members[1:] & np.bitwise_or.accumulate(members[:-1]))
    return broken


def _row_blocks(n_rows: int, entries_per_row: int) -> Iterator[slice]:
    """Cut the rows into slices whose working arrays have about `_BLOCK_ENTRIES` entries."""
    step = max(_MIN_BLOCK_ROWS, _BLOCK_ENTRIES // max(1, entries_per_row))
    return (slice(start, start + step) for start in range(0, n_rows, step))
