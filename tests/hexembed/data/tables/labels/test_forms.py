import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hexembed import InputError, LabelGraph


def column(*cells):
    """A table whose label column has these cells."""
    return "x\tlabels\n" + "".join(f"{row * 1.5}\t{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["{oak,old}", "{elm}", "{}"], [{"oak", "old"}, {"elm"}, set()]),
        (["[ 3 14]", "[3]"], [{"3", "14"}, {"3"}]),
        (["[np.str_('oak'), np.str_('old')]", "set()", ""], [{"oak", "old"}, set(), set()]),
        ([r'["in\/out", "\ud83c\udf33"]', '["a", "b"]'], [{"in/out", "🌳"}, {"a", "b"}]),
        (["[0, 1]", "[1]", "[]"], [{"0", "1"}, {"1"}, set()]),
        (["[1, 0, 1]", "[0 1 0]"], [{"0", "2"}, {"1"}]),
        (["tensor([1., 0., 1.])", "array([0., 1., 0.])"], [{"0", "2"}, {"1"}]),
        (["very good", "very bad", "good", "bad"], [{"very good"}, {"very bad"}, {"good"}, {"bad"}]),
        (["1", "2", "1/2", "2/1", "1/1"], [{"1"}, {"2"}, {"1", "1/2"}, {"2", "2/1"}, {"1", "1/1"}]),
        (["red|oak", "red oak"], [{"red", "oak"}, {"red oak"}]),
    ],
)
def test_lists(read, names, cells, expected):
    data = read(column(*cells))
    assert names(data) == expected
    assert not np.isnan(data.Y).any()


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["oak old", "oak", "old"], " "),
        (["elm old", "dry elm old", "dry oak", "oak old"], " "),
        (["3 14", "3"], " "),
        (["oak+old", "oak", "old"], "+"),
        (["oak#old", "oak", "old"], "#"),
        (["橡树、榆树", "橡树", "榆树"], "、"),
        (["oak/old", "oak", "old"], "/"),
    ],
)
def test_labels_joined_by_an_unusual_mark(read, offered, names, cells, mark):
    assert offered("line 2: .* may be part of a name", read, column(*cells)) == [
        {"separator": mark},
        {"separator": "|"},
    ]
    assert names(read(column(*cells), separator="|")) == [{cell} for cell in cells]
    assert names(read(column(*cells), separator=mark)) == [set(cell.split(mark)) for cell in cells]


