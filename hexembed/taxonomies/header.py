"""A table of a taxonomy, and the evidence that a row is its header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from hexembed.io.source import Source
from hexembed.io.wording import option, shown
from hexembed.taxonomies.grid import CELL_DELIMITERS, SPACE, Grid, Rows, likely_delimiter, most, split_text
from hexembed.taxonomies.options import GraphOptions
from hexembed.taxonomies.roles import Role, role_of, words_of
from hexmodel.errors import counted, did_you_mean, listed

#: The header is sought among this many rows.
_HEADER_ROWS = 10
#: A header with one of these says what the table is, so its other cells may be any words.
_TELLING = {Role.PARENT, Role.LEVEL, Role.SUBLEVEL, Role.PATH, Role.ID}


@dataclass(frozen=True)
class Table:
    """The rows of a grid under its header. Without one, `line` is 0 and the columns are called 1, 2 and so on."""

    grid: Grid
    names: list[str]
    line: int

    @cached_property
    def rows(self) -> Rows:
        """The rows, padded to the header's width. Comments, and a header that comes again, are left out."""
        below = [(line, row) for line, row in self.grid.rows.items() if line > self.line]
        others = [(line, row) for line, row in below if row != self.names]
        if set(filter(None, self.names)).isdisjoint(cell for _, row in others for cell in row):
            below = others
        return {
            line: row + [""] * (len(self.names) - len(row)) for line, row in below if not self._is_comment(line, row)
        }

    def having(self, *roles: Role) -> list[int]:
        """Return the columns whose headers have one of these roles."""
        return [k for k, role in enumerate(self._roles) if role in roles]

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows.values()]

    def chosen(self, options: GraphOptions, name: str) -> list[int]:
        """Return the column that an option names, by its header or its number, or none if it is not set."""
        if (wanted := options.columns.get(name)) is None:
            return []
        folded = [header.casefold() for header in self.names]
        if wanted.casefold() in folded:
            return [folded.index(wanted.casefold())]
        if wanted.isdecimal() and 0 < int(wanted) <= len(self.names):
            return [int(wanted) - 1]
        missing = f"There is no column {shown(wanted)}{did_you_mean(wanted, self.names)}"
        raise self.grid.source.error(f"{missing} among {listed(self.names)}. Correct {option(name)}.", self.line)

    def check_shape(self) -> None:
        """Refuse rows whose cells may have slipped out of their columns."""
        self.grid.check_quotes()
        for line, row in self.rows.items():
            if any(row[len(self.names) :]):
                raise self.grid.source.error(
                    f"This row has {counted(len(row), 'cell')}, but the header names {len(self.names)}. "
                    "Quote a cell that holds the delimiter, and remove notes from the table.",
                    line,
                )

    @cached_property
    def _roles(self) -> list[Role | None]:
        return list(map(role_of, self.names))

    def _is_comment(self, line: int, row: list[str]) -> bool:
        """In a sheet, and under numbered levels, a whole row that starts with # is a row."""
        if not self.grid.source.lines[line - 1].lstrip(SPACE).startswith("#"):
            return False
        return not (any(row[1:]) and (self.grid.is_sheet or self.having(Role.LEVEL)))


def find_table(source: Source, lines: dict[int, str], sheet: Grid | None, options: GraphOptions) -> Table | None:
    """Return the table under the first row that is a header, at whichever delimiter shows one.

    If the user says that there is a header and none is recognised, it is the first row.
    """
    if options.graph_header is False:
        return None
    likeliest = likely_delimiter(list(lines.values()))
    first = dict(islice(lines.items(), _HEADER_ROWS))
    for delimiter in [sheet.delimiter] if sheet else dict.fromkeys([*CELL_DELIMITERS, likeliest]):
        top = sheet or split_text(source, first, delimiter)
        for line, names in _worded_rows(top, options):
            table = Table(sheet or split_text(source, lines, delimiter), names, line)
            if _is_header(table, options):
                return table
    if options.graph_header and (likeliest != SPACE or options.columns):
        grid = sheet or split_text(source, lines, likeliest)
        for line, row in islice(grid.rows.items(), 1):
            return Table(grid, row, line) if any(row[1:]) else None
    return None


