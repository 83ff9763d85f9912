"""A file that can be read several times, as bytes or as text, and the messages that point into it."""

import bz2
import codecs
import gzip
import inspect
import io
import json
import lzma
import re
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from hexembed.io import limits
from hexembed.io.wording import option, setting
from hexmodel.errors import InputError
from hexmodel.files import FilePath, as_path
from hexmodel.graph.hex_format import tidy
from hexmodel.text import placed

#: The path that stands for standard input.
STANDARD_INPUT = "-"
#: Characters that are read at a time, and that show a file's form.
BLOCK = _OPENING = 2**16

_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
_NOT_TEXT = {
    b"hexembed model 1\n": "This is a saved model. Give a file of data or rules here.",
    b"PK\x03\x04": "This is a zip archive, or a workbook that cannot be read here. Unpack it, or save it as CSV.",
    b"\xd0\xcf\x11\xe0": "This is an old or encrypted Excel workbook. Save it as .xlsx, or the sheet as CSV.",
    b"ARROW1\0": "This is an Arrow or Feather file. Save the table as Parquet or CSV.",
    b"SQLite format 3\0": "This is an SQLite database. Export the table as CSV.",
    b"\x93NUMPY": "This is a NumPy array. Pass it to the classifier in Python, or save it as CSV.",
}
#: What `json.detect_encoding` answers for a byte-order mark.
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
#: A zero byte, or a byte that could not be decoded.
_NOT_A_CHARACTER = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Source:
    """The name of a file, and a function that opens its unpacked bytes from their start."""

    name: str
    open: Callable[[], IO[bytes]] = io.BytesIO
    encoding: str | None = None
    #: Whether it stays on disk, and is read a chunk of rows at a time.
    is_streamed: bool = False
    #: What a message counts: "row" in a table that is not text.
    unit: str = "line"
    #: Whether it is read only to see what some options would give, and so gives no warning.
    is_quiet: bool = False
    _warned: set[Hashable] = field(default_factory=set)

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, looking past that of its compression."""
        return Path(re.sub(r"\.(gz|bz2|xz)$", "", self.name.lower())).suffix

    @cached_property
    def head(self) -> bytes:
        """The first bytes, which tell what kind of file it is."""
        with self._explained(), self.open() as stream:
            return stream.read(64)

    @cached_property
    def opening(self) -> str:
        """The start of the text, past any white space."""
        opening = ""
        for block in self.blocks(whole_lines=False):
            if len(opening := (opening + block).lstrip()) >= _OPENING:
                break
        if not opening:
            raise self.error("The file is empty. Check that it was saved in full.")
        return opening

    @cached_property
    def text(self) -> str:
        return "".join(self.blocks())

    def blocks(self, *, whole_lines: bool = True) -> Iterator[str]:
        """Yield the text in pieces, with plain newlines, composed accents and no Markdown fences round it."""
        is_fenced = False
        for k, block in enumerate(self._decoded(whole_lines)):
            if whole_lines and len(block) - BLOCK >= limits.MAX_BYTES:
                self.check_row_length(len(block), self._line_at(k, whole_lines))
            if ("\0" in block or not block.isascii()) and (odd := _NOT_A_CHARACTER.search(block)):
                raise self._not_text(self._line_at(k, whole_lines) + block.count("\n", 0, odd.start()))
            is_fenced |= k == 0 and block.lstrip().startswith("```")
            block = re.sub(r"(?m)^```.*", "", block) if is_fenced else block
            # Files that were joined keep a byte-order mark each, and old Windows tools end with Ctrl-Z.
            yield (block if block.isascii() else re.sub("(?m)^\ufeff+", "", tidy(block))).rstrip("\x1a")

    def lines(self) -> Iterator[str]:
        """Yield each line, without its end."""
        return chain.from_iterable(block.removesuffix("\n").split("\n") for block in self.blocks())

    def statements(self, comment: str | tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
        """Yield the number and stripped content of each line that is neither blank nor a comment."""
        for line, content in enumerate(map(str.strip, self.lines()), start=1):
            if content and not content.startswith(comment):
                yield line, content

    def check_row_length(self, length: int, line: int) -> None:
        """Refuse a row past the limit on a whole file. It is the least that a stream must hold."""
        if length > limits.MAX_BYTES:
            raise self.error(f"This row is past the limit of {limits.MAX_BYTES:,} bytes. Check the file's form.", line)

    def error(self, message: str, line: int = 0, kind: type[InputError] = InputError) -> InputError:
        """Return an error that starts with its place."""
        error = kind(self._placed(message, line))
        vars(error)["line"] = line
        return error

    def warn(self, message: str, line: int = 0, *, about: Hashable = None) -> None:
        """Say what was left out or is amiss. It is said once, however many chunks and passes meet it."""
        if not self.is_quiet and (about or message) not in self._warned:
            self._warned.add(about or message)
            warnings.warn(self._placed(message, line), stacklevel=level_of_caller())

    def _decoded(self, whole_lines: bool) -> Iterator[str]:
        """A byte-order mark names the encoding; or else the user does; or else it is UTF-8."""
        for magic, message in _NOT_TEXT.items():
            if self.head.startswith(magic):
                raise self.error(message)
        marked = json.detect_encoding(self.head)
        encoding = marked if marked in _MARKED else self.encoding or "utf-8"
        with self._explained(), io.TextIOWrapper(self.open(), encoding, errors="surrogateescape") as stream:
            while block := stream.read(BLOCK) + stream.readline(limits.MAX_BYTES if whole_lines else BLOCK):
                yield block

    def _line_at(self, n_blocks: int, whole_lines: bool) -> int:
        """Lines are counted only for a message, since that takes as long as decoding."""
        return 1 + sum(block.count("\n") for block in islice(self._decoded(whole_lines), n_blocks))

    def _placed(self, message: str, line: int) -> str:
        return placed(message, f"{self.name}, {self.unit} {line}" if line else self.name)

    def _not_text(self, line: int = 0) -> InputError:
        return self.error(
            f"This is not text in the encoding {self.encoding or 'UTF-8'}. Save it as UTF-8, or name its encoding with "
            f"{option('encoding')}, which holds for every file that is read with it. Western Windows programs write "
            f"{setting('encoding', 'cp1252')}.",
            line,
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self._not_text() from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if cause := getattr(error, "strerror", None):
                raise self.error(f"Cannot read it: {cause}. Check the path, and the room in TMPDIR.") from None
            raise self.error("The compressed data is damaged or cut short. Fetch or compress it again.") from None


def read_source(path: FilePath, encoding: str | None = None) -> Source:
    """Read a file into memory. One that is known to be too large is refused unread."""
    blocks = []
    with open_source(path, encoding, limits.MAX_BYTES) as file, file._explained(), file.open() as stream:
        while block := stream.read(2**26):
            blocks.append(block)
            _check_size(file, sum(map(len, blocks)), limits.MAX_BYTES)
    return Source(file.name, partial(io.BytesIO, b"".join(blocks)), encoding)


@contextmanager
def open_source(path: FilePath, encoding: str | None = None, max_bytes: float = float("inf")) -> Iterator[Source]:
    """Open a file that stays on disk. A pipe can be read only once, so it is copied to a temporary file."""
    is_input = isinstance(path, str) and path == STANDARD_INPUT
    file = Source("Standard input" if is_input else str(as_path(path)))
    if is_input and not hasattr(sys.stdin, "buffer"):
        raise file.error("It is closed, or this program has none. Give the path of a file.")
    try:
        io.TextIOWrapper(io.BytesIO(), codecs.lookup("utf-8" if encoding is None else encoding).name)
    except (LookupError, TypeError):
        raise InputError(f"{option('encoding')} must name an encoding, such as cp1252; got {encoding!r}.") from None
    with ExitStack() as stack:
        with file._explained():
            stream = sys.stdin.buffer if is_input else stack.enter_context(open(file.name, "rb"))
            if not stream.seekable() or stream.tell():
                pipe, stream = stream, stack.enter_context(tempfile.SpooledTemporaryFile(2**20))
                shutil.copyfileobj(pipe, stream)
            _check_size(file, stream.seek(0, io.SEEK_END), max_bytes)
            head = _View(stream).read(8)
        unpacked = next((unpack for magic, unpack in _UNPACKERS.items() if head.startswith(magic)), io.BufferedReader)
        yield Source(file.name, lambda: unpacked(_View(stream)), encoding, is_streamed=True)


def _check_size(file: Source, n_bytes: int, max_bytes: float) -> None:
    if n_bytes > max_bytes:
        raise file.error(f"It holds more than the limit of {max_bytes:,} bytes. Use fewer rows.")


class _View(io.RawIOBase):
    """A position of its own in an open file, so that several passes can be under way at once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._stream.seek(self._position)
        self._position = self._stream.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._position)
        size = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        self._position += size
        return size


def level_of_caller() -> int:
    """Return the caller's `stacklevel` for the nearest frame outside hexembed and scikit-learn."""
    frame = inspect.currentframe()
    level = 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("hexembed", "sklearn"):
        frame = frame.f_back
        level += 1
    return level
