"""Hold out a fifth of the training rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.held_out.texts import encoded_as_new, novel
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Ints

#: Rows are held out one part in this many at a time.
PARTS = 5
#: No more rows of a part are judged than this.
MOST_ROWS = 5000
#: With fewer distinct rows than this, the held-out ones say too little to choose by.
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
    def new(self) -> Rows:
        """The held-out rows that are most like new ones, and so can say how sure a model may be."""
        return self.held[novel(self.held, self.kept, self.deadline.part(_TWINS_SHARE))]


@dataclass(eq=False)
class Folds:
    """The folds of one fit, each made when it is first needed. No row is held out twice, or without its twins."""

    rows: Rows
    rng: np.random.Generator
    deadline: Deadline
    #: Those that were needed so far.
    made: list[Fold] = field(default_factory=list, init=False)

    @property
    def n_distinct(self) -> int:
        return int(self.rows.twins.max()) + 1

    def holding(self, n_rows: int = 0, *, most: int = PARTS) -> Iterator[Fold]:
        """Yield as many folds as hold out about so many rows: one at least, unless the rows are fewer than `PARTS`."""
        wanted = np.clip(round(n_rows * PARTS / self.n_distinct), 1, most)
        for number in range(wanted if self.n_distinct >= PARTS else 0):
            if number == len(self.made):
                self.made.append(self._fold(number))
            yield self.made[number]

    @cached_property
    def _parts(self) -> Ints:
        """GroupKFold would do as well, but it deals the rows otherwise, and so would change what a seed gives."""
        return (self.rng.permutation(self.n_distinct) % PARTS)[self.rows.twins]

    def _fold(self, number: int) -> Fold:
        kept = self.rows[self._parts != number]
        held = self.rows[self._parts == number].without_twins()
        return Fold(kept, encoded_as_new(held, kept).evenly_spaced(MOST_ROWS), self.deadline)
