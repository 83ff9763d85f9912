"""The label graph: named labels, and the implications, exclusions and clauses between them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hexmodel.arrays import Bools, Ints, as_count
from hexmodel.errors import LabelGraphError, counted, did_you_mean
from hexmodel.graph import from_rows
from hexmodel.graph.paths import rules_of_paths
from hexmodel.graph.rivals import MAX_EXCLUSIONS, Rivals, as_pairs
from hexmodel.graph.rules import Rules, as_clauses
from hexmodel.graph.violations import (
    ContradictionError,
    NamedClause,
    NamedRules,
    breaks_rule,
    clause_text,
    fault_of_row,
    named_clauses,
    refuse_contradictions,
    refuse_self_exclusion,
)
from hexmodel.targets import KnownSigns, Label, Signs, as_indicators, as_lean_signs, as_signs
from hexmodel.text import Displayed


class FormerNames(NamedTuple):
    """Names that an ontology has given up and old data may still use. They are no part of a graph's identity."""

    #: The label that each stands for.
    aliases: Mapping[str, str] = {}
    #: The labels that replace each, if any.
    obsolete: Mapping[str, tuple[str, ...]] = {}


class LabelGraph(Displayed):
    """Labels with rules between them: a hierarchy-and-exclusion (HEX) graph. It never changes.

    Parameters
    ----------
    labels : iterable of str or int
        The names. Their order is the order of the columns of every indicator matrix Y.
    implies : iterable of (child, parent)
        Whenever the child is true, so is the parent. They may form a tree or any acyclic graph.
    excludes : iterable of pairs or larger groups
        At most one label of each is true. A group costs no more than its labels, however many they are.
    clauses : iterable of (A, B)
        Two lists of labels, of which one may be empty. If every label of A is true, so is some label of B.
        So ``([], B)`` asks for at least one of B, and ``(A, [])`` forbids all of A at once. "Exactly one" is a clause
        whose B is also in `excludes`.

    Raises
    ------
    LabelGraphError
        For an unknown or repeated label, a cycle, rules that no set obeys, or a label that can never be true. It
        names rules that contradict each other and, unless they are many and costly to narrow down, no needless one.

    Notes
    -----
    Balls prove only implications and exclusions, so write a rule between two labels as a pair. An estimator's
    ``predict`` and `map_inference` keep clauses by decoding, while `ScoreModel.predict` only thresholds.

    The tests for contradictions, and of rows with unknown entries, are exact. On a taxonomy they take one walk to each
    leaf. In general the problem is NP-hard, and hard cases go to HiGHS.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> graph.decode(graph.close(graph.encode([["siamese"], ["dog"]])))
    [['siamese', 'cat'], ['dog']]
    >>> graph.violations([[1, 1, 0], [1, 0, 0], [0, 1, 1]]).tolist()
    [False, True, True]
    """

    _former_names = FormerNames()

    def __init__(
        self,
        labels: Iterable[Label],
        *,
        implies: Iterable[Iterable[Label]] = (),
        excludes: Iterable[Iterable[Label]] = (),
        clauses: Iterable[Iterable[Iterable[Label]]] = (),
    ) -> None:
        self._column = _number_labels(labels)
        self._labels = tuple(self._column)
        groups = [self._group(group) for group in _as_list(excludes, "excludes")]
        implications = as_pairs([self._implication(pair) for pair in _as_list(implies, "implies")])
        sides = [self._clause(clause) for clause in _as_list(clauses, "clauses")]
        self._rules = Rules(len(self._labels), implications, Rivals.of(len(self._labels), groups), as_clauses(sides))
        refuse_contradictions(self._rules, self._labels)

    @property
    def labels(self) -> tuple[Label, ...]:
        """The names, in column order."""
        return self._labels

    @cached_property
    def implies(self) -> tuple[tuple[Label, Label], ...]:
        """The implications as (child, parent), in column order."""
        return self._named(self._rules.implications)

    @cached_property
    def excludes(self) -> Sequence[tuple[Label, Label]]:
        """The exclusions in column order, with each group written out as pairs.

        It is a tuple, or beyond 5,000,000 pairs a sequence that makes each as it is read.
        """
        rivals = self._rules.rivals
        return self._named(rivals.written_out()) if len(rivals) <= MAX_EXCLUSIONS else NamedPairs(rivals, self._column)

    @cached_property
    def clauses(self) -> tuple[NamedClause, ...]:
        """The clauses as (A, B), in column order: if every label of A is true, so is some label of B."""
        return named_clauses(self._rules, self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"<LabelGraph: {describe(self)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelGraph) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def encode(self, label_lists: Iterable[Iterable[Label] | Label]) -> Ints:
        """Turn each row's label names (or its single name) into a row of 0 and 1. Nothing is added."""
        if hasattr(label_lists, "columns"):
            raise LabelGraphError("encode takes names, not a table. Pass one column, or indicators to graph.close.")
        rows = _as_list(label_lists, "label_lists")
        Y = np.zeros((len(rows), len(self)), dtype=np.int64)
        for row, names in enumerate(rows):
            Y[row, columns_of(self, names, f"Row {row}")] = 1
        return Y

    def decode(self, Y: Any) -> list[list[Label]]:
        """Return the names of each row's true labels."""
        return [[self._labels[k] for k in np.flatnonzero(row > 0)] for row in as_signs(Y, self._labels)]

    def close(self, Y: Any) -> NDArray[Any]:
        """Return Y as 0 and 1 with every implied label added. Clauses add none, and other NaN entries stay NaN."""
        signs = as_signs(Y, self._labels)
        signs[self._rules.close(signs > 0).nonzero()] = 1
        return as_indicators(signs)

    def violations(self, Y: Any) -> Bools:
        """Return one boolean a row: whether it breaks a rule, however its unknown entries are filled in."""
        return broken_rows(self, as_lean_signs(Y, self._labels))

    def with_sibling_exclusions(self, Y: Any, *, min_support: int = 0) -> "LabelGraph":
        """Return this graph with an exclusion between any two siblings that are never true together in Y.

        Top-level labels count as siblings. Pairs with a common descendant are left alone, and so are
        labels that are true in fewer than `min_support` rows. So are pairs that would, with the clauses, make a row of
        Y illegal or a label impossible. Rules found this way can be wrong for new rows.
        """
        signs = as_lean_signs(Y, self._labels)
        support = as_count(min_support, "min_support", least=0)
        return with_rules(self, from_rows.with_sibling_exclusions(self._rules, signs, support))

    def with_exactly_one(self, Y: Any) -> "LabelGraph":
        """Return this graph with "at most one" or "exactly one" for each family, as far as Y bears them out.

        A family is a label's direct children, or the top level. One that never has two members in a row becomes
        exclusive. If no row has the parent without a member either, it gets the clause ([parent], children) too.
        An only child can get the clause alone, and two members with a common descendant never exclude each other.
        An unknown (NaN) entry refutes nothing, and a family with no rows gets both rules.

        Where the new rules would together make a row of Y illegal or a label impossible, the clause among them with
        the fewest rows is left out, or else an exclusion. The rules that are found can be wrong for new rows.

        Examples
        --------
        >>> graph = LabelGraph(["pets", "cats", "dogs", "home"], implies=[("cats", "pets"), ("dogs", "pets")])
        >>> graph.with_exactly_one([[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]).clauses
        (((), ('pets', 'home')), (('pets',), ('cats', 'dogs')))
        """
        return with_rules(self, from_rows.with_exactly_one(self._rules, as_lean_signs(Y, self._labels)))

    def sparsest(self) -> "LabelGraph":
        """Return the equivalent graph with no pair that follows from the other pairs. Clauses stay as they are."""
        return with_rules(self, self._rules.sparsest)

    def densest(self) -> "LabelGraph":
        """Return the equivalent graph with every pair that follows from the pairs. Clauses stay as they are."""
        return with_rules(self, self._rules.densest())

    def to_networkx(self) -> nx.DiGraph:
        """Return a DiGraph with an edge from each child to its parent, and ``.graph["excludes"]``.

        Clauses, if there are any, are in ``.graph["clauses"]``. Beyond 5,000,000 pairs, a group stays a group.
        """
        rivals = self._rules.rivals
        digraph = nx.DiGraph(excludes=list(self.excludes) if len(rivals) <= MAX_EXCLUSIONS else self._named_groups())
        if self.clauses:
            digraph.graph["clauses"] = list(self.clauses)
        digraph.add_nodes_from(self._labels)
        digraph.add_edges_from(self.implies)
        return digraph

    @classmethod
    def from_networkx(cls, digraph: nx.DiGraph, *, excludes: Iterable[Iterable[Label]] = ()) -> "LabelGraph":
        """Build a graph from edges that point from child to parent, as `to_networkx` writes them.

        Pass ``digraph.reverse()`` if yours point from parent to child. The exclusions are those of
        ``digraph.graph["excludes"]``, if it is there, and `excludes`. The clauses are ``digraph.graph["clauses"]``.
        """
        if not isinstance(digraph, nx.DiGraph):
            raise LabelGraphError(
                f"Expected a networkx.DiGraph with edges from child to parent, got {type(digraph).__name__}."
            )
        groups = [*digraph.graph.get("excludes", ()), *excludes]
        return cls(digraph.nodes, implies=digraph.edges(), excludes=groups, clauses=digraph.graph.get("clauses", ()))

    @classmethod
    def from_paths(cls, paths: Iterable[Any], *, separator: str | None = None) -> "LabelGraph":
        """Build a tree from paths. Each label is named by its whole path, so a name under two parents is two labels.

        Parameters
        ----------
        paths : iterable of str or of sequences, or a DataFrame with one column a level
            Such as ``"pets > dogs"``, ``"pets/dogs"`` or ``["pets", "dogs"]``. Blank steps may pad the end of a
            sequence. A sole top step called root is not a label.
        separator : str, optional
            What joins the steps. By default ``" > "``, or ``"/"`` if most of the strings have one.

        Examples
        --------
        >>> LabelGraph.from_paths([["cats", "food"], "dogs > food"]).labels
        ('cats', 'cats > food', 'dogs', 'dogs > food')
        """
        labels, implies = rules_of_paths(paths, separator)
        return cls(labels, implies=implies)

    @classmethod
    def from_data(cls, Y: Any, labels: Iterable[Label] | None = None, *, min_support: int = 1) -> "LabelGraph":
        """Return the sparsest graph of the rules that every row of Y obeys. They can be wrong for new rows.

        Parameters
        ----------
        Y : indicator matrix
            An unknown (NaN) entry neither supports a rule nor refutes it.
        labels : iterable of str or int, optional
            By default a DataFrame's columns, or else the column numbers.
        min_support : int, default 1
            An implication needs this many rows with both labels, and an exclusion this many with each label and
            not the other. Of two labels that always agree, the later implies the earlier.

        Examples
        --------
        >>> graph = LabelGraph.from_data([[1, 1, 0], [0, 1, 0], [0, 0, 1]], ["siamese", "cat", "dog"])
        >>> graph.implies, graph.excludes
        ((('siamese', 'cat'),), (('cat', 'dog'),))
        """
        graph = cls(from_rows.column_names(Y) if labels is None else labels)
        support = as_count(min_support, "min_support")
        return with_rules(graph, from_rows.rules_of_data(as_signs(Y, graph.labels), support))

    def _key(self) -> tuple[object, ...]:
        rules = self._rules
        return self._labels, rules.implications.tobytes(), rules.rivals, rules.clauses

    def _named(self, pairs: Ints) -> tuple[tuple[Label, Label], ...]:
        return tuple((self._labels[i], self._labels[j]) for i, j in pairs.tolist())

    def _named_groups(self) -> list[tuple[Label, ...]]:
        rivals = self._rules.rivals
        return [tuple(self._labels[k] for k in group) for group in [*rivals.groups, *rivals.pairs.tolist()]]

    def _columns(self, names: Iterable[Any], where: str) -> list[int]:
        columns = []
        for name in names:
            try:
                columns.append(self._column[name])
            except (KeyError, TypeError):
                name = name.item() if isinstance(name, np.generic) else name
                raise LabelGraphError(
                    f"{where} names the unknown label {name!r}{did_you_mean(name, self._labels)}. "
                    "Correct it, or add it to the graph's labels."
                ) from None
        return columns

    def _implication(self, pair: Iterable[Label]) -> list[int]:
        names = _as_list(pair, "Each entry of implies")
        if len(names) != 2 or isinstance(pair, set | frozenset):
            raise LabelGraphError(f"Each entry of implies must be a (child, parent) pair; got {pair!r}.")
        return self._columns(names, f"The implication {names[0]!r} => {names[1]!r}")

    def _group(self, group: Iterable[Label]) -> list[int]:
        names = _as_list(group, "Each entry of excludes")
        if len(names) < 2:
            raise LabelGraphError(f"Each entry of excludes needs two or more labels; got {group!r}.")
        columns = self._columns(names, f"The exclusion of {names[0]!r} and {names[1]!r}")
        refuse_self_exclusion(columns, self._labels)
        return columns

    def _clause(self, clause: Iterable[Iterable[Label]]) -> tuple[list[int], list[int]]:
        sides = list(clause) if _is_list(clause) and not isinstance(clause, set | frozenset | dict) else []
        if len(sides) != 2 or not all(map(_is_list, sides)):
            raise LabelGraphError(
                "Each entry of clauses must be a pair of lists (A, B), such as (['pets'], ['cats', 'dogs']) or "
                f"([], ['pets', 'home']); got {clause!r}."
            )
        premises, conclusions = map(tuple, sides)
        if not premises and not conclusions:
            raise LabelGraphError("A clause with two empty lists can never hold. Name its labels, or drop it.")
        where = f"The clause [{clause_text((premises, conclusions))}]"
        A = self._columns(premises, where)
        B = self._columns(conclusions, where)
        if both := set(A) & set(B):
            raise ContradictionError(
                f"{where} has {self._labels[min(both)]!r} on both sides, so it says nothing. Correct it or drop it.",
                NamedRules(clauses=((premises, conclusions),)),
            )
        return A, B


def rules_of(graph: LabelGraph) -> Rules:
    """Return a graph's rules by column number."""
    if not isinstance(graph, LabelGraph):
        raise LabelGraphError(
            f"graph must be a LabelGraph, got {type(graph).__name__}. Build one with "
            "LabelGraph(labels, implies=..., excludes=...), LabelGraph.from_networkx or read_graph."
        )
    return graph._rules


def former_names(graph: LabelGraph) -> FormerNames:
    """Return the names that the graph's file gave as former ones."""
    return graph._former_names


def with_former_names(graph: LabelGraph, names: FormerNames) -> LabelGraph:
    """Return an equal graph that knows these former names."""
    copy = with_rules(graph, graph._rules)
    copy._former_names = names
    return copy


def columns_of(graph: LabelGraph, names: Iterable[Label] | Label, where: str) -> list[int]:
    """Return the columns of some names, or of a single one. The error for an unknown name starts with `where`."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return graph._columns(names, where)


def describe(graph: LabelGraph) -> str:
    """Return ``3 labels, 1 implication, 1 exclusion``, and then the number of clauses if there are any."""
    rules = rules_of(graph)
    counts = {"label": len(graph), "implication": len(rules.implications), "exclusion": len(rules.rivals)}
    if rules.clauses:
        counts["clause"] = len(rules.clauses)
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def with_rules(graph: LabelGraph, rules: Rules) -> LabelGraph:
    """Return the same labels under rules that are already known to be sound."""
    copy = LabelGraph(graph.labels)
    copy._rules = rules
    copy._former_names = graph._former_names
    return copy


def without_clauses(graph: LabelGraph) -> LabelGraph:
    """Return the graph of the implications and exclusions alone, which balls can keep; itself if it has no clause."""
    rules = rules_of(graph)
    return with_rules(graph, replace(rules, clauses=())) if rules.clauses else graph


def has_only_implications(graph: LabelGraph) -> bool:
    """Whether the graph is a hierarchy and no more."""
    rules = rules_of(graph)
    return not rules.rivals and not rules.clauses


def broken_rows(graph: LabelGraph, signs: Signs | KnownSigns) -> Bools:
    """Whether each row breaks a rule, however its unknown entries are filled in."""
    return breaks_rule(rules_of(graph), signs)


def broken_rule(graph: LabelGraph, signs: Signs) -> str:
    """Say which rule a single row breaks and what to do, as words that follow "Row 3"."""
    return fault_of_row(rules_of(graph), graph.labels, signs)


def _is_list(items: Any) -> bool:
    return isinstance(items, Iterable) and not isinstance(items, str | bytes)


def _as_list(items: Any, what: str) -> list[Any]:
    if not _is_list(items):
        raise LabelGraphError(f"{what} must be a list or tuple; got {items!r}.")
    return list(items)


def _number_labels(labels: Iterable[Label]) -> dict[Label, int]:
    if isinstance(labels, set | frozenset):
        raise LabelGraphError("labels fixes the order of Y's columns, and a set has none. Pass sorted(labels).")
    column: dict[Label, int] = {}
    for given in _as_list(labels, "labels"):
        if isinstance(given, bool) or not isinstance(given, str | Integral):
            raise LabelGraphError(f"Label {given!r} is neither a string nor an integer. Convert it with str().")
        label = str(given) if isinstance(given, str) else int(given)
        if label in column:
            raise LabelGraphError(f"Label {label!r} is repeated. List each label once.")
        column[label] = len(column)
    if not column:
        raise LabelGraphError("A label graph needs at least one label.")
    return column


class NamedPairs(Sequence[tuple[Label, Label]]):
    """The exclusions of a graph that has too many to hold, in column order. Each pair is made when it is read."""

    def __init__(self, rivals: Rivals, column: Mapping[Label, int]) -> None:
        self._rivals = rivals
        self._column = column
        self._labels = tuple(column)

    def __len__(self) -> int:
        return len(self._rivals)

    def __repr__(self) -> str:
        return f"<{len(self):,} exclusive pairs>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedPairs) and (self._labels, self._rivals) == (other._labels, other._rivals)

    def __hash__(self) -> int:
        return hash(self._rivals)

    def __iter__(self) -> Iterator[tuple[Label, Label]]:
        for first in np.flatnonzero(self._rivals.counts).tolist():
            others = self._rivals.rows([first]).indices
            yield from ((self._labels[first], self._labels[second]) for second in others[others > first].tolist())

    def __contains__(self, pair: object) -> bool:
        if not isinstance(pair, tuple) or len(pair) != 2 or not all(label in self._column for label in pair):
            return False
        first, second = np.array([[self._column[label]] for label in pair])
        return bool(first < second and self._rivals.between(first, second))

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return tuple(map(self.__getitem__, place))
        first = int(np.searchsorted(self._ends, place, side="right"))
        second = self._rivals.rows([first]).indices[place - self._ends[first]]  # counted from the end
        return self._labels[first], self._labels[second]

    @cached_property
    def _ends(self) -> Ints:
        """Where the pairs that start with each label end."""
        n_later = np.bincount(self._rivals.pairs[:, 0], minlength=len(self._labels))
        for group in self._rivals.groups:
            n_later[group] += np.arange(len(group))[::-1]
        return np.cumsum(n_later)
