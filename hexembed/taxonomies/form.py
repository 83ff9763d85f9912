"""What a form's reader is given, and what it hands back."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from hexembed.io.source import Source
from hexembed.taxonomies.grid import Grid, likely_delimiter, split_text
from hexembed.taxonomies.header import Table, find_table
from hexembed.taxonomies.options import GraphOptions
from hexmodel.graph.hex_format import GraphDraft, tidy

#: A comment, a Markdown fence, Excel's ``sep=`` line, a rule such as ``|---|---|``, or the count that a database
#: or `tree` prints at the foot. A table may need ``#1 Hits``.
_SKIPPED = re.compile(
    r"#[\s#].*|#|```.*|sep=.?|[,;]+|[-|:+= ]*(---|===)[-|:+= ]*"
    r"|\(\d+ rows?( affected)?\)|\d+ rows? in set.*|\d+ director(y|ies)(, \d+ files?)?"
)


@dataclass(frozen=True)
class GraphFile:
    """A file seen as lines, as cells and as a table with a header. Each view is made when a form asks for it."""

    saved: Source
    options: GraphOptions
    #: The cells of a workbook or of JSON records, which need no splitting.
    sheet: Grid | None = None

    @cached_property
    def source(self) -> Source:
        return self.saved.tidied()

    @cached_property
    def lines(self) -> dict[int, str]:
        """The statements by line, less a header that the user has declared."""
        lines = ((line, content) for line, content in self._statements.items() if not content.startswith("#"))
        return dict(islice(lines, bool(self.options.graph_header), None))

    @cached_property
    def grid(self) -> Grid:
        """The cells of `lines`, split at the likeliest delimiter."""
        return self.split(likely_delimiter(list(self.lines.values())))

    @cached_property
    def table(self) -> Table | None:
        """The rows under a header, if one is found."""
        return find_table(self.source, self._statements, self.sheet, self.options)

    def split(self, delimiter: str) -> Grid:
        """Return the cells of `lines`."""
        if self.sheet is None:
            return split_text(self.source, self.lines, delimiter)
        return Grid(self.source, {line: row for line, row in self.sheet.rows.items() if line in self.lines})

    def doubt(self, message: str, line: int = 0) -> None:
        """Warn that the form may be another, unless the user has named it."""
        if self.options.graph_format is None:
            self.source.warn(message, line)

    @cached_property
    def _statements(self) -> dict[int, str]:
        return {line: content for line, content in self.source.statements() if not _SKIPPED.fullmatch(content)}


class Parsed(NamedTuple):
    """A file's labels and rules, how it was read, and the names of labels that are ids."""

    draft: GraphDraft
    how: str
    captions: Mapping[str, str] = {}


class Form(NamedTuple):
    """A way to write a graph: its `graph_format`, what messages call it, its evidence and its reader."""

    name: str
    title: str
    claims: Callable[[GraphFile], bool]
    read: Callable[[GraphFile], Parsed]


def file_of_cells(name: str, rows: Sequence[Sequence[str]], options: GraphOptions) -> GraphFile:
    """Return a sheet as a file. Its text has tabs between the cells, for the forms that read lines."""
    text = "\n".join("\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in row).rstrip() for row in rows)
    source = Source(name, text)
    cells = {line: list(map(tidy, row)) for line, row in enumerate(rows, 1) if any(row)}
    return GraphFile(source, options, Grid(source, cells, is_sheet=True))
