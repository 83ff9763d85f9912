"""No row is lost: not as a header, not for being empty, and not among the lines of a long table."""

import pytest

from hexembed import InputError, LabelGraph


@pytest.mark.parametrize(
    "text",
    [
        "bark peels off,oak\nleaves all brown,elm\n",
        "hollow,oak\nsick,elm|old\n",
        "hollow,oak\nsick,\"['elm', 'old']\"\n",
        "hollow,oak|old\nsick,elm\n",
        "t1\ttree\nt1\toak\nt2\telm\n",
        "1.5,tree\n2.5,oak\n",
    ],
)
def test_a_first_row_is_not_taken_for_a_header(read, trees, text):
    with pytest.raises(InputError, match=r"(?s)line 1: .*header=False"):
        read(text, graph=trees)
    assert len(read(text, graph=trees, header=False, labels="2").Y) == text.count("\n")


def test_nor_is_a_first_row_of_numbers(read):
    text = "5.5,3.5,1\n3,4,0\n5,6,1\n"
    with pytest.raises(InputError, match="header=False"):
        read(text, graph=LabelGraph(["0", "1"]))
    with pytest.raises(InputError, match=r"no column '3'.*header=False"):
        read(text, labels="3")
    with pytest.raises(InputError, match=r"a row of numbers, and no header.*header=False"):
        read(text, labels="1")


def test_a_file_with_no_header_and_no_graph(read, names):
    text = "7\toak old\tbark peels off\n8\t\tall is well\n"
    with pytest.raises(InputError, match="no header, add header=False"):
        read(text)
    data = read(text, header=False, labels="2", text="3", separator=" ")
    assert names(data) == [{"oak", "old"}, set()]
    assert read("sap, sticky\nno leaves\n", like=data, header=False, input_format="tsv").X.shape == (2, 1)
    with pytest.raises(InputError, match="header=False"):
        read("9\t\tsticky sap\n10\t\tno leaves\n", like=data)


def test_a_label_may_head_a_column_of_those_under_it(read, offered, names, trees):
    text = "x1,tree\n1,oak\n2,elm\n"
    assert offered("'tree' is a label, as are cells under it", read, text, graph=trees) == [{"labels": "tree"}]
    assert names(read(text, graph=trees, labels="tree")) == [{"tree", "oak"}, {"tree", "elm"}]


def test_a_whole_row_above_the_header_is_pointed_out(read):
    with pytest.warns(UserWarning, match=r"line 1: This is left out as a title.*header=False"):
        read("Exported,today\nx,label\n1,oak\n")


@pytest.mark.parametrize(
    "text",
    ['note\nsap runs\n""\nno leaves\n', "note\nsap runs\n\nno leaves\n\n", "id,note\n1,sap runs\n,\n3,no leaves\n"],
)
def test_an_empty_record_to_predict_is_a_row(read, text):
    train = read("note,label\nsap runs,oak\n,\nno leaves,elm\n")
    assert len(train.Y) == 2
    with pytest.warns(UserWarning, match="line 3: This row is empty"):
        data = read(text, like=train)
    assert data.X["note"].fillna("").tolist() == ["sap runs", "", "no leaves"]


def test_a_row_that_may_hold_totals_is_kept(read):
    train = read("k,x,label\nu,1,oak\nv,2,elm\n")
    with pytest.warns(UserWarning, match=r"line 5: .*totals"):
        assert len(read("k,x\nu,1\nv,2\nu,4\nTotal,7\n", like=train).X) == 4


LONG = "tree_id,note,label\nt1,bark peels off,oak\nt2,no leaves,elm\nt1,bark peels off,old\n"


def test_one_line_for_each_label(read, offered, names):
    assert offered("line 4: This repeats line 2", read, LONG, text="note") == [{"row_id": "tree_id"}, {"row_id": False}]
    assert len(read(LONG, text="note", row_id=False).Y) == 3
    data = read(LONG, row_id="tree_id")
    assert data.X.to_dict("list") == {"note": ["bark peels off", "no leaves"]}
    assert names(data) == [{"oak", "old"}, {"elm"}]
    assert data.lines.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("line", "message"), [("t2,some leaves,old", "The id 't2' has another 'note'"), (",sap runs,old", "is empty")]
)
def test_lines_that_cannot_be_joined(read, line, message):
    with pytest.raises(InputError, match=f"line 5: .*{message}"):
        read(f"{LONG}{line}\n", row_id="tree_id")
