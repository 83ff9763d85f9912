"""Check, and do not guess: of the ways to read a file, use the one that holds, or refuse and show them all."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

from hexembed.io.source import Source
from hexembed.io.wording import settings
from hexmodel.errors import InputError, LabelGraphError
from hexmodel.text import visible

#: A refusal tries this many readings, and shows this many that work.
MAX_TRIED, MAX_SHOWN = 30, 6
#: After so many seconds it is content with two.
PATIENCE = 5

#: The options that select a reading.
Choice: TypeAlias = dict[str, Any]
Result = TypeVar("Result")


class Unclear(InputError):
    """A file does not show how it is to be read, as the `cause` says. Any of the `choices` may settle it."""

    def __init__(self, cause: Exception, choices: Iterable[Choice] = ()) -> None:
        super().__init__(*cause.args)
        self.cause: Exception = getattr(cause, "cause", cause)
        self.choices: Iterator[Choice] = chain(getattr(cause, "choices", ()), choices)


def the_one(
    source: Source,
    readings: Iterable[tuple[Choice, Callable[[], Result]]],
    are_same: Callable[[Result, Result], bool],
    others: Iterable[Choice],
) -> Result:
    """Return the result of the one reading that holds. A reading raises `InputError` if it breaks an invariant.

    If none holds or several do, or if one is itself unclear, the file is refused, and the `others` are offered too.
    """
    held: list[tuple[Choice, Result]] = []
    faults = []
    for choice, read in readings:
        try:
            result = read()
        except InputError as fault:
            faults.append(fault)
            continue
        if not any(are_same(result, other) for _, other in held):
            held.append((choice, result))
    doubts = [fault for fault in faults if isinstance(fault, Unclear)]
    if len(held) == 1 and not doubts:
        return held[0][1]
    cause = doubts[0] if doubts else source.error("It can be read in several ways.") if held else faults[0]
    raise Unclear(cause, chain((choice for choice, _ in held), others))


def read_or_offer(
    source: Source, read: Callable[[Source, Choice], Result], sample: Callable[[Result, int], str], where: str = ""
) -> Result:
    """Read a file. If it is unclear, read it with each choice, and refuse it with a sample of those that work.

    So an option is advised only once it has been seen to give the result that is shown. `sample` is given the line
    that is in doubt. `where` says where the options go, if not in the call that fails.
    """
    try:
        return read(source, {})
    except Unclear as error:
        cause, choices = error.cause, error.choices
    quiet = replace(source, is_quiet=True)

    def tried(given: Choice, choices: Iterable[Choice]) -> Iterator[tuple[str, Choice, bool]]:
        """Yield each choice's sample, or nothing if it fails, and whether it was still unclear and so was refined."""
        for choice in (given | more for more in choices if more.keys() - given.keys() and _agree(more, given)):
            try:
                yield sample(read(quiet, choice), getattr(cause, "line", 0)), choice, bool(given)
            except Unclear as again:
                yield from tried(choice, islice(again.choices, 2))
            except InputError:
                yield "", choice, bool(given)

    deadline = time.monotonic() + PATIENCE
    found: dict[str, list[tuple[bool, Choice]]] = {}
    with suppress(InputError):  # Finding the choices may meet the same fault.
        for shown, choice, is_refined in islice(tried({}, choices), MAX_TRIED):
            if shown:
                found.setdefault(shown, []).append((is_refined, choice))
            if len(found) == MAX_SHOWN or (len(found) > 1 and time.monotonic() > deadline):
                break
    offers = {shown: min(alike, key=itemgetter(0))[1] for shown, alike in found.items()}
    if not offers:
        raise cause from None
    lines = [visible(f"{settings(choice)} gives {shown}") for shown, choice in offers.items()]
    kind = LabelGraphError if isinstance(cause, LabelGraphError) else InputError
    raise kind("\n  ".join([f"{cause} Say which reading is meant{where}:", *lines]))


def _agree(choice: Choice, other: Choice) -> bool:
    return all(other.get(name, value) == value for name, value in choice.items())
