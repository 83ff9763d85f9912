import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from hexembed.data.dataset import read_dataset
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

GRAPH = LabelGraph(["animal", "dog", "cat"], implies=[("cat", "animal")], excludes=[("cat", "dog")])


@given(seed=st.integers(0, 999), zero_based=st.booleans())
def test_what_scikit_learn_writes_is_read_back(write, seed, zero_based):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(6, 5)).round(6) * rng.integers(2, size=(6, 5)), rng.integers(2, size=(6, 3))
    X[:, 0], X[0, -1], Y[-1] = 1, 2, 1
    dump_svmlight_file(X, Y, str(path := write("")), multilabel=True, zero_based=zero_based, comment="a note")
    data = read_dataset(path)
    assert_array_equal(data.X.toarray(), X)
    assert_array_equal(data.Y, Y)


@pytest.mark.parametrize("text", ["0, 1 1:1\n 2:3 # none\n0\n", "1,2 0:1\n1:3\n1\n", "3 2 2\n0,1 0:1\n1:3\n0\n"])
def test_numbers_get_their_names_and_clashes_are_kept(write, text):
    data = read_dataset(write(text), graph=GRAPH, label_names=write("cat\ndog\n", "names.txt"))
    assert data.X.toarray().tolist() == [[1, 0], [0, 3], [0, 0]]
    assert data.graph.decode(data.Y) == [["animal", "dog", "cat"], [], ["animal", "cat"]]


def test_numbers_are_matched_by_name_and_never_by_position(write):
    assert read_dataset(write("2 1:1"), graph=LabelGraph([2, 0, 1])).Y.tolist() == [[1, 0, 0]]
    assert read_dataset(write("10,9 1:1")).graph.labels == ("9", "10")
    with pytest.raises(InputError, match=r"line 1: .*position.*label_names="):
        read_dataset(write("2 1:1"), graph=GRAPH)


def test_counts_declare_the_width_and_the_labels(write):
    assert repr(read_dataset(write("1 9 4\n0 0:1\n"))) == "<Dataset: 1 row, 9 features, 4 labels>"


def test_an_unclear_first_label_is_refused_and_can_be_set(write):
    with pytest.raises(InputError, match="from 0 or from 1"):
        read_dataset(write("1 1:1"), label_names=["a", "b"])
    assert read_dataset(write("1 1:1"), label_names={0: "a", 1: "b"}).Y.tolist() == [[0, 1]]
    assert read_dataset(write("1 1:1"), label_names=write("1\ta\n2\tb\n", "names.txt")).Y.tolist() == [[1, 0]]


def test_a_test_file_keeps_the_training_numbering(write):
    train = read_dataset(write("1,2 0:1 2:1"), label_names=["a", "b"])
    test = read_dataset(write("1 1:5"), like=train)
    assert (test.X.toarray().tolist(), test.Y.tolist()) == ([[0, 5, 0]], [[1, 0]])
    with pytest.warns(UserWarning, match="line 2: Values past feature 2, .* are left out"):
        test = read_dataset(write("1:5\n7:1"), like=train)
    assert np.isnan(test.Y).all()
    with pytest.raises(InputError, match="numbered from 1"):
        read_dataset(write("1 0:1"), like=read_dataset(write("1 1:1", "train.svm")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1:1\n0 1:1 2", "line 2: Expected index:value, found '2'"),
        ("0 1:12:3", "line 1: Expected index:value, found '1:12:3'"),
        ("0 qid:x 1:1", "line 1: Expected index:value"),
        ("0 1:1\n0 2:1,5", "line 2: '1,5' in the features"),
        ("0 1:1 1:2", "line 1: Index 1 comes twice"),
        ("0 1:1\n0 1 1:1", "line 2: .*commas"),
        ("0 1:1\n2 1:1", "line 2: Label 2 has no name"),
        ("a 1:1", "line 1: Expected a label's number"),
        ("0 99999999999:1", "line 1: .*limit"),
        ("1 99999999999 2\n0 1:1", "line 1: The limits"),
        ("2 3 2\n0 1:1", "line 1: It declares 2 rows"),
        ("1 3 5\n0 1:1", "line 1: It declares 5 labels"),
        ("1 3 2\n0 7:1", "line 2: Feature 7 is past the 3 declared"),
    ],
)
def test_mistakes_are_placed(write, text, message):
    with pytest.raises(InputError, match=rf"file\.txt.*{message}"):
        read_dataset(write(text), label_names=["a", "b"])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a\n\nb\n", "line 2: .*no name"),
        ("a\na\n", "line 2: .*repeated"),
        ("0\ta\n2\tb", "line 2: Expected number 1"),
    ],
)
def test_mistakes_in_the_names(write, names, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write("0 1:1"), label_names=write(names, "names.txt"))


@pytest.mark.parametrize(
    "names", ["1,cat\n2,dog\n", 'id;name\n1;"cat"\n2;"dog"\n', "1: cat\n2: dog\n", "cat\t1\ndog\t2\n"]
)
def test_numbered_names_as_people_save_them(write, names):
    data = read_dataset(write("1 1:1\n"), label_names=write(names, "names.txt"))
    assert (data.graph.labels, data.Y.tolist()) == (("cat", "dog"), [[1, 0]])


def test_names_under_a_header_or_in_json_are_not_misread_in_silence(write):
    with pytest.raises(InputError, match="line 1: 'label' may be a header or the first name"):
        read_dataset(write("0 1:1\n"), label_names=write("label\ncat\ndog\n", "names.txt"))
    with pytest.raises(InputError, match="This is JSON"):
        read_dataset(write("0 1:1\n"), label_names=write('["cat", "dog"]', "names.txt"))


def test_a_space_may_come_before_a_comma(write):
    assert read_dataset(write("1 , 2 1:1\n1 ,2 1:1\n")).Y.tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("other", ["+1", "1.0"])
def test_two_spellings_of_a_number_are_pointed_out(write, other):
    with pytest.warns(UserWarning, match="are read as two labels"):
        read_dataset(write(f"1 1:1\n{other} 1:2\n"))


def test_a_query_id_and_a_comment_with_no_space_are_skipped(read, names):
    data = read("4,5 qid:9 1:0.25#checked\n5 qid:9 2:3\n")
    assert data.X.toarray().tolist() == [[0.25, 0], [0, 3]]
    assert names(data) == [{"4", "5"}, {"5"}]


def test_the_numbering_that_scikit_learn_declares(read):
    train = read("# Column indices are zero-based\n1 2:7\n")
    assert train.X.toarray().tolist() == [[0, 0, 7]]
    assert read("# Column indices are zero-based\n1 0:4 1:5\n", like=train).X.toarray().tolist() == [[4, 5, 0]]


@pytest.mark.parametrize("text", ["3 2 2\n1 0:4\n\n0 1:5\n", "1 0:4\n \n0 1:5\n"], ids=["counted", "scikit-learn"])
def test_a_row_with_nothing_in_it(read, text):
    data = read(text)
    assert data.X.toarray().tolist() == [[4, 0], [0, 0], [0, 5]]
    assert data.Y.tolist() == [[0, 1], [0, 0], [1, 0]]
