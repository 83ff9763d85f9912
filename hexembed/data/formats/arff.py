"""ARFF as Weka, Clus and Mulan write it. SciPy and liac-arff reject Clus's ``hierarchical`` type."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hexembed.data.formats.arff_syntax import QUOTED, Quoted, seconds, split, uncommented, unquoted, words
from hexembed.data.formats.svmlight import sparse_rows
from hexembed.data.schema import CATEGORY, NUMBER, TEXT
from hexembed.data.tables.numbers import plain_numbers
from hexembed.data.tables.table import Table
from hexembed.io.chunks import Chunks, rows_in_chunks
from hexembed.io.source import Source
from hexembed.io.wording import shown
from hexmodel.arrays import Floats, Ints, Matrix
from hexmodel.errors import counted, did_you_mean

_ATTRIBUTE = re.compile(rf"@attribute\s++({QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_ENTRY = re.compile(r"([0-9]{1,18})\s+(.+)")
_WEIGHT = re.compile(r"(?<=.)[\s,]\{\s*[0-9.eE+-]+\s*\}$")
#: After a colon, MEKA's name of the relation counts the labels: the first attributes, or if negative the last.
_MEKA_LABELS = re.compile(r"(?im)^\s*@relation\b[^:\n]*:(?:.*\s)?-C\s+(-?[0-9]{1,9})\b")
_HIERARCHICAL, _DATE, _KEY = "hierarchical", "date", "key"
_KINDS = {"numeric": NUMBER, "real": NUMBER, "integer": NUMBER, "binary": NUMBER, "string": TEXT, _KEY: _KEY}


class Attribute(NamedTuple):
    """A declared column. `values` are its categories, the entries of its hierarchy, or its date pattern."""

    name: str
    kind: str
    values: list[str]
    line: int


@dataclass
class ArffTable(Table):
    """A table whose kinds and categories are declared. A nominal {0, 1} counts as a number."""

    attributes: list[Attribute] = field(default_factory=list)

    def kind(self, column: int) -> str:
        _, kind, values, _ = self.attributes[column]
        if kind == CATEGORY and values == ["0", "1"]:
            return NUMBER
        if kind == _DATE and None in (times := self._times(column)):
            self.source.warn(
                f"Column {self.names[column]!r} is read as categories, since "
                f"{shown(self.cells(column)[times.index(None)])} is no date in the declared form. Correct either.",
                self.lines[times.index(None)],
            )
            return CATEGORY
        return {_HIERARCHICAL: CATEGORY, _KEY: CATEGORY, _DATE: NUMBER}.get(kind, kind)

    def has_types(self, column: int) -> bool:
        return True

    def strings(self, column: int) -> list[str | None]:
        if "?" not in self.categories(column):
            return super().strings(column)
        return [str(cell) if isinstance(cell, Quoted) or cell not in ("", "?") else None for cell in self.cells(column)]

    def categories(self, column: int) -> Sequence[str]:
        return self.attributes[column].values if self.attributes[column].kind == CATEGORY else ()

    def refuse_undeclared(self, column: int, cells: Sequence[str], lines: Sequence[int]) -> None:
        """Check a nominal column's cells against its declaration."""
        if (values := self.categories(column)) and (strays := set(cells) - {*values, "?"}):
            row = next(row for row, cell in enumerate(cells) if cell in strays)
            raise self.source.error(
                f"{shown(cells[row])} is not a declared value of {self.names[column]!r}"
                f"{did_you_mean(cells[row], values)}. Correct it, or add it to the @attribute line.",
                lines[row],
            )

    def _column_of_numbers(self, column: int) -> Floats:
        if self.attributes[column].kind == _DATE and self.survey(_holds_dates, column):
            return np.array(self._times(column))
        return super()._column_of_numbers(column)

    def _times(self, column: int) -> list[float | None]:
        (pattern,) = self.attributes[column].values
        return [np.nan if cell in ("", "?") else seconds(cell, pattern) for cell in self.cells(column)]


def _holds_dates(tables: Iterable[ArffTable], column: int) -> bool:
    return all(None not in table._times(column) for table in tables)


