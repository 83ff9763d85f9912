"""The short ways that one row takes give what the long ways do, and skip no check."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hexembed import CRFClassifier, FeatureEncoder, HexClassifier, InputError, LabelGraph, load, save
from hexembed.estimators.fitted.predictors import votes
from hexmodel.arrays import dense
from hexmodel.graph.toy_graphs import random_graph

GRAPH = LabelGraph(["tree", "oak", "elm"], implies=[("oak", "tree"), ("elm", "tree")], excludes=[("oak", "elm")])
ROWS = pd.DataFrame({"note": ["an acorn fell", "winged seeds", "old acorn cups", None], "soil": ["clay", 1.0, None, 1]})
Y = ["oak", "elm", "oak", "tree"]


@pytest.fixture(scope="module")
def wrapped():
    return HexClassifier(GRAPH, estimator=LinearSVC()).fit(np.eye(4), Y)


@pytest.mark.parametrize("classifier", [HexClassifier(GRAPH, regularization=0.1), CRFClassifier(GRAPH)])
def test_a_row_alone_gets_what_it_does_among_others(classifier, tmp_path):
    save(make_pipeline(FeatureEncoder(), classifier).fit(ROWS, Y), tmp_path / "model")
    model = load(tmp_path / "model")
    for k, (row, scores) in enumerate(zip(ROWS.to_dict("records"), model.decision_function(ROWS), strict=True)):
        for form in row, [row], {"id": [7], **row}, ROWS[k : k + 1], ROWS[k : k + 1][["soil", "note"]]:
            assert_allclose(model.decision_function(form), [scores], atol=1e-12)


@given(st.lists(st.none() | st.text("ab 猫1", max_size=8), min_size=1, max_size=6), st.integers(1, 2))
def test_fit_transform_is_fit_and_then_transform(cells, longest):
    X = pd.DataFrame({"note": ["a b", *cells], "size": range(len(cells) + 1)})
    encoder = FeatureEncoder(ngram_range=(1, longest))
    at_once, in_turn = encoder.fit_transform(X), encoder.fit(X).transform(X)
    assert type(at_once) is type(in_turn)
    assert_array_equal(dense(at_once), dense(in_turn))


@given(st.integers(0, 2**32))
def test_a_trusted_vote_counts_for_its_ancestors(seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(12, rng, max_parents=2, exclusion_rate=0)
    scores, trusted = rng.normal(-0.5, size=(9, 12)), rng.random(12) < 0.5
    assert_array_equal(votes(scores, graph, trusted), (scores > 0) | graph.close((scores > 0) & trusted))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("X", "message"),
    [(np.ones((1, 3)), "3 features"), (np.ones((0, 4)), "0 sample"), (np.full((1, 4), np.nan), "Row 0, column 0")],
)
def test_plain_matrices_are_still_checked(wrapped, container, X, message):
    with pytest.raises(InputError, match=message):
        wrapped.predict(container(X))
