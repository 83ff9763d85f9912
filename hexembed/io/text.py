"""From bytes to text, however it was saved."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial

from hexembed.io.content import Content, read_content
from hexembed.io.source import Source, StreamedSource, last_seam
from hexmodel.files import FilePath

#: The encoding and the kind of a file are told from this many bytes.
_HEAD = 400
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


def read_source(path: FilePath) -> Source:
    """Read a file that may be gzipped, in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    return decoded(read_content(path))


def decoded(content: Content) -> Source:
    """Return the text of a file, or say what else it is."""
    head = content.head(_HEAD)
    for magic, message in _NOT_TEXT.items():
        if head.startswith(magic):
            raise Source(content.name).error(message)
    read = partial(_plain_blocks, content, _encoding(content, _wide_or_marked_encoding(head)))
    source = StreamedSource(content.name, read=read) if content.is_streamed else Source(content.name, "".join(read()))
    for line, block in _numbered(source.blocks()):
        if "\0" in block:
            line += block.count("\n", 0, block.index("\0"))
            raise source.error("This is not text: it holds a zero byte. Save the file as UTF-8 text.", line)
    if not source.opening:
        raise source.error("The file is empty. Check that it was saved in full.")
    return source


def _plain_blocks(content: Content, encoding: str) -> Iterator[str]:
    """Files that were joined keep a byte-order mark each, and old Windows tools end with Ctrl-Z."""
    blocks = (block.replace("\n\ufeff", "\n") for block in _blocks(content, encoding))
    latest = next(blocks).lstrip("\ufeff")
    for block in blocks:
        yield latest
        latest = block
    yield latest.rstrip("\x1a")


def _blocks(content: Content, encoding: str, errors: str = "replace") -> Iterator[str]:
    """The text with plain newlines, cut at seams."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    pieces: list[str] = []
    length = 0
    for text in map(decoder.decode, content.blocks()):
        if (cut := last_seam(text)) >= 0:
            yield "".join([*pieces, text[:cut]])
            pieces, text, length = [], text[cut:], 0
        pieces.append(text)
        length += len(text)
        Source(content.name).check_row_length(length, 0)
    yield "".join([*pieces, decoder.decode(b"", final=True)])


def _numbered(blocks: Iterator[str]) -> Iterator[tuple[int, str]]:
    """Each block, with the line on which it starts."""
    line = 1
    for block in blocks:
        yield line, block
        line += block.count("\n")


def _encoding(content: Content, marked: str | None) -> str:
    if not (line := _first_damaged_line(content, marked or "utf-8")):
        return marked or "utf-8"
    file = Source(content.name)
    if marked or not _is_windows_1252(content):
        raise file.error("The text is damaged, or its encoding is mixed or unknown. Save it as UTF-8.", line)
    for line, block in _numbered(_blocks(content, "cp1252")):
        if odd := _FOREIGN_WORD.search(block):
            message = f"It is read as Windows-1252, which gives {odd[0]!r}. If that is garbled, save it as UTF-8."
            file.warn(message, line + block.count("\n", 0, odd.start()))
            break
    return "cp1252"


def _first_damaged_line(content: Content, encoding: str) -> int:
    """The line on which the bytes stop being in this encoding, or 0."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in content.blocks():
            line += block.count(b"\n")
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line - error.object.count(b"\n", error.start)
    return 0


def _is_windows_1252(content: Content) -> bool:
    """It would garble a file that is UTF-8 but for a few bytes."""
    valid = sum(len(re.findall(r"[^\x00-\x7f]", block)) for block in _blocks(content, "utf-8", "ignore"))
    invalid = sum(block.count("\ufffd") for block in _blocks(content, "utf-8"))
    return valid < invalid and not any("\ufffd" in block for block in _blocks(content, "cp1252"))


def _wide_or_marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even = data[0:400:2]
    odd = data[1:400:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 > odd.count(0) else None
