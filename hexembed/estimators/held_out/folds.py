"""Hold out a fifth of the training rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out.texts import encoded_as_new, novel
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Floats, Ints

#: Rows are held out one part in this many at a time.
PARTS = 5
#: No more rows of a part are judged than this.
MOST_ROWS = 5000
#: A weight counts as no more copies than this.
_MOST_COPIES = 10**6
#: With fewer rows than this to deal out, the held-out ones say too little to choose by.
FEWEST_ROWS = 40
#: The share of the time that is left in which near twins are looked for.
_TWINS_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to learn from, and others to judge by."""

    kept: Rows
    held: Rows
    deadline: Deadline

    @cached_property
    def encoded(self) -> Rows:
        """The held-out rows, as a vocabulary of the kept ones would give them."""
        return encoded_as_new(self.held, self.kept)

    @cached_property
    def new(self) -> Rows:
        """Those of them that are most like new ones, and so can say how sure a model may be."""
        return self.encoded[novel(self.encoded, self.kept, self.deadline.part(_TWINS_SHARE))]


@dataclass(eq=False)
class Folds:
    """The folds of one fit, each made when it is first needed.

    A row is held out with its twins, unless it recurs. Then its copies are dealt out among the parts, or the kept rows
    would have those features with only their rarer targets.
    """

    rows: Rows
    rng: np.random.Generator
    deadline: Deadline
    #: Those that were needed so far.
    made: list[Fold] = field(default_factory=list, init=False)

    @cached_property
    def size(self) -> int:
        """How many rows are dealt out, or 0 if too few are distinct to give each part one."""
        twins = self.rows.twins
        return int(np.maximum(np.bincount(twins, self._copies), 1).sum()) if twins.max() + 1 >= PARTS else 0

    def holding(self, n_rows: int = 0, *, most: int = PARTS) -> Iterator[Fold]:
        """Yield as many folds as hold out about so many rows: one at least, if there can be any."""
        for number in range(self.size and np.clip(round(n_rows * PARTS / self.size), 1, most)):
            if number == len(self.made):
                self.made.append(self._fold(number))
            yield self.made[number]

    @cached_property
    def _copies(self) -> Ints:
        """How many copies each row stands for, or 0 if it does not recur."""
        counts = np.clip(np.round(self.rows.weights / self.rows.weight_unit()), 1, _MOST_COPIES)
        return counts.astype(np.int64) * self.rows.recurring()

    @cached_property
    def _first_parts(self) -> Ints:
        """The part of each row's first copy. Twins go on from where the one before has stopped.

        GroupKFold would deal the rows otherwise, and so would change what a seed gives.
        """
        twins = self.rows.twins
        order = np.argsort(twins, kind="stable")
        dealt_before = np.empty_like(twins)
        dealt_before[order] = self._copies[order].cumsum() - self._copies[order]
        _, first = np.unique(twins, return_index=True)
        return (self.rng.permutation(len(first))[twins] + dealt_before - dealt_before[first][twins]) % PARTS

    def _fold(self, number: int) -> Fold:
        copies = np.maximum(self._copies, 1)
        first_here = (number - self._first_parts) % PARTS
        held_shares = np.ceil((copies - first_here) / PARTS) / copies
        kept, held = (self._share_of_rows(shares) for shares in (1 - held_shares, held_shares))
        return Fold(kept, held.without_twins().evenly_spaced(MOST_ROWS), self.deadline)

    def _share_of_rows(self, shares: Floats) -> Rows:
        return replace(self.rows, weights=shares * self.rows.weights)[shares > 0]
