"""Max-sum message passing over the legal states of each clique (Deng et al., ECCV 2014).

A clique's *separator* is the labels that it shares with its parent, and each legal state of those is a *case*.
Its message gives, for each case, the highest total that the clique and those below it can add.

Everything is added up from one array of *values*, with a column for each row of scores. It holds the labels'
scores, and then the messages. A message is kept relative to its separator's empty state, so that a message
about a single label is one number, which is added to that label's value.

An optional label (see `legal_states`) counts as max(0, value), and is true only if its value is positive. So among
siblings with exclusions only the maximal compatible sets are scored, and these are far fewer than the legal ones.
This shortcut holds for maxima only: a sum over states needs all of them.

Clauses and large groups are first restated by `narrowing`. Each clause then lies in a clique, and sifts its states.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexmodel.arrays import Bools, Floats, Ints, Matrix
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph.rules import Rules
from hexmodel.inference.legal_states import States, legal_states
from hexmodel.inference.narrowing import narrowed
from hexmodel.inference.row_blocks import row_blocks
from hexmodel.inference.tree_decomposition import Bag, Node, decompose

MAX_TOTAL_STATES = 1_000_000


@dataclass(frozen=True)
class Table:
    """The states of a clique for those cases that have equally many.

    `states` has shape (n_cases, n_choices). Each row of `terms` marks the values that one of them adds up.
    """

    cases: Ints
    states: Ints
    terms: Matrix

    def maximize(self, values: Floats) -> tuple[Floats, Ints]:
        """Return the best total of each case and row, and the first state that reaches it."""
        totals = (self.terms @ values).reshape(*self.states.shape, -1)
        if totals.shape[1] == 1:
            return totals[:, 0], self.states
        best = totals.max(axis=1)
        choice = _first_true(totals == best[:, None])
        case_starts = np.arange(0, self.states.size, self.states.shape[1])
        return best, self.states.take(case_starts[:, None] + choice)


@dataclass(frozen=True)
class Clique:
    """A clique, which decides the labels that its parent lacks.

    Attributes
    ----------
    own, optional : ndarray
        The labels that it decides, and the optional ones among them.
    truth : ndarray of shape (len(own), n_states)
        Whether each of those labels is true in each state.
    tables : list of Table
    message : slice
        The values to which it adds its message, one for each case but the empty one.
    children : list of (Node, ndarray)
        Each child that shares several labels, with its case in each state of this clique.
    """

    own: Ints
    optional: Ints
    truth: Bools
    tables: list[Table]
    message: slice
    children: list[tuple[Node, Ints]]

    def send(self, values: Floats) -> Ints:
        """Add the message to `values`. Return the best state of each case and row."""
        values[self.optional] = np.maximum(values[self.optional], 0)
        n_cases = 1 + self.message.stop - self.message.start
        best = np.empty((n_cases, values.shape[1]))
        choices = np.empty(best.shape, dtype=np.int64)
        for table in self.tables:
            best[table.cases], choices[table.cases] = table.maximize(values)
        values[self.message] += best[1:] - best[0]
        return choices


class JunctionTree:
    """The junction tree of a connected graph. Call it with scores to get the best legal sets."""

    def __init__(self, rules: Rules) -> None:
        rules, anchor = narrowed(rules)
        nodes = decompose(rules, anchor)
        # A child that shares one label sends its message through that label's value, and needs no link.
        children = defaultdict(list)
        for node in nodes:
            if len(node.separator) > 1:
                children[node.parent].append(node)
        states = _list_states(rules, nodes, children)
        if rules.clauses:
            _make_consistent(states, [node for node in nodes if len(node.separator) > 1])
        if anchor is not None:
            states[nodes[0]] = States(truth=np.array([[True]]), optional=np.array([False]))

        cases = {node: _cases(states[node].truth, node.labels, node.separator) for node in nodes}
        self._n_labels = rules.n_labels  # with the auxiliary ones
        self._messages, self._n_values = _place_messages(cases, rules.n_labels)
        self._cliques = {node: self._clique(node, children[node], cases[node], states[node]) for node in nodes}
        self._entries_per_row = self._n_values + max(map(len, cases.values()))

    def __call__(self, scores: Floats) -> Bools:
        blocks = row_blocks(len(scores), self._entries_per_row)
        return np.hstack([self._solve(scores[rows].T) for rows in blocks]).T

    def _solve(self, scores: Floats) -> Bools:
        """Pass messages up, then choices down. Here scores and result have a row for each label."""
        n_labels, n_rows = scores.shape
        values = np.empty((self._n_values, n_rows))
        values[:n_labels] = scores
        values[n_labels:] = 0
        choices = {node: clique.send(values) for node, clique in reversed(self._cliques.items())}
        return self._backtrack(choices, positive=values[: self._n_labels] > 0)[:n_labels]

    def _backtrack(self, choices: dict[Node, Ints], positive: Bools) -> Bools:
        """From the root down, give each clique its best state for the case that its parent's state fixes."""
        true = np.empty(positive.shape, dtype=bool)
        n_rows = positive.shape[1]
        rows = np.arange(n_rows)
        cases: dict[Node, Ints] = {}
        for node, clique in self._cliques.items():
            if node.parent is None:
                state = choices[node][0]
            else:
                # Where the separator is one label, the case is whether that label is true.
                case = cases[node] if node in cases else true[clique.message.start]
                state = choices[node].take(case * n_rows + rows)  # choices[node][case, rows], but quicker
            true[clique.own] = clique.truth.take(state, axis=1)
            true[clique.optional] &= positive[clique.optional]
            cases.update((child, case_of[state]) for child, case_of in clique.children)
        return true

    def _clique(self, node: Node, children: list[Node], cases: Ints, listed: States) -> Clique:
        states = listed.truth
        labels = np.array(sorted(node.labels))
        own = ~np.isin(labels, node.separator)
        links = [(child, _cases(states, node.labels, child.separator)) for child in children]

        # A state's total adds up the values of its own true labels, and each linked child's message for its case.
        state, column = np.nonzero(states & own)
        entries = [(state, labels[column])]
        for child, case in links:
            state = np.flatnonzero(case)
            entries.append((state, self._messages[child].start + case[state] - 1))
        state, value = np.hstack(entries)
        terms = sparse.csr_array((np.ones(len(state)), (state, value)), shape=(len(states), self._n_values))
        tables = _tables(cases, terms)
        return Clique(labels[own], labels[listed.optional], states.T[own], tables, self._messages[node], links)


