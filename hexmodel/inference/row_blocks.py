"""Work on a few rows at a time, so that memory does not grow with their number."""

from collections.abc import Iterator

BLOCK_ENTRIES = 2**21
MIN_BLOCK_ROWS = 8


def row_blocks(n_rows: int, entries_per_row: int) -> Iterator[slice]:
    """Cut the rows into slices whose working arrays have about `BLOCK_ENTRIES` entries."""
    step = max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // max(1, entries_per_row))
    return (slice(start, start + step) for start in range(0, n_rows, step))
