"""A sheet of an Excel workbook, as rows of text."""

import datetime
import zipfile
from typing import Any

from hexembed.io import limits
from hexembed.io.source import Source
from hexmodel.errors import did_you_mean
from hexmodel.files import FilePath, as_path

#: Every .xlsx and .xlsm file is a zip archive with this member.
_WORKBOOK_PART = "xl/workbook.xml"
#: Excel shows this many digits of a number. Those beyond are the noise of its arithmetic.
_DIGITS = 15


def is_workbook(path: FilePath) -> bool:
    """Whether a file is an Excel workbook, whatever its name. A pipe is left unread."""
    file = as_path(path)
    try:
        if not file.is_file():
            return False
        with zipfile.ZipFile(file) as archive:
            return _WORKBOOK_PART in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def sheet_rows(path: FilePath, sheet: str | None = None) -> list[list[str]]:
    """Return the stripped cells of a sheet, by default the first that is visible and not empty.

    The rows are equally long and blank ones are kept, so row k of the list is row k + 1 of the sheet.
    A formula gives its saved result, and cells that are merged down a column each give their value.
    """
    file = Source(str(as_path(path)))
    page = _chosen_sheet(file, _load(file, results=False), sheet)
    if page.max_row * page.max_column > limits.MAX_CELLS:
        message = f"Sheet {page.title!r} spans more than the limit of {limits.MAX_CELLS:,} cells."
        raise file.error(f"{message} Delete its unused rows and columns.")
    if formulas := [cell.coordinate for row in page.iter_rows() for cell in row if cell.data_type == "f"]:
        page = _load(file, results=True)[page.title]
        _refuse_uncomputed(file, [page[place] for place in formulas])
    rows = [[_text(value) for value in row] for row in page.iter_rows(values_only=True)]
    for merged in page.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return rows


def _load(file: Source, *, results: bool) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise file.error("Reading Excel needs an extra: pip install 'hexembed[tables]'. Or save it as CSV.") from None
    try:
        with open(file.name, "rb") as stream:
            if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) <= limits.MAX_BYTES:
                return openpyxl.load_workbook(stream, data_only=results)
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise file.error(f"Cannot read the workbook ({error}). Save it again, or save the sheet as CSV.") from None
    raise file.error(f"It holds more than the limit of {limits.MAX_BYTES:,} bytes. Use fewer rows.")


def _chosen_sheet(file: Source, book: Any, name: str | None) -> Any:
    filled = {page.title: page for page in book.worksheets if _has_values(page)}
    if name is not None:
        if name not in filled:
            hint = did_you_mean(name, filled)
            raise file.error(f"No sheet called {name!r} holds anything{hint}. Choose among {list(filled)}.")
        return filled[name]
    visible = [page for page in filled.values() if page.sheet_state == "visible"]
    if not visible:
        raise file.error("The workbook is empty. Check that it was saved in full.")
    if len(visible) > 1:
        first, second = (page.title for page in visible[:2])
        file.warn(f"Only the first sheet, {first!r}, is read. To read another, such as {second!r}, move it first.")
    return visible[0]


def _has_values(page: Any) -> bool:
    return any(value is not None for row in page.iter_rows(values_only=True) for value in row)


def _refuse_uncomputed(file: Source, cells: list[Any]) -> None:
    """A program that writes formulas saves no results, and their cells would look empty."""
    for cell in cells:
        if cell.value is None and cell.data_type == "n":
            message = f"The formula in {cell.coordinate} has no saved result."
            raise file.error(f"{message} Open the workbook in a spreadsheet and save it.", cell.row)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.{_DIGITS}g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()