@dataclass
class SparseArffTable(ArffTable):
    """`columns` holds the cells that are written, and `rows` the row of each."""

    rows: Sequence[Sequence[int]] = ()

    def cells(self, column: int) -> Sequence[str]:
        omitted = "0" if self.attributes[column].kind == NUMBER else next(iter(self.categories(column)), "")
        cells = [omitted] * len(self.lines)
        for row, cell in zip(self.rows[column], self.columns[column], strict=True):
            cells[row] = cell
        return cells

    def numbers(self, columns: Sequence[int]) -> Matrix:
        if any(self.kind(column) != NUMBER or self.attributes[column].kind == _DATE for column in columns):
            return super().numbers(columns)
        rows = np.array([row for column in columns for row in self.rows[column]], dtype=np.int32)
        places = np.repeat(np.arange(len(columns), dtype=np.int32), [len(self.rows[k]) for k in columns])
        values = plain_numbers(
            self.source,
            [cell for column in columns for cell in self.columns[column]],
            lambda k: (self.lines[rows[k]], f"column {self.names[columns[places[k]]]!r}"),
        )
        return sparse.csr_array((values, (rows, places)), shape=(len(self.lines), len(columns)))


def is_arff(source: Source) -> bool:
    """Whether the first statement is one of an ARFF header."""
    _, content = next(source.statements(("%", "#")), (0, ""))
    return bool(re.match(r"@(relation|attribute)\b", content, re.IGNORECASE))


def parse_arff(source: Source, index_base: int | None) -> Chunks[Table]:
    """Read the header and the rows. `index_base` is that of sparse rows, if a training file has fixed it."""
    attributes, top = _header(source)
    chunks = rows_in_chunks(source, lambda: _rows(source, top), lambda row: len(row[1])).map(dict)
    if not any(chunks):
        raise source.error("There are no rows after @data. Check that the file was saved in full.")
    is_sparse = any(content.startswith("{") for rows in chunks for content in rows.values())
    base = index_base or 0
    if is_sparse and index_base is None:
        base = _index_base(source, attributes, chunks)
    meka = _MEKA_LABELS.search("\n".join(islice(source.each_line(), top)))

    def table_of(rows: dict[int, str]) -> Table:
        table = _sparse_table(source, attributes, rows, base) if is_sparse else _dense_table(source, attributes, rows)
        table.hierarchies = {k: (a.values, a.line) for k, a in enumerate(attributes) if a.kind == _HIERARCHICAL}
        table.identifiers = {k for k, attribute in enumerate(attributes) if attribute.kind == _KEY}
        if meka and 0 < abs(count := int(meka[1])) < len(attributes):
            columns = list(range(len(attributes)))
            table.label_columns = columns[:count] if count > 0 else columns[count:]
        return table

    return chunks.map(table_of)


def _statements(source: Source) -> Iterator[tuple[int, str]]:
    return ((line, uncommented(content)) for line, content in source.statements("%"))


def _rows(source: Source, top: int) -> Iterator[tuple[int, str]]:
    """Yield each row under line `top`."""
    for line, content in dropwhile(lambda statement: statement[0] <= top, _statements(source)):
        if content.endswith("}") and (weight := _WEIGHT.search(content)):
            message = f"{weight[0][1:]} is the weight of this row, and a row can have no weight here."
            raise source.error(f"{message} Remove it; in Python, fit takes sample_weight.", line)
        yield line, content


def _header(source: Source) -> tuple[list[Attribute], int]:
    """The attributes, and the line of @data."""
    attributes: dict[str, Attribute] = {}
    for line, content in _statements(source):
        if content.lower() == "@data" and attributes:
            return list(attributes.values()), line
        if match := _ATTRIBUTE.fullmatch(content):
            attribute = _attribute(source, line, unquoted(match[1]), match[2])
            if attributes.setdefault(attribute.name, attribute) is not attribute:
                raise source.error(f"Attribute {attribute.name!r} is declared twice. Rename one.", line)
        elif attributes or not content.lower().startswith(("@relation", "#")):
            message = f"Expected '@attribute name type' or '@data', found {shown(content)}."
            raise source.error(f"{message} Correct it, or start a comment with %.", line)
    raise source.error("There is no @data line. Check that the file was saved in full.")


