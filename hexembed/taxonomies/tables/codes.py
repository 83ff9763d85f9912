"""Codes that hold their parent's code, as ``1.2.3`` holds ``1.2``: numbered outlines and MeSH's tree numbers."""

import re
from collections.abc import Collection

from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.form import Form, GraphFile, Parsed
from hexembed.taxonomies.grid import SPACE, are_ids, most
from hexembed.taxonomies.header import Table
from hexembed.taxonomies.label_paths import renamed
from hexembed.taxonomies.roles import Role
from hexembed.taxonomies.tables.parents import with_names
from hexmodel.graph.hex_format import GraphDraft

#: A code and a name, by line.
Entries = dict[int, tuple[str, str]]

_LAST_PART = re.compile(r"(?<=.)[-._/][^-._/]+$")
_NUMBERED = re.compile(r"([A-Z]{0,3}[0-9]+(?:[.-][0-9A-Za-z]+)*?)(?:\.0)?[.):]?\s+(?:[-–—:]\s+)?(\S[^\t]*)")


def code_column(file: GraphFile, table: Table) -> list[int]:
    """Return the column of ids whose codes nest, if there is one."""
    columns = table.chosen(file.options, "id_column") or table.having(Role.ID)
    return [k for k in columns if _nest([cell.rstrip(".") for cell in table.cells(k) if cell])][:1]


def read_code_table(file: GraphFile, table: Table, column: int) -> Parsed:
    """Read a table by its codes, or by the names of `name_column`."""
    codes = {row[column]: line for line, row in reversed(table.rows.items()) if row[column]}
    draft = _draft_of_codes(file.source, dict(reversed(codes.items())))
    return with_names(file, table, column, Parsed(draft, f"a table of nested codes in {table.names[column]!r}"))


def _claims(file: GraphFile) -> bool:
    return any(_are_outline(entries) for entries in _readings(file))


def _read(file: GraphFile) -> Parsed:
    if table := file.table:
        table.check_shape()
        columns = code_column(file, table) or table.chosen(file.options, "id_column") or table.having(Role.ID)
        if not columns:
            raise file.source.error(f"Name the column of codes with {option('id_column')}.", table.line)
        return read_code_table(file, table, columns[0])
    readings = _readings(file)
    entries = max(readings, key=_are_outline, default={})
    codes: dict[str, int] = {}
    for line in file.lines:
        if line not in entries:
            raise file.source.error("Expected a code and a name. If this line is a title, start it with #.", line)
        if codes.setdefault(entries[line][0], line) != line:
            raise file.source.error(f"The code {shown(entries[line][0])} comes twice. Renumber this line.", line)
    draft = renamed(_draft_of_codes(file.source, codes), dict(entries.values()), file.options.root)
    return Parsed(draft, "an outline numbered by nested codes")


def _readings(file: GraphFile) -> list[Entries]:
    """The lines as a number and then a name, and as two cells in either order."""
    numbered = {line: (m[1], m[2]) for line, content in file.lines.items() if (m := _NUMBERED.fullmatch(content))}
    pairs = {line: (row[0].rstrip("."), row[1]) for line, row in file.grid.names.items() if len(row) == 2}
    swapped = {line: (row[1].rstrip("."), row[0]) for line, row in file.grid.names.items() if len(row) == 2}
    candidates = [numbered] if file.grid.delimiter == SPACE else [numbered, pairs, swapped]
    readings = [entries for entries in candidates if most(line in entries for line in file.lines)]
    return [entries for entries in readings if are_ids([code for code, _ in entries.values()])]


def _are_outline(entries: Entries) -> bool:
    """In edges between codes, the would-be names are codes too."""
    codes = {code for code, _ in entries.values()}
    words = [name.split()[0] for _, name in entries.values()]
    return _nest(codes) and most(word not in codes and _LAST_PART.sub("", word) not in codes for word in words)


def _nest(codes: Collection[str]) -> bool:
    """Whether some codes have several parts, and most of those continue another code."""
    known = set(codes)
    return most(_LAST_PART.sub("", code) in known for code in codes if _LAST_PART.search(code))


def _draft_of_codes(source: Source, codes: dict[str, int]) -> GraphDraft:
    """A code's parent lacks its last part. Where no code has parts, it is the longest code that begins it."""
    draft = GraphDraft(source.name)
    known = {code.rstrip("."): code for code in codes}
    has_parts = _nest(known)
    top_parts = min((len(re.findall(r"[-._/]", stem)) for stem in known), default=0)
    for stem, code in known.items():
        draft.add([code], codes[code])
        above = [_LAST_PART.sub("", stem)] if has_parts else [stem[:end] for end in range(len(stem) - 1, 0, -1)]
        if parent := next((known[name] for name in above if name in known and name != stem), None):
            draft.imply(code, parent, codes[code])
        elif has_parts and len(re.findall(r"[-._/]", stem)) > top_parts:
            raise source.error(f"{shown(code)} lies under {shown(above[0])}, which is missing. Add it.", codes[code])
    return draft


CODES = Form("codes", "names with nested codes", _claims, _read)
