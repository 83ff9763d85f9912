"""Rules in words, for messages. The words are those of a ``.hex`` file."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from hexmodel.graph.rules import Rules
from hexmodel.rows.targets import Label

T = TypeVar("T")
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
        return abridged([f"[{rule}]" for rule in rules])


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
    return spelled_clause(clause, listed)


def spelled_clause(
    clause: tuple[Sequence[T], Sequence[T]], spell: Callable[[Sequence[T]], str], *, is_exclusive: bool = False
) -> str:
    """Return a clause as a line of a ``.hex`` file, with `spell` to write each list of labels."""
    premises, conclusions = clause
    if not conclusions:
        return f"not all of: {spell(premises)}"
    choice = f"{'one' if is_exclusive else 'any'} of: {spell(conclusions)}"
    if not premises:
        return choice
    if len(premises) == 1:
        return f"{spell(premises)} => {choice}"
    return f"all of: {spell(premises)} => {spell(conclusions) if len(conclusions) == 1 else choice}"


def listed(names: Sequence[Label]) -> str:
    """Return ``'a', 'b', 'c'``, cut short if there are many."""
    return abridged([repr(name) for name in names])


def abridged(items: Sequence[str], limit: int = MAX_LISTED) -> str:
    """Join the first few items with commas, and count the rest."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
