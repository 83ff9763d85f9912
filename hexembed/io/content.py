"""The bytes of a file or of standard input, which can be read several times and are unpacked on the way."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from hexembed.io import limits
from hexembed.io.source import STANDARD_INPUT, Source, source_name
from hexmodel.files import FilePath

#: Bytes that are read at a time.
BLOCK = 2**16
#: A copy of a pipe moves from memory to a temporary file at this size.
_SPOOLED_BYTES = 2**20
_GZIP_MARK = b"\x1f\x8b"


@dataclass(frozen=True)
class Content:
    """A stretch of an open file. Several passes over it may be under way at once."""

    name: str
    stream: IO[bytes]
    start: int
    size: int
    is_gzipped: bool = False
    #: Whether it stays on disk, and is to be read a chunk at a time.
    is_streamed: bool = False

    def reader(self) -> IO[bytes] | gzip.GzipFile:
        """Open the unpacked bytes from their start."""
        packed = io.BufferedReader(_View(self))
        return gzip.GzipFile(fileobj=packed) if self.is_gzipped else packed

    def blocks(self) -> Iterator[bytes]:
        """Yield the unpacked bytes."""
        with _explained(self.name), self.reader() as reader:
            while block := reader.read(BLOCK):
                yield block

    def head(self, size: int) -> bytes:
        """Return the first unpacked bytes."""
        with _explained(self.name), self.reader() as reader:
            return reader.read(size)

    def tail(self, size: int) -> bytes:
        """Return the last unpacked bytes."""
        with _explained(self.name), self.reader() as reader:
            reader.seek(max(0, reader.seek(0, io.SEEK_END) - size))
            return reader.read()


class _View(io.RawIOBase):
    """A position of its own in some content."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._content.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._content.stream.seek(self._content.start + self._position)
        data = self._content.stream.read(max(0, min(len(buffer), self._content.size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def read_content(path: FilePath) -> Content:
    """Read a file into memory. One that is known to be too large is refused unread."""
    name = source_name(path)
    with _explained(name), ExitStack() as stack:
        stream = _opened(path, stack)
        _check_size(_size_left(stream) or 0, name)
        data = _read_within_limit(stream, name)
        if data.startswith(_GZIP_MARK):
            data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), name)
    return Content(name, io.BytesIO(data), 0, len(data))


@contextmanager
def open_content(path: FilePath) -> Iterator[Content]:
    """Open a file of any size. A pipe can be read only once, so it is copied to a temporary file."""
    name = source_name(path)
    with ExitStack() as stack:
        with _explained(name):
            stream = _opened(path, stack)
            if _size_left(stream) is None:
                stream = _copied(stream, stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOLED_BYTES)), name)
            start, size = stream.tell(), _size_left(stream) or 0
            is_gzipped = stream.read(len(_GZIP_MARK)) == _GZIP_MARK
        yield Content(name, stream, start, size, is_gzipped, is_streamed=True)


def _opened(path: FilePath, stack: ExitStack) -> IO[bytes]:
    if path != STANDARD_INPUT:
        return stack.enter_context(open(source_name(path), "rb"))
    if not hasattr(sys.stdin, "buffer"):
        raise Source(source_name(path)).error("It is closed, or this program has none. Give the path of a file.")
    return sys.stdin.buffer


def _size_left(stream: IO[bytes]) -> int | None:
    """The bytes from here to the end, or None for a pipe."""
    if not stream.seekable():
        return None
    start = stream.tell()
    return stream.seek(0, io.SEEK_END) - stream.seek(start)


def _copied(pipe: IO[bytes], copy: IO[bytes], name: str) -> IO[bytes]:
    try:
        shutil.copyfileobj(pipe, copy)
        copy.seek(0)
    except OSError as error:
        raise Source(name).error(
            f"Cannot copy it to a temporary file: {error.strerror}. Give the path of a file, or set TMPDIR to a "
            "folder with room."
        ) from None
    return copy


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Source(name).error("The gzip data is damaged or cut short. Fetch or compress the file again.") from None
    except OSError as error:
        raise Source(name).error(f"Cannot read it: {error.strerror}. Check the path.") from None


def _read_within_limit(stream: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    data = io.BytesIO()
    while block := stream.read(BLOCK):
        data.write(block)
        _check_size(data.tell(), name)
    return data.getvalue()


def _check_size(n_bytes: int, name: str) -> None:
    if n_bytes > limits.MAX_BYTES:
        raise Source(name).error(f"It holds more than the limit of {limits.MAX_BYTES:,} bytes. Use fewer rows.")
