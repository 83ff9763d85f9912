"""Rules in words, for messages. The words are those of a ``.hex`` file."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from hexmodel.graph.rules import Rules
from hexmodel.rows.targets import Label

NamedClause: TypeAlias = tuple[tuple[Label, ...], tuple[Label, ...]]

#: A message lists this many labels of a clause, or rules of a contradiction, and counts the rest.
MAX_LISTED = 8


class NamedRules(NamedTuple):
    """Some rules, by the names of their labels."""

    implies: tuple[tuple[Label, Label], ...] = ()
    excludes: tuple[tuple[Label, Label], ...] = ()
    clauses: tuple[NamedClause, ...] = ()

    def __str__(self) -> str:
        rules = [
            *map(clause_text, self.clauses),
            *(f"{child!r} => {parent!r}" for child, parent in self.implies),
            *(f"exclusive: {first!r}, {second!r}" for first, second in self.excludes),
        ]
        return _abridged([f"[{rule}]" for rule in rules])


def named_clauses(rules: Rules, labels: Sequence[Label]) -> tuple[NamedClause, ...]:
    """Return the clauses with names for column numbers."""
    return tuple((tuple(labels[k] for k in A), tuple(labels[k] for k in B)) for A, B in rules.clauses)


def named_rules(rules: Rules, labels: Sequence[Label]) -> NamedRules:
    """Return all the rules with names for column numbers."""
    implies = tuple((labels[i], labels[j]) for i, j in rules.implications.tolist())
    excludes = tuple((labels[i], labels[j]) for i, j in rules.exclusions.tolist())
    return NamedRules(implies, excludes, named_clauses(rules, labels))


def clause_text(clause: NamedClause) -> str:
    """Return such as ``'pets' => any of: 'cats', 'dogs'``."""
    premises, conclusions = clause
    if not conclusions:
        return f"not all of: {listed(premises)}"
    if not premises:
        return f"any of: {listed(conclusions)}"
    left = listed(premises) if len(premises) == 1 else f"all of: {listed(premises)}"
    is_plain = len(premises) > 1 and len(conclusions) == 1
    return f"{left} => {listed(conclusions)}" if is_plain else f"{left} => any of: {listed(conclusions)}"


def listed(names: Sequence[Label]) -> str:
    """Return ``'a', 'b', 'c'``, cut short if there are many."""
    return _abridged([repr(name) for name in names])


def _abridged(items: list[str]) -> str:
    more = f" and {len(items) - MAX_LISTED:,} more" if len(items) > MAX_LISTED else ""
    return ", ".join(items[:MAX_LISTED]) + more
