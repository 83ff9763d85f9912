import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hexembed.data.dataset import read_dataset
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

PETS = LabelGraph(["pet", "cat", "dog"], implies=[("cat", "pet"), ("dog", "pet")])
CLEAN = 'note,price,kind,top,sub\n"big, red ball",1234.5,NA,01,NA\nsmall toy,,EU,02,\n'
SAVED = {
    "semicolons": "sep=;\nnote;price;kind;top;sub\nbig, red ball;1.234,5;NA;01;NA\nsmall toy;n/a;EU;02;\n",
    "tabs": "note\tprice\tkind\ttop\tsub\nbig, red ball\t1,234.50\tNA\t01\tNA\nsmall toy\t?\tEU\t02\t\n",
    "title": "Sales, by region,,,\nExported today\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "spaces": ' note ,price,kind, top,sub\n "big, red ball" , 1234.5 , NA ,01 , NA\nsmall toy ,  ,EU,02, \n',
    "capitals": CLEAN.replace("top,sub", "TOP,Sub"),
}


@pytest.mark.parametrize("text", [CLEAN, *SAVED.values()], ids=["clean", *SAVED])
def test_files_as_people_save_them(write, text):
    data = read_dataset(write(text), labels=["top", "sub"])
    assert data.schema.kinds == ("text", "number", "category")
    assert data.X["note"].tolist() == ["big, red ball", "small toy"]
    assert data.X["kind"].tolist() == ["NA", "EU"]
    assert_array_equal(data.X["price"], [1234.5, np.nan])
    assert data.graph.decode(data.Y) == [["01", "01 > NA"], ["02"]]


@given(
    rows=st.lists(
        st.tuples(st.text('ab ,;"\n\té', min_size=1).map(lambda text: f"a{text}z"), st.floats(-1e9, 1e9)),
        min_size=1,
    ),
    delimiter=st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_is_read_back(write, rows, delimiter):
    rows = [*rows, ("last", 0.5)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
        [("t", "x", "label"), *((*row, "a") for row in rows)]
    )
    X = read_dataset(write(text.getvalue(), "file.csv"), text="t", features="x").X
    assert list(zip(X["t"], X["x"], strict=True)) == rows


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("x,labels\n1,cat|dog\n2,pet\n3,\n", None),
        ('x,tags\n1,"cat, dog"\n2,pet\n3,\n', "tags"),
        ("x\tlabels\n1\t['cat' 'dog']\n2\t[\"pet\"]\n3\t[]\n", None),
        ("x,labels\n1,pet > cat; pet>dog\n2,pet\n3,\n", None),
        ("x,labels\n1,pet/cat@pet/dog\n2,root/pet\n3,\n", None),
        ("x,Pet,Cat,Dog\n1,0,1,1.0\n2,yes,no,0\n3,0,FALSE,0\n", None),
        ("x,pet,cat,dog\n1,,x,x\n2,x,,\n3,,,\n", ["p*", "cat", "dog"]),
    ],
)
def test_forms_of_labels_against_a_graph(write, text, labels):
    data = read_dataset(write(text), graph=PETS, labels=labels)
    assert data.X.tolist() == [[1], [2], [3]]
    assert data.Y.tolist() == [[1, 1, 1], [1, 0, 0], [0, 0, 0]]


def test_a_name_under_two_parents_is_two_labels(write):
    for text, labels in [
        ("x,a,b\n1,dog,food\n2,cat,food\n", ["a", "b"]),
        ("x,a\n1,dog>food\n2,cat > food\n", "a"),
    ]:
        assert read_dataset(write(text), labels=labels).graph.labels == (
            "cat",
            "cat > food",
            "dog",
            "dog > food",
        )


def test_one_column_is_an_indicator_only_if_it_says_both_yes_and_no(write):
    assert read_dataset(write("a,spam\n1,yes\n2,no\n"), labels="spam").graph.labels == ("spam",)
    assert read_dataset(write("a,axis\n1,x\n2,y\n"), labels="axis").graph.labels == ("x", "y")


def test_levels_follow_a_graph_of_plain_names(write):
    assert read_dataset(write("x,a,b\n1,pet,dog\n"), labels=["a", "b"], graph=PETS).Y.tolist() == [[1, 0, 1]]
    with pytest.raises(InputError, match="line 2: The graph has no label 'cat > dog'"):
        read_dataset(write("x,a,b\n1,cat,dog\n"), labels=["a", "b"], graph=PETS)


def test_a_graph_settles_commas_and_slashes_in_names(write):
    graph = LabelGraph(["Food, dry", "Audio / Video", "a", "b"])
    data = read_dataset(write('x,label\n1,"Food, dry"\n2,Audio / Video\n3,"a,b"\n'), graph=graph)
    assert graph.decode(data.Y) == [["Food, dry"], ["Audio / Video"], ["a", "b"]]


def test_differences_that_cannot_be_seen_are_none(write):
    data = read_dataset(write("x,label\n1,caf\u00e9 noir\n2,cafe\u0301\u00a0noir\n"))
    assert data.graph.labels == ("café noir",)


def test_a_comma_in_a_path_needs_a_separator(write):
    path = write('x,label\n1,"Food, dry > Rice"\n')
    with pytest.raises(InputError, match=r"(?s)line 2: .*separator="):
        read_dataset(path)
    graph = read_dataset(path, separator="|").graph
    assert graph.labels == ("Food, dry", "Food, dry > Rice")
    with pytest.raises(InputError, match="did you mean 'Food, dry > Rice'"):
        read_dataset(write('x,label\n1,"Food, dry > Ryce"\n'), graph=graph)


