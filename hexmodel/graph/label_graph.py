"""The label graph: named labels, and the implications and exclusions between them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hexmodel.arrays import Bools, Ints, as_count
from hexmodel.errors import LabelGraphError, counted, did_you_mean
from hexmodel.graph.contradictions import refuse_contradictions, refuse_self_exclusion
from hexmodel.graph.discovery import column_names, rules_of_data, sibling_exclusions
from hexmodel.graph.paths import rules_of_paths
from hexmodel.graph.rules import Rules, as_pairs, pairs_within
from hexmodel.rows.targets import Label, Signs, as_indicators, as_signs


class LabelGraph:
    """Labels with rules between them: a hierarchy-and-exclusion (HEX) graph. It never changes.

    Parameters
    ----------
    labels : iterable of str or int
        The names. Their order is the order of the columns of every indicator matrix Y.
    implies : iterable of (child, parent)
        Whenever the child is true, so is the parent. They may form a tree or any acyclic graph.
    excludes : iterable of pairs or larger groups
        At most one label of each is true.

    Raises
    ------
    LabelGraphError
        For an unknown or repeated label, a cycle, or a label that can never be true.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> graph.decode(graph.close(graph.encode([["siamese"], ["dog"]])))
    [['siamese', 'cat'], ['dog']]
    >>> graph.violations([[1, 1, 0], [1, 0, 0], [0, 1, 1]]).tolist()
    [False, True, True]
    """

    def __init__(
        self,
        labels: Iterable[Label],
        *,
        implies: Iterable[Iterable[Label]] = (),
        excludes: Iterable[Iterable[Label]] = (),
    ) -> None:
        self._column = _number_labels(labels)
        self._labels = tuple(self._column)
        groups = [self._group(group) for group in _as_list(excludes, "excludes")]
        implications = as_pairs([self._implication(pair) for pair in _as_list(implies, "implies")])
        self._rules = Rules(len(self._labels), implications, pairs_within(groups))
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
    def excludes(self) -> tuple[tuple[Label, Label], ...]:
        """The exclusions in column order, with each group written out as pairs."""
        return self._named(self._rules.exclusions)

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
        """Return Y as 0 and 1 with every implied label added. Other unknown (NaN) entries stay unknown."""
        signs = as_signs(Y, self._labels)
        signs[self._rules.close(signs > 0).nonzero()] = 1
        return as_indicators(signs)

    def violations(self, Y: Any) -> Bools:
        """Return one boolean a row: whether it breaks a rule, however its unknown entries are filled in."""
        return broken_rows(self, as_signs(Y, self._labels))

    def with_sibling_exclusions(self, Y: Any, *, min_support: int = 0) -> "LabelGraph":
        """Return this graph with an exclusion between any two siblings that are never true together in Y.

        Top-level labels count as siblings. Pairs with a common descendant are left alone, and so are
        labels that are true in fewer than `min_support` rows. Rules found this way can be wrong for new rows.
        """
        signs = as_signs(Y, self._labels)
        found = sibling_exclusions(self._rules, signs, as_count(min_support, "min_support", least=0))
        exclusions = as_pairs(np.vstack([self._rules.exclusions, found]))
        return self._with_rules(replace(self._rules, exclusions=exclusions))

    def sparsest(self) -> "LabelGraph":
        """Return the equivalent graph with no rule that follows from the others."""
        return self._with_rules(self._rules.sparsest)

    def densest(self) -> "LabelGraph":
        """Return the equivalent graph with every rule that follows written out."""
        return self._with_rules(self._rules.densest())

    def to_networkx(self) -> nx.DiGraph:
        """Return a DiGraph with an edge from each child to its parent, and ``.graph["excludes"]``."""
        digraph = nx.DiGraph(excludes=list(self.excludes))
        digraph.add_nodes_from(self._labels)
        digraph.add_edges_from(self.implies)
        return digraph

    @classmethod
    def from_networkx(cls, digraph: nx.DiGraph, *, excludes: Iterable[Iterable[Label]] = ()) -> "LabelGraph":
        """Build a graph from edges that point from child to parent, as `to_networkx` writes them.

        Pass ``digraph.reverse()`` if yours point from parent to child. The exclusions are those of
        ``digraph.graph["excludes"]``, if it is there, and `excludes`.
        """
        if not isinstance(digraph, nx.DiGraph):
            raise LabelGraphError(
                f"Expected a networkx.DiGraph with edges from child to parent, got {type(digraph).__name__}."
            )
        groups = [*digraph.graph.get("excludes", ()), *excludes]
        return cls(digraph.nodes, implies=digraph.edges(), excludes=groups)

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
        graph = cls(column_names(Y) if labels is None else labels)
        support = as_count(min_support, "min_support")
        return graph._with_rules(rules_of_data(as_signs(Y, graph.labels), support))

    def _key(self) -> tuple[object, ...]:
        return self._labels, self._rules.implications.tobytes(), self._rules.exclusions.tobytes()

    def _with_rules(self, rules: Rules) -> "LabelGraph":
        """The same labels under rules that are already known to be sound."""
        graph = LabelGraph(self._labels)
        graph._rules = rules
        return graph

    def _named(self, pairs: Ints) -> tuple[tuple[Label, Label], ...]:
        return tuple((self._labels[i], self._labels[j]) for i, j in pairs.tolist())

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


def rules_of(graph: LabelGraph) -> Rules:
    """Return a graph's rules by column number."""
    if not isinstance(graph, LabelGraph):
        raise LabelGraphError(
            f"graph must be a LabelGraph, got {type(graph).__name__}. Build one with "
            "LabelGraph(labels, implies=..., excludes=...), LabelGraph.from_networkx or read_graph."
        )
    return graph._rules


def columns_of(graph: LabelGraph, names: Iterable[Label] | Label, where: str) -> list[int]:
    """Return the columns of some names, or of a single one. The error for an unknown name starts with `where`."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    return graph._columns(names, where)


def describe(graph: LabelGraph) -> str:
    """Return ``3 labels, 1 implication, 1 exclusion``."""
    rules = rules_of(graph)
    counts = {"label": len(graph), "implication": len(rules.implications), "exclusion": len(rules.exclusions)}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def broken_rows(graph: LabelGraph, signs: Signs) -> Bools:
    """Whether each row breaks a rule."""
    rules = rules_of(graph)
    closed = rules.close(signs > 0)
    implied_but_false = closed.multiply(signs < 0)
    true_but_excluded = closed.multiply(closed @ rules.excluded)
    return (implied_but_false + true_but_excluded).sum(axis=1) > 0


def broken_rule(graph: LabelGraph, signs: Signs) -> str:
    """Say which rule a single row breaks and what to do, as words that follow "Row 3"."""
    rules = rules_of(graph)
    labels = graph.labels
    true = np.flatnonzero(signs > 0)
    positions, implied = rules.ancestors[true].nonzero()
    for child, ancestor in zip(true[positions], implied, strict=True):
        if signs[ancestor] < 0:
            return (
                f"has {labels[child]!r} but not {labels[ancestor]!r}, which it implies. "
                "Add the label (graph.close(Y) does) or drop the rule."
            )
    both_true = np.isin(rules.exclusions, implied).all(axis=1)
    i, j = rules.exclusions[both_true][0]
    return f"has both {labels[i]!r} and {labels[j]!r}, which exclude each other. Correct the row or drop the rule."


def _as_list(items: Any, what: str) -> list[Any]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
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
