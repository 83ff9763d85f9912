"""A graph's file as lines, as cells, and as a table under a header."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from hexembed.io.delimited import DELIMITERS, cells_of, records
from hexembed.io.source import Source
from hexembed.io.table import Table, folded
from hexembed.io.words import most
from hexembed.taxonomies.headers import having, role_of, words_of
from hexembed.taxonomies.options import GraphOptions
from hexmodel.errors import InputError, counted

#: The cells of each row, by the line on which it starts.
Rows = dict[int, list[str]]

#: A delimiter between two cells, with no space after it. A name seldom holds that.
CELLS = re.compile(r"[^\t,;|](\t|[,;|]+[^\s,;|])")
#: The header is sought among this many rows.
_HEADER_ROWS = 10
#: A comment, Excel's ``sep=`` line, a rule such as ``|---|---|``, or the count that a database or `tree` prints.
_SKIPPED = re.compile(
    r"#[\s#].*|#|sep=.?|[,;]*|[-|:+= ]*(---|===)[-|:+= ]*"
    r"|\(\d+ rows?( affected)?\)|\d+ rows? in set.*|\d+ director(y|ies)(, \d+ files?)?"
)


@dataclass(frozen=True)
class Grid:
    """Each view of the file is made when a form asks for it."""

    source: Source
    options: GraphOptions

    @cached_property
    def texts(self) -> list[str]:
        """The lines as they are written, with a blank in place of each that says nothing."""
        return ["" if _SKIPPED.fullmatch(text.strip()) else text for text in self.source.lines()]

    @cached_property
    def lines(self) -> dict[int, str]:
        """The stripped statements by line, less a header that the user has declared."""
        lines = [(line, text) for line, text in enumerate(map(str.strip, self.texts), 1) if text and text[0] != "#"]
        return dict(lines[1:] if self.options.graph_header else lines)

    @cached_property
    def delimiter(self) -> str:
        """The mark at which lines fall into other lines; or else that most hold, unless far more hold spaces."""
        if self.source.unit == "row" or self.spans_lines:
            return self.spans_lines or ","
        lines = list(self.lines.values())
        counts = {mark: sum(mark in text for text in lines) for mark in ("\t", "->", ";", "|", ",")}

        def ties(mark: str) -> int:
            n_ties = len({cell for text in lines if mark in text for cell in text.split(mark)}.intersection(lines))
            return n_ties if n_ties >= counts[mark] / 4 or counts[mark] > len(lines) / 2 else 0  # A few are chance.

        best = max(counts, key=lambda mark: (ties(mark), counts[mark]))
        if ties(best) or counts[best] > sum(" " in text for text in lines) / 2:
            return best
        return "\t" if counts["\t"] else " "

    @cached_property
    def rows(self) -> Rows:
        """The cells of `lines`."""
        return {line: row for line, row in self._split(self.delimiter) if line in self.lines}

    @cached_property
    def spans_lines(self) -> str:
        """The delimiter, if any, at which the file is a table with line breaks in its cells."""
        for delimiter in DELIMITERS if '"' in self.source.text else "":
            with suppress(InputError):
                if any(len(row) > 1 and "\n" in "".join(row) for _, row in list(self._split(delimiter))):
                    return delimiter
        return ""

    @cached_property
    def table(self) -> Table | None:
        """The rows under the first that is a header. If the user says that there is one, that may be the first row."""
        if self.options.graph_header is False:
            return None
        for delimiter in "," if self.source.unit == "row" else dict.fromkeys([*DELIMITERS, self.delimiter]):
            first_rows: Rows = {}
            with suppress(InputError):
                first_rows.update(islice(self._split(delimiter), _HEADER_ROWS))
            for line, names in first_rows.items():
                if sum(map(bool, names)) > 1 and (any(map(role_of, names)) or self._is_named(names)):
                    rows = dict(self._split(delimiter))
                    if self._is_header(line, rows, delimiter):
                        return self._table(line, rows)
        if self.options.graph_header and self.delimiter != " " and (rows := dict(self._split(self.delimiter))):
            return self._table(min(rows), rows) if any(rows[min(rows)][1:]) else None
        return None

    def _split(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """Yield the rows that are not blank."""
        texts = self.texts
        if delimiter == "->":
            delimiter, texts = "\t", [text.strip().rstrip(";").replace("->", "\t") for text in texts]
        elif delimiter == " ":
            texts = [re.sub(" # .*", "", " ".join(text.split())) for text in texts]
        for line, text, _ in records(self.source, delimiter, texts, is_wary=True):
            if any(cells := cells_of(text, delimiter)):
                yield line, cells

    def _is_named(self, names: list[str]) -> bool:
        named = [*self.options.columns.values(), *(self.options.level_columns or ())]
        return not {folded(name) for name in named if not name.isdecimal()}.isdisjoint(map(folded, names))

    def _is_header(self, line: int, rows: Rows, delimiter: str) -> bool:
        """Whether a row is made of the words of a header, and no other row uses those, or its banner, as labels."""
        names = list(filter(None, rows[line]))
        above = [row for k, row in rows.items() if k < line]
        below = [row for k, row in rows.items() if k > line and row != rows[line]]
        cells = {cell for row in below for cell in row if cell}
        if len(rows) > 1 and max(map(len, below), default=0) < 2:
            return False
        if self._is_named(names):
            return True
        if len(names) == 2 and any(not cells.union(names).isdisjoint(row) for row in above):
            return False
        if any(len(row) > 1 and most(cell in cells for cell in row) for row in above):
            return False
        roles = [role for name in names if name not in cells and (role := role_of(name))]
        if delimiter == " ":  # Spaces also stand between the words of a name.
            return len(roles) == len(names) and bool({"parent", "end"} & set(roles)) and not above
        if all(map(role_of, names)) and having(names, "id", "name") and having(names, "parent", "path"):
            return True  # No taxonomy has "parent" under "id", even if it has a label of either name.
        if roles.count("level") > 1:  # unless the labels are numbered alike, as in cat1, cat2 and cat3
            stem = re.sub("[0-9]", "[0-9]", re.escape(names[having(names, "level")[0]]))
            return not any(map(re.compile(stem).fullmatch, cells))
        is_telling = "parent" in roles or (len(names) > 2 and bool({"path", "id"} & set(roles)))
        is_telling |= "id" in roles and self.options.graph_format == "codes"
        if len(roles) > 1:
            has_sub = any(words_of(name).startswith("sub") for name in names)
            return is_telling or has_sub or len(roles) >= min(len(names), 3)
        return is_telling and cells.isdisjoint(names) and not any(any(row[1:]) for row in above)

    def _table(self, top: int, rows: Rows) -> Table:
        """The rows under line `top`, but for comments and a header that comes again."""
        names = rows[top]
        below = {line: row for line, row in rows.items() if line > top}
        if set(filter(None, names)).isdisjoint(cell for row in below.values() if row != names for cell in row):
            below = {line: row for line, row in below.items() if row != names}
        if list(map(words_of, filter(None, names)))[1:] == ["children"]:  # A row goes on for all the children.
            names = names[:2] + names[1:2] * (max(map(len, below.values()), default=0) - 2)
        for line, row in list(below.items()):
            # In a sheet, and under numbered levels, a whole row that starts with # is a row.
            is_hashed = self.source.unit == "line" and self.texts[line - 1].lstrip(" ").startswith("#")
            if is_hashed and not (any(row[1:]) and having(names, "level")):
                del below[line]
            elif any(row[len(names) :]):
                message = f"This row has {counted(len(row), 'cell')}, but the header names {len(names)}."
                raise self.source.error(f"{message} Quote a cell that holds the delimiter, and remove notes.", line)
        return Table.of_rows(self.source, below, names, top)
