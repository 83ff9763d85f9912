"""A sheet of an Excel workbook as CSV, at the cost of its filled cells and whatever range it claims."""

import csv
import datetime
import io
import re
import zipfile
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

from hexembed.io import limits
from hexembed.io.source import Source

#: Every .xlsx and .xlsm file is a zip archive with this member.
_WORKBOOK_PART = "xl/workbook.xml"
#: Excel shows this many digits of a number. Those beyond are the noise of its arithmetic.
_DIGITS = 15
#: A sheet may have this many empty rows, and this many empty cells, beyond a hundred for each that is filled.
_EMPTY_ROWS, _EMPTY_CELLS = 10**4, 10**7


def is_workbook(source: Source) -> bool:
    """Whether a file is an Excel workbook, whatever its name."""
    try:
        return source.head.startswith(b"PK") and _WORKBOOK_PART in zipfile.ZipFile(source.open()).namelist()
    except zipfile.BadZipFile:
        return False


def first_sheet(file: Source) -> Source:
    """Return the first sheet that is visible and not empty, with commas between its cells.

    A formula gives its saved result, and cells that are merged down a column each give their value.
    """
    file = replace(file, unit="row", is_streamed=False, encoding=None)
    try:
        import openpyxl
    except ImportError:
        raise file.error("Reading Excel needs an extra: pip install 'hexembed[tables]'. Or save it as CSV.") from None
    if sum(member.file_size for member in zipfile.ZipFile(file.open()).infolist()) > limits.MAX_BYTES:
        raise file.error(f"It holds more than the limit of {limits.MAX_BYTES:,} bytes. Use fewer rows.")
    try:
        sheets = openpyxl.load_workbook(file.open(), read_only=True).worksheets
        filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and any(_cells(_parser(sheet)))]
        rows, uncomputed = _rows(filled[0]) if filled else ({}, [])
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise file.error(f"Cannot read the workbook ({error}). Save it again, or save the sheet as CSV.") from None
    for row, column in uncomputed:  # A program that writes formulas saves no results, and their cells would look empty.
        message = f"The formula in {openpyxl.utils.get_column_letter(column)}{row} has no saved result."
        raise file.error(f"{message} Open the workbook in a spreadsheet and save it.", row)
    if not rows:
        raise file.error("The workbook is empty. Check that it was saved in full.")
    if len(filled) > 1:
        first, second = (sheet.title for sheet in filled[:2])
        file.warn(f"Only the first sheet, {first!r}, is read. To read another, such as {second!r}, move it first.")
    width = max(map(max, rows.values()))
    if (
        max(rows) > 100 * len(rows) + _EMPTY_ROWS
        or max(rows) * width > 100 * sum(map(len, rows.values())) + _EMPTY_CELLS
    ):
        raise file.error(
            f"Its cells lie far apart, over {max(rows):,} rows and {width:,} columns. Delete the stray ones."
        )
    text = io.StringIO()
    cells = ([rows.get(row, {}).get(column, "") for column in range(1, width + 1)] for row in range(1, max(rows) + 1))
    csv.writer(text, lineterminator="\n").writerows(cells)
    return replace(file, open=partial(io.BytesIO, text.getvalue().encode(errors="replace")))


def _parser(sheet: Any, *, results: bool = False) -> Any:
    """openpyxl's parser, which gives the cells that are written. Its public rows have every empty cell between."""
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    dates = book.epoch, book._date_formats, book._timedelta_formats
    return WorkSheetParser(sheet._get_source(), sheet._shared_strings, results, *dates)


def _cells(parser: Any) -> Any:
    return (
        cell for _, row in parser.parse() for cell in row if cell["value"] is not None or cell["data_type"] == "str"
    )


def _rows(sheet: Any) -> tuple[dict[int, dict[int, str]], list[tuple[int, int]]]:
    """The filled cells by row and column, and the places of the formulas with no result."""
    parser = _parser(sheet)
    cells = {(cell["row"], cell["column"]): cell for cell in _cells(parser)}
    if formulas := {place for place, cell in cells.items() if cell["data_type"] == "f"}:
        cells = {(cell["row"], cell["column"]): cell for cell in _cells(_parser(sheet, results=True))}
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, column), cell in cells.items():
        if text := _text(cell["value"]):
            rows[row][column] = text
    last = max(rows, default=0)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if text := rows.get(merged.min_row, {}).get(merged.min_col, ""):
            for row in filter(rows.__contains__, range(merged.min_row, min(merged.max_row, last) + 1)):
                rows[row][merged.min_col] = text
    return rows, sorted(formulas - cells.keys())


def _text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.{_DIGITS}g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    # A workbook writes a carriage return or a tab as _x000D_ or _x0009_.
    text = re.sub("_x000([9AD])_", lambda code: chr(int(code[1], 16)), "" if value is None else str(value))
    return re.sub(r"\r\n?", "\n", text).strip()
