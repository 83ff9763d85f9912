"""Hold out a fifth of the training rows at a time, and choose λ by them.

Held-out rows of text are made as much like new rows as they can be, so that what is calibrated on them carries over.
The walk over λ goes from strong regularization to weak while the held-out loss falls.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from hexembed.estimators.deadline import Deadline, Stage
from hexembed.estimators.inputs.rows import Rows
from hexmodel.arrays import Bools, Floats, Ints, Matrix, as_number, dense
from hexmodel.errors import InputError

#: Rows are held out one part in this many at a time.
PARTS = 5
#: No more rows of a part are judged than this.
MOST_ROWS = 5000
#: A weight counts as no more copies than this.
_MOST_COPIES = 10**6
#: With fewer rows than this to deal out, the held-out ones say too little to choose by.
FEWEST_ROWS = 40

#: Features are like a bag of words if at most this share of them is not zero.
MAX_DENSITY = 0.05
#: Two such rows are near twins from this cosine on.
TWIN_COSINE = 0.5
#: If fewer than this share of the rows have no near twin, it is the rule to have one, and new rows will too.
LEAST_SHARE = 0.25
#: A column is heavy if it has more than this share of the rows' squared length.
HEAVY_SHARE = 0.01
#: A heavy column that this share of the rows use says little of who is whose twin, and is scaled by this for cosines.
_COMMON_SHARE = 0.25
_HEAVY_IN_COSINE = 0.1
#: A row has been normalised if its squared length is within this of 1.
_UNIT_TOLERANCE = 1e-5
#: The search for near twins may take this share of the time that is left.
_TWINS_SHARE = 0.1
#: About this many cosines are held at a time.
_ENTRIES_AT_ONCE = 2**20

MAX_STEPS = 14
#: A step must also gain this much, or rows that are easy to tell apart would drive λ towards 0.
LEAST_GAIN = 1e-3
#: A step that was hard to solve, as the final solve would be, must gain this share. A rise by as much is a clear loss.
CLEAR_GAIN = 0.05

Found = TypeVar("Found")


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
        return self.encoded[novel(self.encoded, self.kept, self.deadline)]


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
        return self.rows.reweighted(shares * self.rows.weights)[shares > 0]


def encoded_as_new(held: Rows, kept: Rows) -> Rows:
    """Drop the words that no kept row has, and restore unit length, as a vocabulary of the kept rows would.

    A vocabulary of all the training rows lets a held-out row spend its length on words with no weight, so its scores
    are smaller than a new row's. Such a vocabulary shows in rows of unit length, and no column that is empty.
    """
    if not _is_like_words(kept.X):
        return held
    X = sparse.csr_array(held.X, dtype=np.float64)
    is_known = _n_using(kept.X) > 0
    squared_lengths = X.multiply(X).sum(axis=1)
    is_normalised = np.abs(squared_lengths[squared_lengths > 0] - 1) <= _UNIT_TOLERANCE
    if not is_normalised.all() or not (is_known | (_n_using(X) > 0)).all():
        return held
    X.data = X.data * is_known[X.indices]
    X = normalize(X)
    return replace(held, X=X if sparse.issparse(held.X) else dense(X))


def novel(held: Rows, kept: Rows, deadline: Deadline) -> Bools:
    """Whether each held-out row has no near twin among the kept ones; or true for all, if those are too few.

    Texts often come in groups, such as the reviews of one product, and `fit` is not told so. Judged on the relatives
    of its training rows, a model would be too sure of every new group.
    """
    everything = np.ones(len(held), dtype=bool)
    if not _is_like_words(kept.X):
        return everything
    is_common = _n_using(kept.X) > _COMMON_SHARE * len(kept)
    scales = np.where(heavy_columns(kept) & is_common, _HEAVY_IN_COSINE, 1)
    is_novel = ~_have_near_twins(scaled(held.X, scales), scaled(kept.X, scales), deadline)
    return is_novel if held.weights @ is_novel > LEAST_SHARE * held.weights.sum() else everything


def heavy_columns(rows: Rows) -> Bools:
    """Whether each column among words weighs far more than a word does, as a price, a flag or a category may."""
    if not _is_like_words(rows.X):
        return np.zeros(rows.X.shape[1], dtype=bool)
    X = sparse.csr_array(rows.X, dtype=np.float64)
    squares = rows.weights @ X.multiply(X)
    return squares > HEAVY_SHARE * squares.sum()


def scaled(X: Matrix, scales: Floats) -> Matrix:
    """Return the features with each column multiplied by its scale."""
    return X if (scales == 1).all() else X @ sparse.diags_array(scales)


def _is_like_words(X: Any) -> bool:
    if not (sparse.issparse(X) or isinstance(X, np.ndarray)) or X.ndim != 2 or X.dtype.kind not in "biuf":
        return False
    values = X.data if sparse.issparse(X) else X
    return bool(np.count_nonzero(values) <= MAX_DENSITY * X.shape[0] * X.shape[1] and np.isfinite(values).all())


def _n_using(X: Matrix) -> Ints:
    """How many entries of each column are not zero."""
    return np.asarray((X != 0).sum(axis=0)).ravel()


def _have_near_twins(X: Matrix, others: Matrix, deadline: Deadline) -> Bools:
    """A row that there is no time to compare is taken to have none."""
    directions = normalize(sparse.csr_array(X, dtype=np.float64))
    other_directions = normalize(sparse.csr_array(others, dtype=np.float64)).T.tocsr()
    step = max(1, _ENTRIES_AT_ONCE // others.shape[0])
    found = np.zeros(X.shape[0], dtype=bool)
    for start in deadline.during(Stage.TRAINING, range(0, X.shape[0], step), share=_TWINS_SHARE):
        rows = slice(start, start + step)
        found[rows] = (directions[rows] @ other_directions).toarray().max(axis=1) >= TWIN_COSINE
    return found


@dataclass(frozen=True)
class Step(Generic[Found]):
    """A λ, its held-out loss, and what was learnt with it."""

    regularization: float
    loss: float
    found: Found
    is_hard: bool = False


#: Learns with a λ, starting from what the step before has found if there is one.
Attempt: TypeAlias = Callable[[float, Found | None], Step[Found]]


@dataclass(frozen=True)
class Path:
    """The λ of each step, and when they end. The defaults suit a likelihood, which is smooth in λ."""

    first: float
    factor: float = 4
    #: The share of the loss that a step must gain, since a weaker λ takes longer to solve.
    gain: float = 0.005
    #: The path ends after this many steps that do not.
    patience: int = 1
    #: Whether so many rows are held out that it may also end at one clear loss, or where a hard step levels off.
    is_sure: bool = False
    #: It does not end within this many steps.
    blind_steps: int = 0

    def walk(self, attempt: Attempt[Found], must_stop: Callable[[], bool]) -> tuple[Step[Found], list[float]]:
        """Return the best step, and the loss of each. The last loss may be one that was foreseen."""
        best = step = attempt(self.first, None)
        losses = [best.loss]
        has_gained = False
        idle_steps = 0
        for number in range(1, self.blind_steps + MAX_STEPS):
            is_past = idle_steps == self.patience or (self.is_sure and step.loss > (1 + CLEAR_GAIN) * best.loss)
            if is_past or best.loss <= LEAST_GAIN or must_stop():
                break
            can_see = number > self.blind_steps
            # The weakest steps take longest, so they are left out if they would only show the path levelling off.
            foreseen = self._foreseen(losses, is_hard=step.is_hard) if has_gained else -np.inf
            if not self._gains(foreseen, best.loss, is_hard=step.is_hard):
                return best, [*losses, foreseen]
            step = attempt(self.first / self.factor**number, step.found)
            # Under a λ that is far too strong, the loss starts out on a plateau.
            is_on_plateau = not has_gained and step.loss <= max(best.loss, losses[-1])
            if self._gains(step.loss, best.loss, is_hard=step.is_hard):
                best = step
                has_gained = can_see
                idle_steps = 0
            elif can_see and not is_on_plateau:
                idle_steps += 1
            losses.append(step.loss)
        return best, losses

    def settle(self, given: float | None, attempt: Attempt[Found], must_stop: Callable[[], bool]) -> Step[Found]:
        """Return the step at a given λ, or else at the best one, to within half a step.

        It is learnt afresh, so that a λ which was chosen gives the very same model when it is given.
        """
        if given is not None:
            return attempt(given, None)
        best, losses = self.walk(attempt, must_stop)
        if must_stop():
            return best
        afresh = attempt(best.regularization * self.factor ** self._half_step(best.loss, losses), None)
        return best if must_stop() else afresh

    def _half_step(self, least: float, losses: list[float]) -> float:
        """½ for a stronger λ, −½ for a weaker one, or 0: by the parabola through the best loss and those beside it."""
        place = losses.index(least)
        if not 0 < place < len(losses) - 1:
            return 0
        before, after = losses[place - 1], losses[place + 1]
        if not self._gains(least, (3 * before + 6 * least - after) / 8):
            return 1 / 2
        return -1 / 2 if self._gains((3 * after + 6 * least - before) / 8, least) else 0

    def _gains(self, loss: float, before: float, *, is_hard: bool = False) -> bool:
        return loss < (1 - (CLEAR_GAIN if is_hard else self.gain)) * before - LEAST_GAIN

    def _foreseen(self, losses: list[float], *, is_hard: bool) -> float:
        """The loss `patience` steps on, if the gains go on shrinking as the last two did; or −∞ if that is unsure.

        A smooth loss is trusted to go on so after two small gains. A rough one is only where that spares hard steps,
        once it has gained clearly twice running: the first steps off a plateau are hard too, and gain unevenly.
        """
        if len(losses) < 3:
            return -np.inf
        first, second, third = losses[-3:]
        before, now = first - second, second - third
        were_clear = [earlier - later >= CLEAR_GAIN * earlier for earlier, later in pairwise(losses)]
        if self.patience == 1:
            is_trusted = not were_clear[-2]
        else:
            is_trusted = self.is_sure and is_hard and (True, True) in pairwise(were_clear) and not were_clear[-1]
        if not (is_trusted and abs(now) < before):
            return -np.inf
        return third - now * sum((max(now, 0) / before) ** ahead for ahead in range(1, self.patience + 1))


def as_regularization(setting: Any) -> float | None:
    """Return λ, or None for "auto"."""
    if not isinstance(setting, str):
        return as_number(setting, "regularization")
    if setting != "auto":
        raise InputError(f"regularization must be a number above 0, or 'auto'; got {setting!r}.")
    return None
