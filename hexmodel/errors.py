"""What hexembed raises and warns, and the wording that its messages share."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

#: A message lists this many labels or rules, and counts the rest.
MAX_LISTED = 8


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message names the culprit and the remedy."""

    #: The row of an array that is at fault, counted from 0, if the error was made by `at_row`.
    row: int | None = None
    _after_row = ""

    @classmethod
    def at_row(cls, row: int, rest: str) -> Self:
        """Return an error whose message is "Row 3" and then `rest`. It keeps both, also through a pickle."""
        error = cls(f"Row {row}{rest}")
        error.row = int(row)
        error._after_row = rest
        return error

    def counted_from(self, first_row: int) -> Self:
        """Return this error about a chunk of rows as one about the array in which the chunk starts at `first_row`."""
        return self if self.row is None else self.at_row(first_row + self.row, self._after_row)


class LabelGraphError(InputError):
    """The rules between labels are contradictory, or some data does not fit them."""


class ProblemTooLargeError(InputError):
    """A problem is past the stated limit of the method asked to solve it."""


class SolverError(RuntimeError):
    """A solver ended with nothing usable."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it had certified the gap that was asked for."""


@contextmanager
def counting_from(first_row: int) -> Iterator[None]:
    """Make an error about a row of a chunk name that row by its place in the whole array."""
    try:
        yield
    except InputError as error:
        raise error.counted_from(first_row) from None


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """Return `` (did you mean 'x'?)`` for the known name nearest to `name`, or nothing if none is near."""
    by_text = {str(candidate).casefold(): candidate for candidate in known}
    wanted = str(name).casefold()
    paths_to_it = [text for text in by_text if text.endswith(f" > {wanted}")]
    nearest = difflib.get_close_matches(wanted, by_text, n=1) or paths_to_it
    return f" (did you mean {by_text[nearest[0]]!r}?)" if nearest else ""


def counted(count: int, noun: str) -> str:
    """Return ``1 row`` or ``2,000 rows``."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(names: Iterable[object]) -> str:
    """Return ``'a', 'b', 'c'``, cut short if there are many."""
    return abridged([repr(name) for name in names])


def abridged(items: Sequence[str], limit: int = MAX_LISTED) -> str:
    """Join the first few items with commas, and count the rest."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
