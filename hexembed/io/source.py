"""A text file, however it was saved, and the messages that point into it."""

import codecs
import gzip
import inspect
import io
import os
import re
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TypeAlias

from hexembed.io import limits
from hexmodel.errors import InputError
from hexmodel.graph.text.hex_format import tidy
from hexmodel.text import placed

FilePath: TypeAlias = str | os.PathLike[str]

#: The path that stands for standard input.
STANDARD_INPUT = "-"

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
#: Western words have no such run of accents. Cyrillic, Greek and Chinese do, when they are read as Windows-1252.
_FOREIGN_WORD = re.compile("[\xa1-\xff]{5,20}")
_NOT_TEXT = {
    b"hexembed model 1\n": "This is a saved model. Give a file of data or rules here.",
    b"PK\x03\x04": "This is a zip archive, or a workbook that cannot be read here. Unpack it, or save it as CSV.",
    b"\xd0\xcf\x11\xe0": "This is an old or encrypted Excel workbook. Save it as .xlsx, or the sheet as CSV.",
    b"ARROW1\0": "This is an Arrow or Feather file. Save the table as Parquet or CSV.",
    b"SQLite format 3\0": "This is an SQLite database. Export the table as CSV.",
    b"\x93NUMPY": "This is a NumPy array. Pass it to the classifier in Python, or save it as CSV.",
    b"BZh91AY": "This file is compressed with bzip2. Unpack it, or compress it with gzip.",
    b"\xfd7zXZ": "This file is compressed with xz. Unpack it, or compress it with gzip.",
}


@dataclass(frozen=True)
class Source:
    """The name of a file and its text, in which every line ends with a plain newline."""

    name: str
    text: str = ""
    #: What a message counts.
    unit = "line"

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, looking past ``.gz``."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def tidied(self) -> "Source":
        """Return the same file with composed accents and plain spaces."""
        return Source(self.name, tidy(self.text))

    def statements(self, comment: str | tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
        """Yield the number and stripped content of each line that is neither blank nor a comment."""
        for line, content in enumerate(map(str.strip, self.lines), start=1):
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


class RowSource(Source):
    """A table that is not text, so that its messages point at rows."""

    unit = "row"


def as_path(path: FilePath) -> Path:
    """Check that `path` is the name of a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, got {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def source_name(path: FilePath) -> str:
    """Return what messages call a file."""
    return "Standard input" if isinstance(path, str) and path == STANDARD_INPUT else str(as_path(path))


def read_source(path: FilePath) -> Source:
    """Read a file that may be gzipped, in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    return decoded(*read_bytes(path))


def read_bytes(path: FilePath) -> tuple[str, bytes]:
    """Return the name and the content of a file or of standard input, unpacked if it is gzipped."""
    file = Source(source_name(path))
    try:
        with nullcontext(_standard_input(file)) if path == STANDARD_INPUT else open(file.name, "rb") as stream:
            _check_size(0 if path == STANDARD_INPUT else os.fstat(stream.fileno()).st_size, file)
            data = _read_within_limit(stream, file)
        if data.startswith(b"\x1f\x8b"):
            data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise file.error("The gzip data is damaged or cut short. Fetch or compress the file again.") from None
    except OSError as error:
        raise file.error(f"Cannot read it: {error.strerror}. Check the path.") from None
    return file.name, data


def decoded(name: str, data: bytes) -> Source:
    """Return the text of a file, or say what else it is."""
    file = Source(name)
    for magic, message in _NOT_TEXT.items():
        if data.startswith(magic):
            raise file.error(message)
    text = _decode(data, file).replace("\r\n", "\n").replace("\r", "\n")
    # Files that were joined keep a byte-order mark each, and old Windows tools end with Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise file.error("This is not text: it holds a zero byte. Save the file as UTF-8 text.", line)
    if not text or text.isspace():
        raise file.error("The file is empty. Check that it was saved in full.")
    return Source(file.name, text)


def level_of_caller() -> int:
    """Return the caller's `stacklevel` for the nearest frame outside hexembed and scikit-learn."""
    frame = inspect.currentframe()
    level = 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("hexembed", "sklearn"):
        frame = frame.f_back
        level += 1
    return level


def _standard_input(file: Source) -> IO[bytes]:
    if not hasattr(sys.stdin, "buffer"):
        raise file.error("It is closed, or this program has none. Give the path of a file.")
    return sys.stdin.buffer


def _read_within_limit(stream: IO[bytes] | gzip.GzipFile, file: Source) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(2**24):
        data.write(chunk)
        _check_size(data.tell(), file)
    return data.getvalue()


def _check_size(n_bytes: int, file: Source) -> None:
    if n_bytes > limits.MAX_BYTES:
        raise file.error(f"It holds more than the limit of {limits.MAX_BYTES:,} bytes. Use fewer rows.")


def _decode(data: bytes, file: Source) -> str:
    encoding = _wide_or_marked_encoding(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    # Windows-1252 would garble a file that is UTF-8 but for a few bytes.
    valid = len(re.findall(r"[^\x00-\x7f]", data.decode("utf-8", "ignore")))
    if not encoding and valid < data.decode("utf-8", "replace").count("\ufffd"):
        text = data.decode("cp1252", "replace")
        if "\ufffd" not in text:
            if odd := _FOREIGN_WORD.search(text):
                message = f"It is read as Windows-1252, which gives {odd[0]!r}. If that is garbled, save it as UTF-8."
                file.warn(message, text.count("\n", 0, odd.start()) + 1)
            return text
    raise file.error("The text is damaged, or its encoding is mixed or unknown. Save it as UTF-8.", line)


def _wide_or_marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even = data[0:400:2]
    odd = data[1:400:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 > odd.count(0) else None
