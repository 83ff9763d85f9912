"""ARFF as Weka, Clus, Mulan and MEKA write it. SciPy and liac-arff reject Clus's ``hierarchical`` type."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import dropwhile, islice
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hexembed.data.schema import CATEGORY, NUMBER, TEXT
from hexembed.data.values import plain_numbers
from hexembed.io.source import Source
from hexembed.io.table import Chunks, Table, in_chunks
from hexembed.io.wording import shown
from hexmodel.errors import counted, did_you_mean

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CELL = re.compile(rf"""\s*+((?:[0-9]++\s++)?(?:{_QUOTED})|(?!['"])[^,]*+)\s*+,""")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
#: Weka starts a comment at any % outside quotes. People leave 50% and the %C3 of a URL unquoted, so those are kept.
_COMMENT = r"\s++%|%(?![0-9A-F]{2})(?=[^\W\d])|(?<![0-9])%(?=\s)"
_UNTIL_COMMENT = re.compile(rf"(?:{_QUOTED}|(?!{_COMMENT})(?:\S|\s++))*+")
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_ENTRY = re.compile(r"([0-9]{1,18})\s+(.+)")
_WEIGHT = re.compile(r"(?<=.)[\s,](\{\s*[0-9.eE+-]+\s*\})$")
#: After a colon, MEKA's name of the relation counts the labels: the first attributes, or if negative the last.
_MEKA_LABELS = re.compile(r"(?im)^\s*@relation\b[^:\n]*:(?:.*\s)?-C\s+(-?[0-9]{1,9})\b")
_HIERARCHICAL, _DATE, _KEY = "hierarchical", "date", "key"
_TYPES = dict.fromkeys(("numeric", "real", "integer", "binary", _DATE), NUMBER)
_TYPES |= {"string": TEXT, _KEY: CATEGORY, _HIERARCHICAL: CATEGORY}
#: The fields of Java's date patterns, as strptime names them.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_FIELDS |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"}
_DATE_FIELDS |= {"Z": "%z", "X": "%z", "XXX": "%z", "EEE": "%a", "EEEE": "%A"}


class _Attribute(NamedTuple):
    """A declared column. `values` are its categories, the entries of its hierarchy, or its date pattern."""

    name: str
    #: The word that declares it, or nothing for a nominal one.
    type: str
    values: list[str]
    line: int

    @property
    def kind(self) -> str:
        return _TYPES.get(self.type) or (NUMBER if self.values == ["0", "1"] else CATEGORY)


def read_arff(source: Source, index_base: int | None) -> Chunks[Table]:
    """Read the header and the rows. `index_base` is that of sparse rows, if a training file has fixed it."""
    attributes, top = _header(source)
    chunks = in_chunks(source, lambda: dropwhile(lambda row: row[0] <= top, _statements(source)))
    if not any(chunks):
        raise source.error("There are no rows after @data. Check that the file was saved in full.")
    is_sparse = any(text.startswith("{") for rows in chunks for _, text in rows)
    base = None if not is_sparse else _index_base(source, attributes, chunks) if index_base is None else index_base
    meka = _MEKA_LABELS.search("\n".join(islice(source.lines(), top)))
    count = int(meka[1]) if meka and abs(int(meka[1])) < len(attributes) else 0
    columns = list(range(len(attributes)))

    def table(rows: list[tuple[int, str]]) -> Table:
        values, matrix = _columns(source, attributes, rows, base)
        return Table(
            source,
            "sparse ARFF" if is_sparse else "ARFF",
            [attribute.name for attribute in attributes],
            [line for line, _ in rows],
            values,
            kinds={k: attribute.kind for k, attribute in enumerate(attributes)},
            categories={k: attribute.values for k, attribute in enumerate(attributes) if not attribute.type},
            hierarchies={k: (a.values, a.line) for k, a in enumerate(attributes) if a.type == _HIERARCHICAL},
            label_columns=columns[count:] if count < 0 else columns[:count],
            identifiers={k for k, attribute in enumerate(attributes) if attribute.type == _KEY},
            matrix=matrix,
            index_base=base,
        )

    return chunks.map(table)


def _statements(source: Source) -> Iterator[tuple[int, str]]:
    """The lines, without their comments."""
    return ((line, _UNTIL_COMMENT.findall(text)[0] if "%" in text else text) for line, text in source.statements("%"))


def _header(source: Source) -> tuple[list[_Attribute], int]:
    """The attributes, and the line of @data."""
    attributes: dict[str, _Attribute] = {}
    for line, text in _statements(source):
        if text.lower() == "@data" and attributes:
            return list(attributes.values()), line
        if match := _ATTRIBUTE.fullmatch(text):
            attribute = _attribute(source, line, _unquoted(match[1]), match[2])
            if attributes.setdefault(attribute.name, attribute) is not attribute:
                raise source.error(f"Attribute {attribute.name!r} is declared twice. Rename one.", line)
        elif attributes or not text.lower().startswith(("@relation", "#")):
            message = f"Expected '@attribute name type' or '@data', found {shown(text)}."
            raise source.error(f"{message} Correct it, or start a comment with %.", line)
    raise source.error("There is no @data line. Check that the file was saved in full.")


def _attribute(source: Source, line: int, name: str, declaration: str) -> _Attribute:
    word, rest = [*declaration.split(None, 1), ""][:2]
    word = word.lower()
    if declaration.startswith("{") and declaration.endswith("}"):
        word, rest = "", declaration
    elif word not in _TYPES:
        message = f"The type {shown(declaration)} of {name!r} cannot be read."
        raise source.error(
            f"{message} Use numeric, string, {{a,b}} or hierarchical, and quote a name with spaces.", line
        )
    listed = rest.removeprefix("{").removesuffix("}")
    values = (
        [rest] if word == _DATE else _split(source, line, listed) if word or "," in listed else _WORD.findall(listed)
    )
    return _Attribute(name, word, list(dict.fromkeys(filter(None, map(_unquoted, values)))), line)


def _split(source: Source, line: int, text: str) -> list[str]:
    """Split at the commas that lie outside quotes, or if there are none at the tabs. The quotes stay."""
    if "'" not in text and '"' not in text:
        cells = text.split("," if "," in text else "\t")
        return [cell.strip() for cell in cells] if len(text.split(None, 1)) > 1 else cells
    if not _CELL.sub("", text + ","):
        return [cell.strip() for cell in _CELL.findall(text + ",")]
    if all(re.fullmatch(rf"""{_QUOTED}|[^'"]+""", word) for word in _WORD.findall(text)):
        return _WORD.findall(text)
    raise source.error("The quotation marks do not pair up. Close them, or escape one with a backslash.", line)


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell.strip()
    return re.sub(r"\\(.)", lambda m: {"n": "\n", "t": "\t", "r": "\r"}.get(m[1], m[1]), cell[1:-1]).strip()


def _dense_cells(source: Source, line: int, text: str, width: int) -> list[str]:
    cells = _split(source, line, text)
    if len(cells) == width + 1 and not cells[-1]:
        cells.pop()
    if len(cells) < width and "," not in text and len(_WORD.findall(text)) == width:
        cells = _WORD.findall(text)  # Weka splits at spaces too.
    if len(cells) != width:
        message = f"This row has {counted(len(cells), 'value')}, but the header declares {width:,}."
        raise source.error(f"{message} Write ? for a missing value, and quote one that holds a comma.", line)
    return cells


def _sparse_cells(source: Source, line: int, text: str) -> dict[int, str]:
    if not text.endswith("}") or _WEIGHT.search(text):
        raise source.error("Expected a sparse row, {index value, ...}, with no weight. Correct it.", line)
    entries: dict[int, str] = {}
    for cell in filter(None, _split(source, line, text[1:-1].replace("\t", " ").strip())):
        if not (match := _ENTRY.fullmatch(cell)):
            raise source.error(f"Expected an index and a value, found {shown(cell)}. Correct it.", line)
        if int(match[1]) in entries:
            raise source.error(f"Index {match[1]} comes twice in this row. Keep one.", line)
        entries[int(match[1])] = match[2]
    return entries


def _columns(source: Source, attributes: list[_Attribute], rows: list[tuple[int, str]], base: int | None) -> Any:
    """The values of each column; and in a sparse file, None for those of numbers, and a matrix of these."""
    width = len(attributes)
    lines = [line for line, _ in rows]
    for line, text in rows:
        if text.endswith("}") and (weight := _WEIGHT.search(text)):
            message = f"{weight[1]} is the weight of this row, and a row can have no weight here."
            raise source.error(f"{message} Remove it; in Python, fit takes sample_weight.", line)
    if base is None:
        columns = zip(*(_dense_cells(source, line, text, width) for line, text in rows), strict=True)
        return [_values(source, a, cells, lines) for a, cells in zip(attributes, columns, strict=True)], None
    written: list[dict[int, str]] = [{} for _ in attributes]
    for row, (line, text) in enumerate(rows):
        is_sparse = text.startswith("{")
        cells = (
            _sparse_cells(source, line, text)
            if is_sparse
            else dict(enumerate(_dense_cells(source, line, text, width), base))
        )
        for index, cell in cells.items():
            if not 0 <= index - base < width:
                message = f"Index {index} is outside the attributes, {base} to {width - 1 + base}."
                raise source.error(f"{message} Number all rows, in training and test files, alike.", line)
            written[index - base][row] = cell
    values: list[Any] = []
    entries = []
    for attribute, cells in zip(attributes, written, strict=True):
        found = _values(source, attribute, list(cells.values()), [lines[row] for row in cells])
        by_row = dict(zip(cells, found, strict=True))
        omitted = "" if attribute.type else next(iter(attribute.values), "")
        entries.append(by_row if attribute.kind == NUMBER else {})
        values.append(None if attribute.kind == NUMBER else [by_row.get(row, omitted) for row in range(len(rows))])
    starts = np.cumsum([0, *map(len, entries)], dtype=np.int32)
    places = np.array([row for column in entries for row in column], dtype=np.int32)
    data = np.array([value for column in entries for value in column.values()], dtype=np.float64)
    return values, sparse.csc_array((data, places, starts), shape=(len(rows), width))


def _values(source: Source, attribute: _Attribute, written: Sequence[str], lines: list[int]) -> Any:
    """Check some cells against their declaration, and convert them. A quoted ? is a value, and not the lack of one."""
    name, word, declared, _ = attribute
    cells = list(map(_unquoted, written)) if re.search("['\"]", "".join(written)) else written
    if not word and (strays := set(cells) - {*declared, "?"}):
        row = next(row for row, cell in enumerate(cells) if cell in strays)
        message = f"{shown(cells[row])} is not a declared value of {name!r}{did_you_mean(cells[row], declared)}."
        raise source.error(f"{message} Correct it, or add it to the @attribute line.", lines[row])
    if word == _DATE:
        return np.array(
            [_seconds(source, line, cell, "".join(declared)) for line, cell in zip(lines, cells, strict=True)]
        )
    if attribute.kind == NUMBER:
        return plain_numbers(source, cells, f"column {name!r}", lines)
    return ["" if raw == "?" and raw in declared else cell for raw, cell in zip(written, cells, strict=True)]


def _seconds(source: Source, line: int, cell: str, pattern: str) -> float:
    """The seconds from 1970 to a date in Java's pattern or, with none, in ISO's."""
    if cell in ("", "?"):
        return np.nan
    form = re.sub(r"'([^']*)'|([a-zA-Z])\2*", lambda m: _DATE_FIELDS.get(m[0], m[1] or m[0]), pattern)
    try:
        moment = datetime.strptime(cell, form) if pattern else datetime.fromisoformat(cell)
    except (ValueError, re.error):
        raise source.error(f"{shown(cell)} is no date in the declared form. Correct either.", line) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _index_base(source: Source, attributes: list[_Attribute], chunks: Iterable[list[tuple[int, str]]]) -> int:
    """Weka counts from 0 and Clus from 1. If neither end is used, a label that every row has shows which."""
    label = next((k for k, attribute in enumerate(attributes) if attribute.type == _HIERARCHICAL), None)
    has_last, is_after, is_at = False, label is not None, True
    for line, text in (row for rows in chunks for row in rows):
        indices = _sparse_cells(source, line, text) if text.startswith("{") and not _WEIGHT.search(text) else {}
        if 0 in indices:
            return 0
        has_last |= len(attributes) in indices
        is_after &= label is not None and label + 1 in indices
        is_at &= label in indices
    return int(has_last or (is_after and not is_at))