def test_label_names_name_numbers_and_vectors(read, names):
    trees = ["oak", "elm", "old"]
    for cells in (["0,2", "1"], ["[1, 0, 1]", "[0, 1, 0]"]):
        train = read(column(*cells), label_names=trees)
        assert names(train) == [{"oak", "old"}, {"elm"}]
        assert names(read(column(cells[1]), like=train)) == [{"elm"}]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[1, 0, 1]", "[1, 0]"], "line 3: Expected a 0 or 1 for each of 3 labels"),
        (["[0.9, 0.1]", "[0.25, 1.0]"], "line 2: Expected a 0 or 1 for each of 2 labels"),
        (["[1, -1]", "[-1, -1]"], "line 2: Expected a 0 or 1 for each of 2 labels"),
    ],
)
def test_faulty_vectors(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(column(*cells))


def test_tags_are_not_levels(read, names, trees):
    text = "x,tag1,tag2\n1,oak,old\n2,elm,\n3,old,oak\n"
    train = read(text, labels="tag*")
    assert names(train) == [{"oak", "old"}, {"elm"}, {"oak", "old"}]
    assert names(read("x,tag1,tag2\n1,,elm\n", like=train)) == [{"elm"}]
    assert names(read(text, labels="tag*", graph=trees))[0] == {"tree", "oak", "old"}
    assert names(read(text, labels="tag*", label_form="levels"))[0] == {"oak", "oak > old"}


def test_other_columns_of_labels_need_their_form_named(read, names, trees):
    text = "x,first,second\n1,oak,old\n"
    with pytest.raises(InputError, match="label_form='tags'"):
        read(text, labels=["first", "second"], graph=trees)
    assert names(read(text, labels=["first", "second"], label_form="tags")) == [{"oak", "old"}]


def test_separate_questions(read, offered):
    text = "x,age,site\n1,old,park\n2,young,park\n3,old,road\n4,young,road\n"
    assert {"label_form": "targets"} in offered(
        "'site' may be the level under 'age'", read, text, labels=["age", "site"]
    )
    train = read(text, labels=["age", "site"], label_form="targets")
    assert train.graph.labels == ("age=old", "age=young", "site=park", "site=road")
    assert_array_equal(read("x,age,site\n1,young,\n", like=train).Y, [[0, 1, np.nan, np.nan]])


@pytest.mark.parametrize("cell", ["NA", "NULL", "N/A", "\\N"])
def test_what_programs_write_for_nothing_is_no_label_unless_it_is_said_to_be(read, offered, names, cell):
    text = f"x,top,sub\n1,tree,oak\n2,tree,{cell}\n"
    assert offered("line 3: .* may be a label", read, text, labels=["top", "sub"]) == [
        {"unknown": cell},
        {"unknown": "?"},
    ]
    train = read(text, labels=["top", "sub"], unknown=cell)
    assert_array_equal(train.Y, [[1, 1], [1, np.nan]])
    assert_array_equal(read(text, like=train).Y, train.Y)
    assert names(read(text, labels=["top", "sub"], unknown="?"))[1] == {"tree", f"tree > {cell}"}


def test_a_step_that_the_graph_has_under_two_parents(read):
    graph = LabelGraph(["tree", "bush", "other"], implies=[("other", "tree"), ("other", "bush")])
    with pytest.warns(UserWarning, match="line 2: 'tree > other' also gets the label 'bush'"):
        read("x,top,sub\n1,tree,other\n", labels=["top", "sub"], graph=graph)


@pytest.mark.parametrize("cell", ["<oak><old>", "#oak #old", "'oak', 'old'", "__label__a __label__b", "Seq(oak, old)"])
def test_a_list_of_another_kind_is_refused(read, offered, cell):
    assert {"separator": "|"} in offered("line 2: .* may be", read, column(cell, "elm"))


@pytest.mark.parametrize("mark", ["::", "--", " >> ", " » ", "\\"])
def test_paths_with_no_taxonomy(read, names, mark):
    assert names(read(column(f"tree{mark}oak", "tree"))) == [{"tree", "tree > oak"}, {"tree"}]


@pytest.mark.parametrize("mark", ["::", "--", " >> ", " » ", "\\"])
def test_data_may_write_paths_as_the_taxonomy_does(read, write, names, mark):
    graph = write(f"tree\ntree{mark}oak\ntree{mark}elm\n", "graph.txt")
    assert names(read(column(f"tree{mark}oak", "tree"), graph=graph)) == [{"tree", "tree > oak"}, {"tree"}]


def test_integer_levels_as_pandas_and_numpy_pad_them(read, offered, names):
    graph = LabelGraph.from_paths([[1, 10], [2]])
    assert names(read("x,l1,l2\n5,1,10.0\n6,2,\n", labels="l*", graph=graph)) == [{"1", "1 > 10"}, {"2"}]
    assert {"unknown": "-1"} in offered("line 3: '-1' may be a label", read, "x,l1,l2\n5,3,10\n6,2,-1\n", labels="l*")


@pytest.mark.parametrize(("key", "options"), [("labels", {}), ("cats", {"labels": "cats"})])
def test_an_object_of_indicators_names_labels_by_its_keys(read, names, key, options):
    text = f'{{"x": 1, "{key}": {{"oak": 1.0, "elm": 0.0}}}}\n{{"x": 2, "{key}": {{"oak": 0.0, "elm": 1.0}}}}\n'
    data = read(text, **options)
    assert names(data) == names(read(text, like=data)) == [{"oak"}, {"elm"}]


def test_one_line_for_each_label_is_refused_without_ids_too(read, offered):
    text = "x,y,label\n1.5,2,oak\n1.5,2,old\n3,1,elm\n"
    assert offered("line 3: This repeats line 2", read, text) == [{"row_id": False}]
    assert len(read("x,y,label\n1,2,oak\n1,2,old\n3,1,elm\n1,2,oak\n").Y) == 4


def test_names_against_a_graph_of_ids_are_told_the_option(read, write):
    with pytest.raises(InputError, match=r"no label 'oak'.*name_column="):
        read(column("oak"), graph=write("id,name,parent\n1,tree,\n2,oak,1\n", "graph.csv"))