def test_a_row_that_names_a_label_is_not_the_header(write):
    with pytest.raises(InputError, match="The columns are 'x', 'kind'"):
        read_dataset(write("x,kind\n1,cat\n2,dog\n"), graph=PETS)


def test_unknown_labels(write):
    data = read_dataset(write("x,cat,dog\n1,,0\n2,1,?\n3,0,0\n"), graph=PETS)
    assert_array_equal(data.Y, [[np.nan, np.nan, 0], [1, 1, np.nan], [0, 0, 0]])
    with pytest.warns(UserWarning, match="No column speaks of 1 label"):
        assert_array_equal(read_dataset(write("x,cat\n1,1\n"), graph=PETS).Y, [[1, 1, np.nan]])


def test_named_columns_are_the_only_features(write):
    path = write("title,body,n,path,label\na b,c,1,(cat),cat\na b,d,2,(dog),dog\n,e,3,(cat),cat\n,f,4,(cat),cat\n")
    data = read_dataset(path, text="body", features="n", group="title")
    assert data.schema.features == ("body", "n")
    assert data.groups.tolist() == [0, 0, 1, 2]
    with pytest.warns(UserWarning, match="'path' repeats the labels"):
        assert read_dataset(path, group="title").schema.features == ("body", "n")


def test_quotes_in_a_tsv_need_not_pair(write):
    data = read_dataset(write('t\tlabel\n"Wow" she said\ta\n"5 inch\tb\n'), text="t")
    assert data.X["t"].tolist() == ['"Wow" she said', '"5 inch']


def test_other_columns_settle_a_decimal_mark(write):
    assert read_dataset(write("a;b;label\n1.234;0,5;x y\n")).X.tolist() == [[1234, 0.5]]
    assert read_dataset(write("a;b;label\n1.234;0.5;x y\n")).X.tolist() == [[1.234, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",x,label\n0,1,a\n", "Column 1 is left out"),
        ("x,label\n$5,a\n12%,b\n", "not read as numbers"),
        ("x,label\n1,a\n2,a\n3,b\n7,\n", "line 5: Only this row has no label"),
        ("x,label\n1,a\n2,a\n3,b\n6,\n", "line 5: .*totals"),
        ("k,x,label\nu,1,a\nv,2,b\nTotal,3,\n", "line 4: .*If it holds totals"),
        ("x,label\n1,Cat\n2,cat\n", "two labels"),
    ],
)
def test_doubts_are_voiced(write, text, message):
    with pytest.warns(UserWarning, match=message):
        read_dataset(write(text))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,label\n1,cat\n2,dgo\n3,doog", {"graph": PETS}, "line 3: The graph has no label 'dgo'"),
        ("x,label\n3,doog", {"graph": PETS}, "did you mean 'dog'"),
        ('x,label\n"a\nb",cat\n1,2,3\n', {}, "line 4: This row has 3 cells"),
        ('x,label\n1,a\n"2,b\n3,c\n', {}, "line 3: The quotation marks"),
        ("x,label\n1,a\nx,label\n", {}, "line 3: The header comes again"),
        ("x,label\n1,a\n2,a\n3 kg,a\n", {}, "line 4: Column 'x' holds mostly numbers"),
        ('x,label\n"1,234",a\n', {}, "line 2: .*thousands"),
        ("x;label\n1,5;a\n2.5;a\n", {}, "line 3: .*one decimal mark"),
        ("x,x,label\n1,2,a\n", {}, "line 1: 2 columns are called 'x'"),
        ("x,tags\n1,a\n", {"labels": "tag"}, "line 1: There is no column 'tag' .did you mean 'tags'"),
        ("x,label\n1,a\n", {"text": "label", "labels": "label"}, "feature and as labels"),
        ("x,a,b\n1,,cat\n", {"labels": ["a", "b"]}, "line 2: Level 'a' is missing"),
        ("x,a,b\n1,0,1\n2,1,0\n3,1,2\n", {"labels": ["a", "b"]}, "line 4: '2' in label column 'b'"),
        ("x,label\n1,\n", {}, "No row has a label"),
        ("label\na\n", {}, "0 feature columns"),
        ("x,label\n", {}, "rows under it"),
        ("<table><tr><td>1</td></tr></table>", {}, "looks like XML or HTML"),
    ],
)
def test_mistakes_are_placed(write, text, options, message):
    with pytest.raises(InputError, match=rf"file\.txt.*{message}"):
        read_dataset(write(text), **options)


def test_stray_quotes_do_not_merge_the_rows_of_a_tsv_file(write):
    data = read_dataset(write('text\tlabel\n"hello there\ta\nit is 5"\tb\n'))
    assert data.X["text"].tolist() == ['"hello there', 'it is 5"']
    assert read_dataset(write('text\tlabel\n"hello\nthere"\ta\n')).X["text"].tolist() == ["hello\nthere"]


def test_the_index_that_pandas_saved_is_not_a_feature(write):
    with pytest.warns(UserWarning, match="Column 1 is left out"):
        assert read_dataset(write("Unnamed: 0,x,label\n0,5,a\n1,6,b\n")).X.tolist() == [[5], [6]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,pets,dogs\n2,pets,dogs|cats\n", "some cells hold lists"),
        ("1,dogs,pets\n2,cats,pets\n3,pans,home\n", "it looks like the level above"),
    ],
)
def test_levels_that_look_mistaken_are_refused(read, offered, rows, message):
    assert {"label_form": "levels"} in offered(message, read, "x,a,b\n" + rows, labels=["a", "b"])
