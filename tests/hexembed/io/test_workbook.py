"""A workbook costs what its filled cells cost, whatever range it claims."""

import tracemalloc
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from hexembed import InputError, read_dataset


def workbook():
    book = openpyxl.Workbook()
    for row in ["x", "label"], [1, "cat"], [2, "dog"]:
        book.active.append(row)
    return book


def saved(book, path, old="", new=""):
    """Save a workbook, with a change to its XML that openpyxl would take long over, or would not write."""
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old.encode() in data for data in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data.replace(old.encode(), new.encode()))
    return path


def bold_corner(book):
    book.active["Z1048576"].font = Font(bold=True)
    return ()


def bold_corner_of_another_sheet(book):
    book.create_sheet()["XFD1048576"].font = Font(bold=True)
    return ()


def merged_to_the_corner(book):
    book.active.merge_cells("D1:E2")
    return "D1:E2", "D1:XFD1048576"


@pytest.mark.parametrize("change", [bold_corner, bold_corner_of_another_sheet, merged_to_the_corner])
def test_empty_cells_cost_nothing(tmp_path, change):
    read_dataset(saved(workbook(), tmp_path / "first.xlsx"))  # This loads the libraries.
    book = workbook()
    path = saved(book, tmp_path / "rows.xlsx", *change(book))
    tracemalloc.start()
    try:
        data = read_dataset(path)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()
    assert (data.X.tolist(), data.graph.labels) == ([[1], [2]], ("cat", "dog"))


def test_a_filled_cell_far_from_the_others_is_refused(tmp_path):
    book = workbook()
    book.active["XFD1048576"] = "stray"
    with pytest.raises(InputError, match="over 1,048,576 rows and 16,384 columns"):
        read_dataset(saved(book, tmp_path / "rows.xlsx"))


def test_a_carriage_return_makes_no_second_label(tmp_path):
    book = workbook()
    book.active.append([3, "lynx"])
    assert read_dataset(saved(book, tmp_path / "rows.xlsx", "lynx", "cat_x000D_")).graph.labels == ("cat", "dog")