def numbered_table(grid: Grid) -> Table:
    """Return a grid as a table without a header."""
    width = max(map(len, grid.rows.values()), default=0)
    return Table(grid, [str(number) for number in range(1, width + 1)], 0)


def _worded_rows(grid: Grid, options: GraphOptions) -> Iterator[tuple[int, list[str]]]:
    for line, row in islice(grid.rows.items(), _HEADER_ROWS):
        if sum(map(bool, row)) > 1 and (any(map(role_of, row)) or _has_named_columns(row, options)):
            yield line, row


def _has_named_columns(row: list[str], options: GraphOptions) -> bool:
    named = {name.casefold() for name in options.columns.values() if not name.isdecimal()}
    return not named.isdisjoint(map(str.casefold, row))


def _is_header(table: Table, options: GraphOptions) -> bool:
    """Whether the row is made of words of a header, which the rows under it do not use as labels."""
    if not table.rows or not _has_rows_of_cells(table):
        return False
    if _has_named_columns(table.names, options):
        return True
    cells = {cell for row in table.rows.values() if row != table.names for cell in row}
    filled = list(filter(None, table.names))
    roles = [role for name in filled if name not in cells and (role := role_of(name))]
    if not _has_only_banners_above(table, cells):
        return False
    if options.graph_header:
        return len(roles) > 1
    if table.having(Role.ID, Role.NAME) and table.having(Role.PARENT, Role.PATH) and all(map(role_of, filled)):
        return True  # No taxonomy has "parent" under "id", even if it has a label of either name.
    if roles.count(Role.LEVEL) > 1:  # unless the labels are numbered alike, as in cat1, cat2 and cat3
        stem = re.sub("[0-9]", "[0-9]", re.escape(table.names[table.having(Role.LEVEL)[0]]))
        return not any(map(re.compile(stem).fullmatch, cells))
    if Role.PARENT in roles:
        return len(roles) > 1 or (cells.isdisjoint(filled) and _cites_rows(table, table.having(Role.PARENT)[0]))
    is_telling = not _TELLING.isdisjoint(roles) and len(roles) >= len(filled) / 2
    return len(roles) > 1 and (is_telling or len(roles) == len(filled))


def _has_rows_of_cells(table: Table) -> bool:
    """Spaces also stand between the words of a name, so they make a table only if all else agrees."""
    widths = [len(row) for line, row in table.grid.rows.items() if line > table.line]
    if table.grid.delimiter != SPACE:
        return max(widths) > 1
    is_prose = re.search(r"(?m)>|^[ \t]+[^\s\d]", table.grid.source.text) and not table.having(Role.PARENT)
    if is_prose or not most(map(role_of, table.names)) or not role_of(table.names[0]):
        return False
    return words_of(table.names[-1]) == "children" or widths.count(len(table.names)) >= len(widths) / 2


def _has_only_banners_above(table: Table, cells: set[str]) -> bool:
    """Above a header that could be an edge, a banner is one cell that no other row has."""
    above = [row for line, row in table.grid.names.items() if line < table.line]
    if sum(map(bool, table.names)) > 2 and table.grid.delimiter != SPACE:
        return not any(len(row) > 1 and most(cell in cells for cell in row) for row in above)
    is_plain = table.having(Role.PARENT) and table.having(Role.CHILD, Role.ID, Role.NAME)
    used = cells.union(table.names)
    return all(used.isdisjoint(row) and (len(row) == 1 or is_plain) for row in above)


def _cites_rows(table: Table, column: int) -> bool:
    others = {cell for row in table.rows.values() for k, cell in enumerate(row) if k != column and cell}
    return not others.isdisjoint(table.cells(column))
