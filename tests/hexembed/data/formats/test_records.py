import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from hexembed import InputError, read_dataset

FRAME = pd.DataFrame(
    {"note": ["bark peels off", "très sec"], "girth": [1.125, None], "top": [1, 2], "sub": [10, None]},
)


@pytest.mark.parametrize("form", ["frame", "parquet", "xlsx", "jsonl"])
def test_a_typed_table_reads_as_its_csv_does(read, tmp_path, form):
    expected = read("note,girth,top,sub\nbark peels off,1.125,1,10\ntrès sec,,2,\n", labels=["top", "sub"])
    FRAME.to_parquet(tmp_path / "parquet")
    FRAME.to_json(tmp_path / "jsonl", orient="records", lines=True)
    FRAME.to_excel(tmp_path / "book.xlsx", index=False)
    (tmp_path / "book.xlsx").rename(tmp_path / "xlsx")
    data = read_dataset(FRAME if form == "frame" else tmp_path / form, labels=["top", "sub"])
    assert_frame_equal(data.X, expected.X)
    assert_array_equal(data.Y, expected.Y)
    assert data.graph.labels == ("1", "1 > 10", "2")
    assert data.schema == expected.schema


def test_a_frame_keeps_its_categories_and_its_index_is_no_feature(names):
    soil = pd.Categorical([1, 2, 1], categories=[3, 2, 1])
    frame = pd.DataFrame({"soil": soil, "labels": [{"oak"}, np.array(["elm", "oak"]), ()]})
    frame.index = pd.Index(["p", "q", "p"], name="plot")
    data = read_dataset(frame)
    assert data.schema.categories == (("3", "2", "1"),)
    assert names(data) == [{"oak"}, {"elm", "oak"}, set()]
    assert read_dataset(frame, group="plot").groups.tolist() == [0, 1, 0]
    assert read_dataset(frame[["soil"]], like=data).X["soil"].tolist() == ["1", "2", "1"]


def test_a_frame_is_refused_by_row():
    with pytest.raises(InputError, match="The DataFrame, row 2: 'inf' in column 'x'"):
        read_dataset(pd.DataFrame({"x": [1, np.inf], "label": ["a", "b"]}))
    with pytest.raises(InputError, match="no rows"):
        read_dataset(FRAME[:0])
    with pytest.raises(InputError, match="Leave out input_format= and header="):
        read_dataset(FRAME, header=False)


def test_vectors_and_objects_become_columns(read, names):
    text = '{"v": [0.5, 1], "n": 1, "is": {"oak": true, "elm": 0}}\n{"v": null, "n": 2, "is": {"oak": 0, "elm": 1}}'
    data = read(text, features="v", labels="is")
    assert_array_equal(data.X, [[0.5, 1], [np.nan, np.nan]])
    assert names(data) == [{"oak"}, {"elm"}]
    assert read('{"v": [1, 0], "n": 3}', like=data).X.tolist() == [[1, 0]]


def test_lists_of_numbers_are_labels_where_they_are_named_so(read, names):
    data = read('{"counts": [3, 4], "topics": [5, 6], "k": "u"}', labels="topic*", features="counts")
    assert data.X.tolist() == [[3, 4]]
    assert names(data) == [{"5", "6"}]


def test_half_an_emoji(read):
    assert read('{"text": "cut short \\ud83c", "label": "a"}').X["text"].tolist() == ["cut short \ufffd"]


def test_a_record_with_no_list_of_labels_is_refused(read, offered):
    text = '{"x": 1, "labels": ["a"]}\n{"x": 2}\n{"x": 3, "labels": "?"}\n'
    assert offered("line 2: This row has no list", read, text) == [{"blanks": "none"}, {"blanks": "auto"}]
    assert_array_equal(read(text, blanks="none").Y, [[1], [0], [np.nan]])
    assert_array_equal(read(text, blanks="auto").Y, [[1], [np.nan], [np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x": 1, "label": "a"}\n\n{"x": 2, "label": a}\n', "line 3: This is not valid JSON"),
        ('{"x": 1, "label": "a"}\n[1, 2]\n', "line 2: Expected an object"),
        ('{"x": 1, "x": 2, "label": "a"}\n', "the key 'x' comes twice"),
        ('[{"x": 1, "label": "a"},\n', "does not end"),
        ('{"x": [1, 2], "label": ["a", "b"]}', "not a series of rows"),
        ('{"rows": [{"x": 1}, {"x": 2}], "n": 2}', "not a series of rows"),
        ('[{"x": 1, "label": "a"}, {"x": Infinity, "label": "b"}]', "row 2: 'inf'"),
    ],
)
def test_faulty_json(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_sheet_as_people_lay_it_out(tmp_path, names):
    book = openpyxl.Workbook()
    for row in (["Survey of the park"], [], ["girth", "top", "sub"], [1.5, "e\u0301rable", "red"], [2, None, "field"]):
        book.active.append(row)
    book.active.merge_cells("B4:B5")
    book.create_sheet("Notes").append(["later"])
    book.save(tmp_path / "park.xlsx")
    with pytest.warns(UserWarning, match="Only the first sheet"):
        data = read_dataset(tmp_path / "park.xlsx", labels=["top", "sub"])
    assert names(data) == [{"érable", "érable > red"}, {"érable", "érable > field"}]
    assert data.lines.tolist() == [4, 5]


def test_a_formula_with_no_result_is_not_an_empty_cell(tmp_path):
    pd.DataFrame({"x": ["=1+1"], "label": ["a"]}).to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(InputError, match="formula in A2 has no saved result"):
        read_dataset(tmp_path / "book.xlsx")


def test_parquet_that_is_cut_short(read):
    with pytest.raises(InputError, match="Cannot read it as Parquet"):
        read(FRAME.to_parquet()[:-20], "rows.parquet")


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    FRAME.to_parquet(tmp_path / "rows.parquet")
    FRAME.to_excel(tmp_path / "rows.xlsx")
    for module, name in (("pyarrow.parquet", "rows.parquet"), ("openpyxl", "rows.xlsx")):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(InputError, match=r"pip install 'hexembed\[tables\]'"):
            read_dataset(tmp_path / name)
