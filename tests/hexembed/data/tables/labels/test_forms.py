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
        (["oak/old", "oak", "old"], "/"),
    ],
)
def test_labels_joined_by_an_unusual_mark(read, names, cells, mark):
    with pytest.warns(UserWarning, match=f"line 2: .* is read as one label.*separator='[{mark}]'"):
        read(column(*cells))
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
        (["[0.9, 0.1]", "[0.25, 1.0]"], "holds vectors"),
        (["[1, -1]", "[-1, -1]"], "holds vectors"),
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


def test_separate_questions(read):
    text = "x,age,site\n1,old,park\n2,young,park\n3,old,road\n4,young,road\n"
    with pytest.warns(UserWarning, match="'site' is read as the level under 'age'.*label_form='targets'"):
        read(text, labels=["age", "site"])
    train = read(text, labels=["age", "site"], label_form="targets")
    assert train.graph.labels == ("age=old", "age=young", "site=park", "site=road")
    assert_array_equal(read("x,age,site\n1,young,\n", like=train).Y, [[0, 1, np.nan, np.nan]])


@pytest.mark.parametrize("cell", ["NA", "NULL", "N/A", "\\N"])
def test_what_programs_write_for_nothing_is_pointed_out(read, cell):
    with pytest.warns(UserWarning, match="line 3: .* is read as the name of a label"):
        read(f"x,top,sub\n1,tree,oak\n2,bush,{cell}\n", labels=["top", "sub"])


def test_a_step_that_the_graph_has_under_two_parents(read):
    graph = LabelGraph(["tree", "bush", "other"], implies=[("other", "tree"), ("other", "bush")])
    with pytest.warns(UserWarning, match="line 2: 'tree > other' also gets the label 'bush'"):
        read("x,top,sub\n1,tree,other\n", labels=["top", "sub"], graph=graph)
