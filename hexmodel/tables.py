"""Plain-text tables for reports."""

from collections.abc import Sequence

from hexmodel.text import visible


def format_table(rows: Sequence[Sequence[str]], *, text_columns: int = 1) -> str:
    """Align rows of cells: the first `text_columns` columns to the left, and the others to the right."""
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        [cell.ljust(widths[k]) if k < text_columns else cell.rjust(widths[k]) for k, cell in enumerate(row)]
        for row in rows
    )
    return "\n".join("   ".join(cells).rstrip() for cells in aligned)
