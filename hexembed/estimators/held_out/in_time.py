"""Calibrate in the time that is left: on fewer rows, and in fewer steps. With time enough, nothing changes."""

import time
from collections.abc import Callable
from math import inf
from typing import Any

from scipy import optimize

from hexembed.estimators.deadline import Deadline
from hexembed.estimators.inputs.rows import Rows

#: A useful calibration costs about this many passes over its rows.
_PASSES = 20
#: A pass is timed on this many rows, and then on `_GROWTH` times as many while there is time.
_FEWEST_ROWS = 16
_GROWTH = 4


def rows_in_time(rows: Rows, one_pass: Callable[[Rows], Any], deadline: Deadline) -> Rows:
    """Return as many of the rows as there is time to calibrate on."""
    count = _FEWEST_ROWS
    while deadline.end < inf and count < len(rows):
        sample = rows.evenly_spaced(count)
        started = time.perf_counter()
        one_pass(sample)
        more = min(_GROWTH * count, len(rows))
        if not deadline.allows(_PASSES * (time.perf_counter() - started) * more / count):
            return sample
        count = more
    return rows


def minimize_in_time(deadline: Deadline, function: Callable[..., Any], start: Any, **options: Any) -> Any:
    """Minimise a function that returns its gradient too, and stop after the last step that there is time for."""
    has_time = deadline.pace()

    def stop_if_late(_: Any) -> None:
        if not has_time():
            raise StopIteration

    return optimize.minimize(function, start, jac=True, callback=stop_if_late, **options)