def _attribute(source: Source, line: int, name: str, declaration: str) -> Attribute:
    word, rest = [*declaration.split(None, 1), ""][:2]
    if declaration.startswith("{") and declaration.endswith("}"):
        listed = declaration[1:-1]
        values = map(str, map(unquoted, split(source, line, listed) if "," in listed else words(listed)))
        return Attribute(name, CATEGORY, list(dict.fromkeys(values)), line)
    if word.lower() == _DATE:
        return Attribute(name, _DATE, [unquoted(rest)], line)
    if word.lower() == _HIERARCHICAL:
        entries = map(unquoted, split(source, line, rest.strip("{}")))
        return Attribute(name, _HIERARCHICAL, [entry for entry in entries if entry], line)
    if word.lower() not in _KINDS:
        raise source.error(
            f"The type {shown(declaration)} of {name!r} cannot be read. Use numeric, string, {{a,b}} or "
            "hierarchical, and quote a name that holds spaces.",
            line,
        )
    return Attribute(name, _KINDS[word.lower()], [], line)


def _dense_cells(source: Source, line: int, content: str, width: int) -> list[str]:
    cells = split(source, line, content)
    if len(cells) == width + 1 and not cells[-1]:
        cells.pop()
    if len(cells) < width and "," not in content and len(words(content)) == width:
        cells = words(content)
    if len(cells) != width:
        message = f"This row has {counted(len(cells), 'value')}, but the header declares {width:,}."
        raise source.error(f"{message} Write ? for a missing value, and quote one that holds a comma.", line)
    return list(map(unquoted, cells)) if "'" in content or '"' in content else cells


def _dense_table(source: Source, attributes: list[Attribute], rows: dict[int, str]) -> ArffTable:
    cells = [_dense_cells(source, line, content, len(attributes)) for line, content in rows.items()]
    names = [attribute.name for attribute in attributes]
    table = ArffTable(source, "ARFF", names, 0, list(rows), list(zip(*cells, strict=True)), attributes=attributes)
    for column, values in enumerate(table.columns):
        table.refuse_undeclared(column, values, table.lines)
    return table


def _sparse_entries(source: Source, line: int, content: str) -> list[tuple[int, str]]:
    if not content.endswith("}"):
        raise source.error("Expected a sparse row, {index value, ...}. Correct it.", line)
    entries = []
    for cell in filter(None, split(source, line, content[1:-1].replace("\t", " ").strip())):
        if not (match := _ENTRY.fullmatch(cell)):
            raise source.error(f"Expected an index and a value, found {shown(cell)}. Correct it.", line)
        entries.append((int(match[1]), unquoted(match[2])))
    return entries


def _entries_and_indices(source: Source, rows: dict[int, str]) -> tuple[list[list[tuple[int, str]]], Ints]:
    entries = [_sparse_entries(source, line, content) if content[0] == "{" else [] for line, content in rows.items()]
    return entries, np.array([index for row in entries for index, _ in row], dtype=np.int64)


def _sparse_table(source: Source, attributes: list[Attribute], rows: dict[int, str], base: int) -> ArffTable:
    lines = list(rows)
    entries, indices = _entries_and_indices(source, rows)
    sparse_rows(source, lines, [len(row) for row in entries], indices)
    cells: list[list[str]] = [[] for _ in attributes]
    places: list[list[int]] = [[] for _ in attributes]
    for row, (line, content) in enumerate(rows.items()):
        is_dense = content[0] != "{"
        written = enumerate(_dense_cells(source, line, content, len(attributes)), base) if is_dense else entries[row]
        for index, cell in written:
            if not 0 <= index - base < len(attributes):
                message = f"Index {index} is outside the attributes, {base} to {len(attributes) - 1 + base}."
                raise source.error(f"{message} Number all rows, in training and test files, alike.", line)
            cells[index - base].append(cell)
            places[index - base].append(row)
    names = [attribute.name for attribute in attributes]
    table = SparseArffTable(
        source, "sparse ARFF", names, 0, lines, cells, index_base=base, attributes=attributes, rows=places
    )
    for column, values in enumerate(cells):
        table.refuse_undeclared(column, values, [lines[row] for row in places[column]])
    return table


def _index_base(source: Source, attributes: list[Attribute], chunks: Iterable[dict[int, str]]) -> int:
    """Weka counts from 0 and Clus from 1. If neither end is used, a label that every row has shows which."""
    width = len(attributes)
    counts = np.zeros(width + 1, dtype=np.int64)
    n_rows = 0
    for rows in chunks:
        _, indices = _entries_and_indices(source, rows)
        counts += np.bincount(indices[indices <= width], minlength=width + 1)
        n_rows += len(rows)
    if counts[0] or counts[width]:
        return int(not counts[0])
    label = next((k for k, attribute in enumerate(attributes) if attribute.kind == _HIERARCHICAL), None)
    return int(label is not None and counts[label] < counts[label + 1] == n_rows)