def _list_states(rules: Rules, nodes: list[Node], children: dict[Node | None, list[Node]]) -> dict[Node, States]:
    """List each clique's states. The largest cliques go first, to meet a limit early."""
    listed = {}
    total = 0
    for node in sorted(nodes, key=lambda node: -len(node.labels)):
        labels = np.array(sorted(node.labels))
        shared = [label for linked in (node, *children[node]) for label in linked.separator]
        states, optional = legal_states(rules, labels, free=~np.isin(labels, shared))
        # Ties go to the first state, so the small ones come first.
        sizes = states[:, ~optional].sum(axis=1)
        listed[node] = States(states[np.argsort(sizes, kind="stable")], optional)
        total += len(states)
        if total > MAX_TOTAL_STATES:
            raise ProblemTooLargeError(
                f"The junction tree of {rules.n_labels:,} connected labels has more than "
                f'{MAX_TOTAL_STATES:,} states, which is the limit. Use method="auto" or "milp".'
            )
    return listed


def _make_consistent(states: dict[Node, States], linked: list[Node]) -> None:
    """Drop the states that a clause in another clique rules out, by one pass up the tree and one down.

    A separator of one label needs no pass, since every label can be true, and false too while the anchor is.
    """
    upward = [(node.parent, node, node.separator) for node in reversed(linked) if node.parent]
    downward = [(child, parent, separator) for parent, child, separator in reversed(upward)]
    for node, neighbour, separator in upward + downward:
        own, theirs = (states[side].truth[:, np.isin(sorted(side.labels), separator)] for side in (node, neighbour))
        cases = _numbered(np.vstack([own, theirs]))
        possible = np.isin(cases[: len(own)], cases[len(own) :])
        states[node] = States(states[node].truth[possible], states[node].optional)


def _cases(states: Bools, labels: Bag, separator: list[int]) -> Ints:
    """Number the separator's states in lexical order, the empty one first.

    Parent and child agree on the numbers, because each has every legal state of the separator.
    """
    return _numbered(states[:, np.isin(sorted(labels), separator)])


def _numbered(states: Bools) -> Ints:
    _, numbers = np.unique(np.packbits(states, axis=1), axis=0, return_inverse=True)
    return numbers.ravel()


def _place_messages(cases: dict[Node, Ints], n_labels: int) -> tuple[dict[Node, slice], int]:
    """Return the place of each clique's message among the values, and the number of values."""
    messages = {}
    end = n_labels
    for node, case in cases.items():
        separator = node.separator
        if len(separator) == 1:
            messages[node] = slice(separator[0], separator[0] + 1)
        else:
            messages[node] = slice(end, end + int(case.max()))
            end = messages[node].stop
    return messages, end


def _tables(cases: Ints, terms: Matrix) -> list[Table]:
    """Group the cases by their number of states, so that each group is one rectangular array."""
    counts = np.bincount(cases)
    by_case = np.argsort(cases, kind="stable")
    tables = []
    for count in np.unique(counts):
        states = by_case[counts[cases[by_case]] == count]
        tables.append(Table(np.flatnonzero(counts == count), states.reshape(-1, count), terms[states]))
    return tables


def _first_true(hits: Bools) -> NDArray[Any]:
    """``hits.argmax(axis=1)``, which NumPy itself is slow to find on any axis but the last."""
    last = hits.shape[1] - 1
    countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))
    return last - (hits.view(np.uint8) * countdown[:, None]).max(axis=1)
