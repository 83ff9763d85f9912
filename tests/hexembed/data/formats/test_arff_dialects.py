"""What Weka, Clus, MEKA and Mulan each allow."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hexembed import InputError
from hexmodel.arrays import dense


def arff(attributes, rows, relation="park"):
    header = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"@relation {relation}\n{header}@data\n{rows}\n"


@pytest.mark.parametrize(
    "rows",
    [
        "3 oak\n4 'wych elm'",
        "3\toak\n4\t'wych elm'",
        "3,oak\n{0 4,1 'wych elm'}",
        "3,oak%felled\n4,'wych elm' % sick",
    ],
    ids=["spaces", "tabs", "dense and sparse", "comments"],
)
def test_rows_as_weka_reads_them(read, names, rows):
    data = read(arff(["girth real", "label {oak,'wych elm'}"], rows))
    assert dense(data.X).tolist() == [[3], [4]]
    assert names(data) == [{"oak"}, {"wych elm"}]


def test_a_percentage_is_no_comment(read):
    assert read(arff(["cover {5%,50%}", "label string"], "50%,oak%checked")).X["cover"].tolist() == ["50%"]


def test_a_declared_value_is_one_label(read, names):
    data = read(arff(["x real", "label {'oak, red','elm; wych'}"], "1,'oak, red'\n2,'elm; wych'"))
    assert names(data) == [{"oak, red"}, {"elm; wych"}]


def test_a_quoted_question_mark_is_a_value(read):
    marks = read(arff(["mark {'?',ok}", "label {oak}"], "'?',oak\nok,oak\n?,oak")).X["mark"]
    assert marks.isna().tolist() == [False, False, True]
    assert marks[0] == "?"


def test_a_date_is_its_seconds(read):
    attributes = ["seen date 'dd/MM/yyyy'", "felled date", "label {oak}"]
    assert_array_equal(
        read(arff(attributes, "02/01/1970,1970-01-01T00:01:00,oak\n?,?,oak")).X, [[86400, 60], [np.nan, np.nan]]
    )
    with pytest.raises(InputError, match=r"line 6: 'spring' is no date"):
        read(arff(attributes, "spring,?,oak"))


@pytest.mark.parametrize("row", ["1,oak,{0.5}", "{0 1},{0.5}"])
def test_a_weight_is_refused_by_name(read, row):
    with pytest.raises(InputError, match=r"line 5: {0.5} is the weight"):
        read(arff(["x real", "label {oak}"], row))


def test_clus(read, names):
    attributes = ["tag key", "hollow binary", "class hierarchical tree,tree.oak,tree.elm"]
    data = read(arff(attributes, "t1,1,tree.oak\nt2,0,n\nt3,1,tree.elm"))
    assert data.X.tolist() == [[1], [0], [1]]
    assert names(data) == [{"tree", "tree.oak"}, set(), {"tree", "tree.elm"}]


def test_n_is_a_label_where_clus_declares_it(read, names):
    assert names(read(arff(["x real", "class hierarchical m,n"], "1,n"))) == [{"n"}]


@pytest.mark.parametrize(("count", "labels", "features"), [(2, "ab", ("label", "c")), (-1, "c", ("a", "b", "label"))])
def test_meka_counts_its_labels(read, count, labels, features):
    attributes = ["a {0,1}", "b {0,1}", "label numeric", "c {0,1}"]
    data = read(arff(attributes, "1,0,7,0\n0,1,8,1", f"'park: -C {count} -split-number 1'"))
    assert data.graph.labels == tuple(labels)
    assert data.schema.features == features


def test_an_option_of_a_weka_filter_is_not_mekas(read):
    data = read(arff(["x real", "label {oak,elm}"], "1,oak\n2,elm", "'park-weka.filters.Some -C 1'"))
    assert data.graph.labels == ("elm", "oak")


@pytest.mark.parametrize("options", [{}, {"labels": ["crown", "root"]}])
def test_mekas_targets_are_separate_questions(read, names, options):
    data = read(arff(["crown {0,1,2}", "root {0,1}", "x real"], "0,1,5\n2,?,6", "'park: -C 2'"), **options)
    assert names(data) == [{"crown=0", "root=1"}, {"crown=2"}]
    assert np.isnan(data.Y[1]).sum() == 2


def test_a_word_called_label_in_mulans_bag_of_words(read, write):
    xml = write('<labels><label name="oak"/><label name="elm"/></labels>', "park.xml")
    data = read(
        arff([f"{name} {{0,1}}" for name in ("bark", "label", "oak", "elm")], "{0 1,3 1}\n{1 1,2 1}"), graph=xml
    )
    assert data.schema.features == ("bark", "label")
    assert data.Y.tolist() == [[0, 1], [1, 0]]
