"""A file as chunks of rows, and what takes a pass over all of them to find out."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from hexembed.io.source import Source

#: A chunk of a streamed file ends at this many rows, or once it has this many characters.
ROWS = 2000
CHARACTERS = 2**20

Chunk = TypeVar("Chunk")
Value = TypeVar("Value")


class Chunks(Generic[Chunk]):
    """Each loop over these reads them anew, from the first."""

    def __init__(self, read: Callable[[], Iterable[Chunk]]) -> None:
        self._read = read
        self._found: dict[Hashable, Any] = {}

    def __iter__(self) -> Iterator[Chunk]:
        return iter(self._read())

    @classmethod
    def held(cls, chunks: Iterable[Chunk]) -> "Chunks[Chunk]":
        """Read the chunks once, and keep them."""
        return cls(list(chunks).copy)

    def map(self, function: Callable[[Chunk], Value]) -> "Chunks[Value]":
        """Return what a function makes of each chunk."""
        return Chunks(lambda: map(function, self))

    def once(self, key: Hashable, action: Callable[[], Value]) -> Value:
        """Return what the first action under this key returned, whichever chunk and pass it came from."""
        if key not in self._found:
            self._found[key] = action()
        return self._found[key]

    def survey(self, function: Callable[..., Value], *arguments: Hashable) -> Value:
        """Return ``function(chunks, *arguments)``. Its pass is made only the first time that a chunk asks."""
        return self.once((function, *arguments), lambda: function(self, *arguments))


def rows_in_chunks(
    source: Source, read: Callable[[], Iterator[Value]], characters: Callable[[Value], int]
) -> Chunks[list[Value]]:
    """Gather a file's rows. Unless it is streamed they are read once, and make one chunk if there are any."""
    if not source.is_streamed:
        return Chunks.held(filter(None, [list(read())]))
    return Chunks(lambda: _gathered(read(), characters))


def _gathered(rows: Iterator[Value], characters: Callable[[Value], int]) -> Iterator[list[Value]]:
    chunk: list[Value] = []
    size = 0
    for row in rows:
        chunk.append(row)
        size += characters(row)
        if len(chunk) >= ROWS or size >= CHARACTERS:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk
