"""What hexembed raises and warns, and the wording that its messages share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message names the culprit and the remedy."""


class LabelGraphError(InputError):
    """The rules between labels are contradictory, or some data does not fit them."""


class ProblemTooLargeError(InputError):
    """A problem is past the stated limit of the method asked to solve it."""


class SolverError(RuntimeError):
    """A solver ended with nothing usable."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it had certified the gap that was asked for."""


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """Return `` (did you mean 'x'?)`` for the known name nearest to `name`, or nothing if none is near."""
    by_text = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    return f" (did you mean {by_text[nearest[0]]!r}?)" if nearest else ""


def counted(count: int, noun: str) -> str:
    """Return ``1 row`` or ``2,000 rows``."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
