"""What the cells of each column say of its decimal mark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hexembed.data.tables.numbers import MISSING, are_plain, decimal_marks
from hexembed.data.tables.table import Table


class Cell(NamedTuple):
    """A cell, and the line on which its row starts."""

    line: int
    text: str


@dataclass
class Marks:
    """The evidence of one column."""

    #: Each decimal mark that some cell cannot do without, and the first such cell.
    proofs: dict[str, Cell] = field(default_factory=dict)
    #: The first number that is like 1,234 or 1.234. It matters only where there is no proof.
    doubtful: Cell | None = None
    #: Whether every cell is a number or missing.
    is_numeric: bool = True

    def add(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        """Take in further cells."""
        is_plain = are_plain(cells)
        for cell in dict.fromkeys(cells):
            if is_plain and "." in self.proofs:
                return
            marks = decimal_marks(cell)
            if not marks:
                self.is_numeric &= cell.lower() in MISSING
            elif len(marks) == 1 and marks not in self.proofs:
                self.proofs[marks] = Cell(lines[cells.index(cell)], cell)
            elif self.doubtful is None and ("." in cell or "," in cell):
                self.doubtful = Cell(lines[cells.index(cell)], cell)


def marks_of_columns(tables: Iterable[Table]) -> list[Marks]:
    """Return the evidence of each column of a file."""
    found: list[Marks] = []
    for table in tables:
        found = found or [Marks() for _ in table.names]
        for column, marks in enumerate(found):
            marks.add(table.lines, table.cells(column))
    return found
