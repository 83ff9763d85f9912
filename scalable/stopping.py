"""When the rounds of a solve end, and the record that is kept of them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from tqdm import tqdm

from hexmodel.certificate.dual import ROUNDING
from hexmodel.solution import Progress, Status
from scalable.search import Search
from scalable.settings import STOPPING

#: Nothing but rounding is left of a gap this small.
_SMALLEST_GAP = 10 * ROUNDING


class Clock:
    """When to stop minimising, so that a solve with a time limit still ends with a model and a bound, and on time."""

    def __init__(self, limit: float | None) -> None:
        self._started = time.perf_counter()
        self._limit = np.inf if limit is None else limit
        self._assessment = 0.0
        #: The reading of `time.perf_counter` at which even a test that is under way is given up.
        self.deadline = np.inf

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def is_up(self) -> bool:
        """Whether only the time to finish is left."""
        reserve = min(STOPPING.assessments_to_finish * self._assessment, STOPPING.most_reserve * self._limit)
        return self.seconds + reserve >= self._limit

    @property
    def allows_assessment(self) -> bool:
        return time.perf_counter() + self._assessment < self.deadline

    @property
    def allows_steps(self) -> bool:
        return not self.is_up or self.deadline == np.inf

    def after_setting_up(self, *, is_strict: bool) -> None:
        """Guess the first assessment's time. Only a strict clock, for a large problem, ever goes without a bound."""
        self._assessment = STOPPING.first_assessment * self.seconds
        if is_strict:
            self.deadline = self._started + (1 + STOPPING.grace) * self._limit

    @contextmanager
    def assessing(self) -> Iterator[None]:
        before = self.seconds
        yield
        self._assessment = self.seconds - before


@dataclass
class Monitor:
    """The history of a search, and all that may end it. The options are those of `solve_quietly`."""

    search: Search
    clock: Clock
    bar: tqdm
    max_iter: int
    callback: Callable[[Progress], bool | None] | None
    is_provisional: Callable[[float], bool]
    wants_bound: bool
    history: list[Progress] = field(default_factory=list, init=False)
    _is_interrupted: bool = field(default=False, init=False)
    is_handed_on: bool = field(default=False, init=False)

    @property
    def is_at_limit(self) -> bool:
        """Whether the iterations or the time are used up."""
        return self.search.iterations >= self.max_iter or self.clock.is_up

    @property
    def is_stuck_at_rank(self) -> bool:
        """Whether only a higher rank could close the gap, and the caller has not ended the solve."""
        if self.search.is_certified or self._is_interrupted or self.is_handed_on:
            return False
        return self.search.is_rank_bound(self._has_stalled)

    def after_step(self) -> bool:
        """Show a step of the inner solver, and say whether it must be the last."""
        self.bar.update()
        return self.is_at_limit

    def hands_on(self) -> bool:
        """Offer the caller a costly solve that is roughly done. A small one is finished, and so matches `exact`."""
        search = self.search
        rough_gap = max(search.tol, min(STOPPING.rough_multiple * search.tol, STOPPING.roughest_gap))
        if search.is_costly and search.estimated_gap <= rough_gap and not self.is_at_limit:
            self.is_handed_on = self.is_provisional(search.objective)
        return self.is_handed_on

    def record(self, estimated_gap: float, rank: int) -> None:
        """Add a round to the history, and show it to the callback."""
        search = self.search
        now = Progress(
            iteration=search.iterations,
            seconds=self.clock.seconds,
            objective=search.objective,
            lower_bound=search.lower_bound,
            estimated_gap=max(0.0, estimated_gap),
            violation=search.violation,
            rank=rank,
        )
        self.history.append(now)
        self.bar.set_postfix_str(f"gap about {now.estimated_gap:.1e} of {search.tol:g}, rank {rank}")
        self._is_interrupted = self.callback is not None and bool(self.callback(replace(now, model=search.model)))

    def stop_reason(self) -> Status | None:
        """Say why there should be no further round, if there should be none."""
        if self.search.is_certified:
            return Status.OPTIMAL
        if self._is_interrupted or self.is_handed_on:
            return Status.INTERRUPTED
        if self.is_stuck_at_rank:
            return Status.RANK_LIMIT
        if self.is_at_limit:
            return Status.MAX_ITER if self.search.iterations >= self.max_iter else Status.TIME_LIMIT
        return Status.INACCURATE if self._has_stalled else None

    def take_last_bound(self) -> None:
        """Certify whatever can be, if the search has stopped short and no other solve follows."""
        search = self.search
        is_last = self._is_interrupted or not self.is_handed_on
        if self.wants_bound and is_last and not search.is_certified:
            search.certify(self.clock.deadline, last_chance=True)
            self.history[-1] = replace(self.history[-1], seconds=self.clock.seconds, lower_bound=search.lower_bound)

    @property
    def _has_stalled(self) -> bool:
        gaps = [entry.estimated_gap for entry in self.history]
        earlier, lately = gaps[: -STOPPING.patience], gaps[-STOPPING.patience :]
        is_level = bool(earlier) and min(lately) >= STOPPING.progress * min(earlier)
        return is_level or self.search.gap <= _SMALLEST_GAP
