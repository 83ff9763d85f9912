"""The text of a file, and the messages that point into it."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from hexembed.io import limits
from hexmodel.errors import InputError
from hexmodel.files import FilePath, as_path
from hexmodel.graph.hex_format import tidy
from hexmodel.text import placed

#: The path that stands for standard input.
STANDARD_INPUT = "-"

#: A file's opening has about this many characters after any blank ones.
OPENING = 2**16


@dataclass(frozen=True)
class Source:
    """The name of a file and its text, in which every line ends with a plain newline."""

    name: str
    text: str = ""
    #: What a message counts.
    unit = "line"
    is_streamed = False

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, looking past ``.gz``."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def opening(self) -> str:
        """The start of the text, past any white space."""
        text = ""
        for block in self.blocks():
            if len(text := (text + block).lstrip()) >= OPENING:
                break
        return text[:OPENING]

    def ends_with(self, ending: str) -> bool:
        """Whether the text has this ending, but for white space."""
        last = ""
        for block in without_ending(self.blocks()):
            last = (last + block)[-len(ending) :]
        return last == ending

    def blocks(self) -> Iterator[str]:
        """Yield the text in pieces, which are cut as `last_seam` allows."""
        yield self.text

    def each_line(self) -> Iterator[str]:
        """Yield `lines`, which a streamed file does not hold."""
        return iter(self.lines)

    def edited(self, edit: Callable[[Iterator[str]], Iterator[str]]) -> "Source":
        """Return the same file with the blocks that a function makes of its own."""
        return Source(self.name, "".join(edit(self.blocks())))

    def tidied(self) -> "Source":
        """Return the same file with composed accents and plain spaces."""
        return self.edited(partial(map, tidy))

    def check_row_length(self, length: int, line: int) -> None:
        """Refuse a row past the limit on a whole file. It is the least that a stream must hold."""
        if length > limits.MAX_BYTES:
            raise self.error(f"This row is past the limit of {limits.MAX_BYTES:,} bytes. Check the file's form.", line)

    def statements(self, comment: str | tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
        """Yield the number and stripped content of each line that is neither blank nor a comment."""
        for line, content in enumerate(map(str.strip, self.each_line()), start=1):
            if content and not content.startswith(comment):
                yield line, content

    def error(self, message: str, line: int = 0, kind: type[InputError] = InputError) -> InputError:
        """Return an error that starts with its place."""
        return kind(self._placed(message, line))

    def warn(self, message: str, line: int = 0) -> None:
        """Say what was assumed or left out, in a warning that points at the code that asked for the file."""
        warnings.warn(self._placed(message, line), stacklevel=level_of_caller())

    def _placed(self, message: str, line: int) -> str:
        return placed(message, f"{self.name}, {self.unit} {line}" if line else self.name)


@dataclass(frozen=True)
class StreamedSource(Source):
    """A file whose `text` stays on disk, and is read anew for each pass."""

    read: Callable[[], Iterator[str]] = field(kw_only=True)
    is_streamed = True

    def blocks(self) -> Iterator[str]:
        return self.read()

    def each_line(self) -> Iterator[str]:
        pieces: list[str] = []  # of the line that is under way
        length = 0
        line = 1
        for block in self.blocks():
            first, *others = block.split("\n")
            pieces.append(first)
            length += len(first)
            self.check_row_length(length, line)
            if others:
                yield "".join(pieces)
                pieces = [others.pop()]
                yield from others
                length = len(pieces[0])
                line += len(others) + 1
        yield "".join(pieces)

    def edited(self, edit: Callable[[Iterator[str]], Iterator[str]]) -> "Source":
        return replace(self, read=lambda: edit(self.blocks()))


class RowSource(Source):
    """A table that is not text, so that its messages point at rows."""

    unit = "row"


def source_name(path: FilePath) -> str:
    """Return what messages call a file."""
    return "Standard input" if isinstance(path, str) and path == STANDARD_INPUT else str(as_path(path))


def without_ending(blocks: Iterable[str], ending: str = "") -> Iterator[str]:
    """Yield a text without the white space at its end, and without an `ending` before that."""
    held = ""
    for block in blocks:
        held += block
        if (cut := len(held.rstrip()) - len(ending)) > 0 and (cut := last_seam(held[:cut])) > 0:
            yield held[:cut]
            held = held[cut:]
    yield held.rstrip().removesuffix(ending)


def last_seam(text: str) -> int:
    """Return the last place at which a text may be cut into blocks, or −1: before a line break or a comma.

    No word, number, escape or accent spans such a place, and JSON that is all on one line still has many.
    """
    return max(text.rfind("\n"), text.rfind(","))


def level_of_caller() -> int:
    """Return the caller's `stacklevel` for the nearest frame outside hexembed and scikit-learn."""
    frame = inspect.currentframe()
    level = 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("hexembed", "sklearn"):
        frame = frame.f_back
        level += 1
    return level
