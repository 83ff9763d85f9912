"""The best legal set of a forest whose siblings all exclude each other, where a legal set is one path from the top.

A label's value is its score plus that of its best child, if that is positive or a clause calls for a child. These
are the junction tree's messages, sent for many families of a level at once, so that a call costs a few steps for each
level and not for each family.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.graph.rules import TOP, Clause, Rules, is_exclusive_forest
from hexmodel.inference.row_blocks import row_blocks

#: Families share a table while padding takes at most this share of it, plus this many entries.
_PADDING_SHARE = 0.25
_PADDING_ENTRIES = 32


class _Families(NamedTuple):
    """Families of one depth and of like size."""

    parents: Ints
    #: Of shape (largest size, n_families). A smaller family repeats its last member.
    members: Ints
    #: A family's best member must beat this to be chosen: 0, or −∞ if the family must have one.
    floors: Floats


class BestPath:
    """Call it with scores to get the best legal sets."""

    def __init__(self, rules: Rules) -> None:
        covered = {premises for premises, _ in rules.clauses}
        self._tables = []
        by_depth = sorted(rules.families(), key=lambda family: (rules.depths[family[1][0]], -len(family[1])))
        for _, level in groupby(by_depth, lambda family: rules.depths[family[1][0]]):
            for families in _of_like_size(level):
                size = len(families[0][1])
                members = np.array([[*children, *[children[-1]] * (size - len(children))] for _, children in families])
                parents = np.array([parent[0] if parent else TOP for parent, _ in families])
                floors = np.array([[-np.inf if parent in covered else 0] for parent, _ in families])
                self._tables.append(_Families(parents, np.ascontiguousarray(members.T), floors))

    @classmethod
    def of(cls, rules: Rules) -> Self | None:
        """Return the solver if the rules are such a forest's, and each clause asks for a member of a whole family."""
        if not is_exclusive_forest(rules):
            return None
        clauses = {(tuple(premises), tuple(sorted(conclusions))) for premises, conclusions in rules.clauses}
        return cls(rules) if not clauses or clauses.issubset(rules.families()) else None

    def __call__(self, scores: Floats) -> Bools:
        blocks = row_blocks(len(scores), 4 * scores.shape[1])
        return np.hstack([self._solve(scores[rows].T) for rows in blocks]).T

    def _solve(self, scores: Floats) -> Bools:
        """Here arrays have a row for each label, and a last one for `TOP`."""
        values = np.zeros((len(scores) + 1, scores.shape[1]))
        values[:TOP] = scores
        choices = []
        for parents, members, floors in reversed(self._tables):
            own = values.take(members, axis=0)
            best = own.max(axis=0)
            values[parents] += np.maximum(best, floors)
            choices.append((own == best, best > floors))

        true = np.zeros(values.shape, dtype=bool)
        true[TOP] = True
        for (parents, members, _), (is_best, gains) in zip(self._tables, reversed(choices), strict=True):
            entries = np.flatnonzero(true.take(parents, axis=0) & gains)
            families, rows = np.divmod(entries, true.shape[1])
            places = is_best.reshape(len(members), -1).take(entries, axis=1).argmax(axis=0)
            true[members[places, families], rows] = True
        return true[:TOP]


def _of_like_size(families: Iterable[Clause]) -> Iterator[list[Clause]]:
    """Cut families, the largest first, into runs that need little padding."""
    run: list[Clause] = []
    padding = 0
    for family in families:
        size = len(run[0][1] if run else family[1])
        padding += size - len(family[1])
        if padding > _PADDING_SHARE * size * len(run) + _PADDING_ENTRIES:
            yield run
            run, padding = [], 0
        run.append(family)
    yield run
