"""Lines split into cells."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from hexembed.io.source import Source

#: The cells of each row, by the line on which it starts.
Rows: TypeAlias = dict[int, list[str]]

CELL_DELIMITERS = ("\t", ";", "|", ",")
EDGE_ARROW = "->"
SPACE = " "
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Grid:
    """The rows that are not blank. Splitting never fails, since the file may turn out not to be made of cells."""

    source: Source
    rows: Rows
    delimiter: str = "\t"
    #: The first line whose quotation marks do not pair up, or 0.
    broken: int = 0
    #: Whether the cells were never text, and so cannot have been split wrongly.
    is_sheet: bool = False

    @cached_property
    def names(self) -> Rows:
        """The rows without their empty cells."""
        return {line: list(filter(None, row)) for line, row in self.rows.items()}

    def check_quotes(self) -> None:
        """Refuse cells that were split at a guess."""
        if self.broken:
            raise self.source.error("The quotation marks do not pair up. Quote whole names only.", self.broken)


def likely_delimiter(lines: Sequence[str]) -> str:
    """Return the mark at which lines fall into other lines; or else that most hold, unless far more hold spaces."""
    counts = {mark: sum(mark in content for content in lines) for mark in ("\t", EDGE_ARROW, *CELL_DELIMITERS)}
    whole = set(lines)
    ties = {
        mark: len(whole.intersection(cell for content in lines if mark in content for cell in content.split(mark)))
        for mark, count in counts.items()
        if count
    }
    # A few ties by a mark that most lines lack are chance.
    ties = {mark: n for mark, n in ties.items() if n >= counts[mark] / 4 or counts[mark] > len(lines) / 2}
    best = max(counts, key=lambda mark: (ties.get(mark, 0), counts[mark]))
    if ties.get(best) or counts[best] > sum(SPACE in content for content in lines) / 2:
        return best
    return "\t" if counts["\t"] else SPACE


def split_text(source: Source, lines: Iterable[int], delimiter: str) -> Grid:
    """Split the rows that start on these lines. A quoted cell may run over the lines that follow."""
    rows = {}
    broken = end = 0
    for line in lines:
        if line <= end:
            continue
        try:
            cells, end = _row(source.lines, line, delimiter)
        except csv.Error:
            cells = source.lines[line - 1].split(delimiter)
            broken = broken or line
        if delimiter == SPACE and "#" in cells:
            cells = cells[: cells.index("#")]
        if any(cells := [cell.strip() for cell in cells]):
            rows[line] = cells
    return Grid(source, rows, delimiter, broken)


def are_ids(cells: Collection[str]) -> bool:
    """Whether every cell is one word with a digit, as ``12``, ``GO:12`` and ``n012`` are."""
    return bool(cells) and all(_DIGIT.search(cell) and SPACE not in cell for cell in cells)


def most(flags: Iterable[object]) -> bool:
    """Whether more than half are true."""
    truths = list(map(bool, flags))
    return sum(truths) > len(truths) / 2


def _row(lines: list[str], line: int, delimiter: str) -> tuple[list[str], int]:
    """The cells of the row that starts on a line, and its last line."""
    content = lines[line - 1].strip(SPACE)
    if delimiter == EDGE_ARROW:
        return content.rstrip(";").split(delimiter), line
    if '"' not in content:
        return content.split(None if delimiter == SPACE else delimiter), line
    if delimiter == SPACE:
        return next(csv.reader([content], delimiter=SPACE, skipinitialspace=True, strict=True)), line
    padding = re.compile(rf'" ++(?=[{delimiter}]|$)')
    following = (padding.sub('"', lines[k]) + "\n" for k in range(line - 1, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells = next(reader)
    if any("\n" in cell and delimiter in cell for cell in cells) and _are_whole(
        lines, line, reader.line_num, delimiter
    ):
        raise csv.Error
    return cells, line + reader.line_num - 1


def _are_whole(lines: list[str], line: int, count: int, delimiter: str) -> bool:
    """Whether lines that quotation marks join are equally wide, and so more likely rows with a stray mark each."""
    return len({content.count(delimiter) for content in lines[line - 1 : line - 1 + count]}) == 1
