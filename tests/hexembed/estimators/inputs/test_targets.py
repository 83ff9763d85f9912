"""The forms of Y."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from hexembed import HexClassifier, InferenceClassifier, InputError, LabelGraph, LabelGraphError
from hexembed.estimators.inputs.targets import read_labels

GRAPH = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
X = np.array([[0.0], [1.0], [5.0], [9.0]])
Y = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]])
NAMES = [["siamese"], ["cat"], ["dog"], []]
FRAME = pd.DataFrame(Y, columns=GRAPH.labels)


@pytest.mark.parametrize(
    "form",
    [
        Y,
        Y.tolist(),
        Y.astype(bool),
        2.0 * Y - 1,
        Y.astype(object),
        sparse.coo_matrix(Y),
        FRAME[["dog", "siamese", "cat"]],
        FRAME.astype("boolean"),
        pd.DataFrame(Y),
        [[1, 0, 0], *Y[1:]],
        NAMES,
        pd.Series(NAMES, index=[3, 1, 2, 0]),
        [{"siamese", "cat"}, "cat", ("dog",), set()],
    ],
)
def test_every_form_reads_the_same(form):
    assert_array_equal(read_labels(form, GRAPH), 2 * Y - 1)


@pytest.mark.parametrize(
    "levels",
    [
        np.array([["cat", "siamese"], ["cat", ""], ["cat", "?"], ["?", "?"], ["", ""]]),
        pd.DataFrame({"top": ["cat", "cat", "cat", "?", None], "next": ["siamese", None, "?", None, None]}),
        ["siamese", "cat", "cat > ?", "?", ""],
    ],
)
def test_a_path_may_stop_or_go_on_unknown_and_a_blank_one_is_unlabelled(levels):
    assert_array_equal(read_labels(levels, GRAPH), [[1, 1, -1], [-1, 1, -1], [0, 1, -1], [0, 0, 0], [0, 0, 0]])


def test_a_blank_row_has_no_labels_among_several_a_row_and_as_a_prediction():
    tags = [["a", "b"], ["", ""]]
    assert_array_equal(read_labels(tags, LabelGraph(["a", "b"])), [[1, 1], [-1, -1]])
    assert_array_equal(read_labels([["dog", ""], ["", ""]], GRAPH, close=False), [[-1, -1, 1], [-1, -1, -1]])


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pd.DataFrame])
def test_one_deepest_label_a_row(form):
    assert_array_equal(read_labels(form(["siamese", "cat", "dog"]), GRAPH), 2 * Y[:3] - 1)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_name_is_a_row_of_unknowns(missing):
    assert read_labels(["dog", missing], GRAPH).tolist() == [[-1, -1, 1], [0, 0, 0]]


@pytest.mark.parametrize("form", [[7, 30, 0], [[7], [30], [0]], [[7, 30], [30], [0]], [[7, 30], [30, 30], [0, 0]]])
def test_integer_names(form):
    graph = LabelGraph([7, 30, 0], implies=[(7, 30)])
    assert_array_equal(read_labels(form, graph), 2 * Y[:3] - 1)


def test_a_matrix_of_bits_is_indicators_even_if_they_are_names_too():
    assert read_labels([[0, 1], [1, 1]], LabelGraph([0, 1])).tolist() == [[-1, 1], [1, 1]]


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=3), min_size=1, max_size=6))
def test_the_paths_that_made_a_graph_serve_as_its_targets(paths):
    paths = [[f"{step}{level}" for level, step in enumerate(path)] for path in paths]
    graph = LabelGraph.from_paths(paths)
    names = [" > ".join(path) for path in paths]
    assert_array_equal(read_labels(paths, graph), read_labels(names, graph))
    assert (read_labels(paths, graph) > 0).sum(axis=1).tolist() == [len(path) for path in paths]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (["siamese", "cat", "dgo", "cat"], "Row 2 .* 'dgo' .*did you mean 'dog'"),
        (Y[:, :2], "one column per label, 3 in all"),
        (2 * Y, "Row 0 of Y has 2 for label 'siamese'"),
        (FRAME.rename(columns={"dog": "dogs"}), "no column for label 'dog'"),
        (np.full(Y.shape, np.nan), "Every label is unknown"),
        ("cat", "one row per sample"),
    ],
)
def test_bad_targets_are_named(bad, message):
    with pytest.raises(InputError, match=message):
        HexClassifier(GRAPH).fit(X, bad)


@pytest.mark.parametrize("kind", [HexClassifier, InferenceClassifier])
def test_a_row_that_breaks_an_exclusion_is_named_or_dropped(kind):
    wide, names = np.vstack([X, [[3.0]]]), [*NAMES, ["siamese", "dog"]]
    with pytest.raises(LabelGraphError, match=r"Row 4 of Y has both 'cat' and 'dog'.*on_conflict='drop'"):
        kind(GRAPH).fit(wide, names)
    with pytest.warns(UserWarning, match="Left out 1 row") as caught:
        dropped = kind(GRAPH, on_conflict="drop").fit(wide, names)
    assert [warning.filename for warning in caught] == [__file__]
    weightless = kind(GRAPH).fit(wide, names, sample_weight=[1, 1, 1, 1, 0])
    for clf in (dropped, weightless):
        assert_array_equal(clf.predict_proba(X), kind(GRAPH).fit(X, Y).predict_proba(X))


def test_predictions_are_indicators_or_names_whatever_the_form():
    clf = HexClassifier(GRAPH, regularization=0.01).fit(X, NAMES)
    assert_array_equal(clf.predict(X), Y)
    assert clf.predict_labels(X) == [["siamese", "cat"], ["cat"], ["dog"], []]
    assert clf.score(X, NAMES) == 1
    assert clf.label_frequencies_.tolist() == [0.25, 0.5, 0.25]


@pytest.mark.parametrize(
    ("form", "labels"), [(Y, (0, 1, 2)), (FRAME, GRAPH.labels), (NAMES, ("cat", "dog", "siamese"))]
)
def test_with_no_graph_the_targets_name_the_labels(form, labels):
    assert HexClassifier().fit(X, form).graph_ == LabelGraph(labels)
