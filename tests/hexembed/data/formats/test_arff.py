import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hexembed.data.dataset import read_dataset
from hexmodel.errors import InputError

HEAD = "% pets\n@RELATION r\n@attribute x numeric\n@Attribute 'y z' REAL\n"
TREE = HEAD + "@attribute class hierarchical 01/02,01,02,01\n@DATA\n"


def test_a_tree_with_missing_values(write):
    data = read_dataset(write(TREE + "1,?,01/02@02\n\n2 , 3e1 , 01 % a note\n4,5,?\n"))
    assert data.graph.labels == ("01", "01/02", "02")
    assert_array_equal(data.X, [[1, np.nan], [2, 30], [4, 5]])
    assert_array_equal(data.Y, [[1, 1, 1], [1, 0, 0], [np.nan] * 3])


def test_a_dag(write):
    data = read_dataset(write(HEAD + "@attribute c hierarchical root/a,root/b,a/c,b/c\n@data\n1,2,c\n1,2,b\n"))
    assert data.graph.implies == (("c", "a"), ("c", "b"))
    assert data.Y.tolist() == [[1, 1, 1], [0, 1, 0]]


@pytest.mark.parametrize(("rows", "base"), [("{0 5,2 01}\n{1 ?,2 02}", 0), ("{1 5, 3 01}\n{2 ?, 3 02}", 1)])
def test_sparse_rows_from_0_or_1(write, rows, base):
    data = read_dataset(write(TREE + rows))
    assert data.schema.index_base == base
    assert_array_equal(data.X.toarray(), [[5, 0], [0, np.nan]])
    assert data.Y.tolist() == [[1, 0, 0], [0, 0, 1]]


def test_a_test_file_keeps_the_training_base(write):
    train = read_dataset(write(TREE + "{1 5,3 01}"))
    assert read_dataset(write(TREE + "{1 7}"), like=train).X.toarray().tolist() == [[7, 0]]
    with pytest.raises(InputError, match="line 7: Index 0 is outside"):
        read_dataset(write(TREE + "{0 7,2 01}"), like=train)


def test_categories_and_strings(write):
    head = "@relation r\n@attribute k {w,'n, e'}\n@attribute s string\n@attribute c hierarchical a\n@data\n"
    dense = read_dataset(write(head + "'n, e','it\\'s 5 % off',a\nw,?,a\n")).X
    assert list(dense["k"].cat.categories) == ["w", "n, e"]
    assert dense["s"].fillna("").tolist() == ["it's 5 % off", ""]
    assert read_dataset(write(head + "{0 'n, e',1 'it\\'s 5 % off',2 a}\n{2 a}\n")).X.equals(dense)


def test_mulan_with_its_xml(write):
    text = "".join(f"@attribute {name} {{0,1}}\n" for name in ("cat", "w", "pet")) + "@data\n{0 1}\n{1 1,2 ?}"
    xml = write('<labels><label name="pet"><label name="cat"/></label></labels>', "zoo.xml")
    for data in (read_dataset(write(text), graph=xml), read_dataset(write(text, "zoo-train.arff"))):
        assert data.X.toarray().tolist() == [[0], [1]]
        assert_array_equal(data.Y, [[1, 1], [np.nan, 0]])


def test_two_hierarchies_need_a_choice(write):
    path = write("@relation r\n@attribute a hierarchical 1\n@attribute b hierarchical 2,3\n@data\n1,3\n")
    with pytest.raises(InputError, match="Choose one with labels="):
        read_dataset(path)
    assert read_dataset(path, labels="b").Y.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TREE + "1,2,01\n1,01", "line 8: This row has 2 values"),
        (TREE + "1,x,01", "line 7: 'x' in column 'y z'"),
        (TREE + "1,1e999,01", "line 7: .*not a finite number"),
        (TREE + "1,1_0,01", "line 7: '1_0'"),
        (TREE + "1,2,01/2", "line 7: The graph has no label '01/2' .did you mean '01/02'"),
        (TREE + "1,2,'01", "line 7: The quotation marks"),
        (TREE + "{1 1,1 2}", "line 7: Index 1 comes twice"),
        (TREE + "{1 1,3 01},{2}", "line 7: .*no weight"),
        (TREE + "{1}", "line 7: Expected an index and a value"),
        (TREE, "no rows"),
        (HEAD, "no @data"),
        (HEAD + "@attribute x real", "line 5: .*declared twice"),
        (HEAD + "@attribute bag relational", "line 5: The type"),
        (HEAD + "@attribute k {a,b}\n@data\n1,2,c", "line 7: 'c' is not a declared value"),
        (HEAD + "@data\n1,2", "labels="),
    ],
)
def test_mistakes_are_placed(write, text, message):
    with pytest.raises(InputError, match=rf"file\.txt.*{message}"):
        read_dataset(write(text))


def test_a_feature_called_hierarchical_does_not_hide_the_xml(write):
    write('<labels><label name="oak"/></labels>', "wood.xml")
    path = write("@relation r\n@attribute hierarchical real\n@attribute oak {0,1}\n@data\n2,1\n3,0\n", "wood.arff")
    assert read_dataset(path).Y.tolist() == [[1], [0]]
