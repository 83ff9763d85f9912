"""New labels for a CRF."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from hexembed import CRFClassifier, FeatureEncoder, HexClassifier, InputError, LabelGraph, load, save, verify
from tests.text_models import MINILM

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

OLD = ["cat > kitten", "cat > lion", "dog > puppy", "dog > wolf"]
NEW = "cat > lynx"
#: A leaf's rows have the feature of its parent, and one of its own.
PSI = pd.DataFrame(
    np.hstack([np.eye(2)[[0, 1, 0, 0, 1, 1, 0]], np.eye(7)[:, 2:]]), ["cat", "dog", *OLD, NEW], list("abcdefg")
)


def one_path(paths):
    tree = LabelGraph.from_paths(paths)
    return tree.with_exactly_one(tree.close(tree.encode(paths)))


def rows(leaves, seed=0):
    y = np.repeat(leaves, 15)
    return PSI.loc[y].to_numpy() + np.random.default_rng(seed).normal(scale=0.1, size=(len(y), 7)), y


LARGER = one_path([NEW, *OLD])


@pytest.fixture(scope="module", params=[0.1, "auto"])
def crf(request):
    return CRFClassifier(one_path(OLD), regularization=request.param).fit(*rows(OLD))


def test_a_new_leaf_gets_its_rows_and_no_others(crf, tmp_path):
    X, y = rows([*OLD, NEW], seed=1)
    before = crf.predict_proba(X)
    larger = crf.with_labels(LARGER, PSI)
    assert larger.score(X, y) == 1
    assert_array_equal(crf.predict_proba(X), before)
    assert_array_equal(larger.coef_[[LARGER.labels.index(label) for label in crf.graph_.labels]], crf.coef_)
    assert larger.graph is LARGER
    save(larger, tmp_path / "model")
    for stored in load(tmp_path / "model"), pickle.loads(pickle.dumps(larger)):
        assert_array_equal(stored.predict_proba(X), larger.predict_proba(X))


def test_with_a_wrong_point_it_does_not(crf):
    X, y = rows([NEW])
    assert crf.with_labels(LARGER, PSI.assign(g=-PSI["g"])).score(X, y) == 0


def test_the_score_by_hand():
    graph = one_path(["a", "b"])
    crf = CRFClassifier(graph, fit_intercept=False).fit([[1.0], [-1.0]], ["a", "b"])
    w = crf.coef_[0, 0]  # and −w for b, so that the factor is w
    larger = crf.with_labels(one_path(["a", "b", "c"]), [[1.0], [-1.0], [3.0]])
    x = 2.0
    expected = w * (((x - 1) ** 2 + (x + 1) ** 2) / 2 - (x - 3) ** 2) / 2 + 0.75
    assert_allclose(larger.decision_function([[x]]), [[w * x, -w * x, expected]], atol=1e-2)


def test_a_new_parent_of_old_labels_changes_no_choice(crf):
    old = crf.graph_
    rules = {"implies": [*old.implies, ("cat", "pet"), ("dog", "pet")], "excludes": old.excludes}
    graph = LabelGraph([*old.labels, "pet"], clauses=old.clauses, **rules)
    X, _ = rows([*OLD, NEW])
    predicted = crf.with_labels(graph, PSI.reindex(graph.labels, fill_value=1)).predict(X)
    assert_array_equal(predicted, np.c_[crf.predict(X), np.ones(len(X))])


@settings(max_examples=15)
@given(st.lists(st.sampled_from([NEW, "dog > fox", "bird > owl", "bird > tit", "cat > lion > cub"]), min_size=1))
def test_predictions_obey_any_larger_graph(crf, paths):
    graph = one_path([*paths, *OLD])
    rng = np.random.default_rng(len(paths))
    larger = crf.with_labels(graph, rng.normal(size=(len(graph), 7)))
    X = rng.normal(scale=3, size=(30, 7))
    assert not graph.violations(larger.predict(X)).any()
    assert_allclose(larger.predict_proba(X)[:, [" > " not in label for label in graph.labels]].sum(axis=1), 1)


def test_named_columns_are_matched_by_name():
    X, y = rows(OLD)
    crf = CRFClassifier(one_path(OLD)).fit(pd.DataFrame(X, columns=PSI.columns), y)
    assert_allclose(crf.with_labels(LARGER, PSI.iloc[:, ::-1]).coef_, crf.with_labels(LARGER, PSI).coef_)
    with pytest.raises(InputError, match="the column 'z', which X had not"):
        crf.with_labels(LARGER, PSI.rename(columns={"a": "z"}))


@pytest.mark.parametrize(
    ("graph", "psi", "message"),
    [
        (LARGER, PSI.iloc[:, :3], "3 columns, and X has 7"),
        (LARGER, PSI.loc[[NEW]], "no row for the label 'cat'"),
        (LARGER, PSI * 0 + 0.1, "must differ"),
        (one_path(OLD), PSI, "no new label"),
        (one_path([NEW, *OLD[1:]]), PSI, "lacks the trained label"),
    ],
)
def test_refusals(crf, graph, psi, message):
    with pytest.raises(InputError, match=message):
        crf.with_labels(graph, psi)


def test_it_needs_a_fit_on_a_graph():
    with pytest.raises(NotFittedError):
        CRFClassifier().with_labels(LARGER, PSI)
    with pytest.raises(InputError, match="classes and no graph"):
        CRFClassifier().fit(*rows(OLD)).with_labels(LARGER, PSI)


NOTES = pd.DataFrame({"note": ["a lead for my puppy", "litter for the kitten", "a steel pan", "the garden hose"] * 3})
AISLES = ["pets > dogs", "pets > cats", "home > kitchen", "home > garden"] * 3
SHOP = one_path([*AISLES, "pets > birds"])


def test_names_need_a_text_model(tmp_path):
    save(make_pipeline(FeatureEncoder(), CRFClassifier(one_path(AISLES))).fit(NOTES, AISLES), tmp_path / "model")
    with pytest.raises(InputError, match="Fit it with text_model"):
        load(tmp_path / "model").with_labels(SHOP)


@pytest.mark.text
def test_a_loaded_pipeline_takes_a_category_by_its_name(tmp_path):
    model = make_pipeline(FeatureEncoder(text_model=MINILM), CRFClassifier(one_path(AISLES), regularization=0.1))
    save(model.fit(NOTES, AISLES), tmp_path / "model")
    loaded = load(tmp_path / "model")
    save(loaded.with_labels(SHOP), tmp_path / "larger")
    asked = [{"note": "my parrot loves this perch"}, {"note": "our terrier chews it"}]
    assert [path[-1] for path in load(tmp_path / "larger").predict_labels(asked)] == ["pets > birds", "pets > dogs"]
    assert len(loaded[-1].graph_) == 6


@pytest.mark.text
def test_names_are_embedded_as_rows_are_and_serve_the_balls_too():
    encoder = FeatureEncoder(text_model=MINILM).fit(NOTES)
    psi = encoder.embed_labels(SHOP.labels)
    assert_allclose(psi.loc[["home > garden"]], encoder.transform([{"note": "garden"}])[:, -384:], atol=1e-6)
    assert_allclose(encoder.embed_labels({7: "birds"}), psi.loc[["pets > birds"]], atol=1e-6)
    for wrong in [7], {"a": " "}, "birds":
        with pytest.raises(InputError, match="dict"):
            encoder.embed_labels(wrong)
    balls = HexClassifier(one_path(AISLES), label_features=psi, regularization=0.1)
    balls.fit(encoder.transform(NOTES), AISLES)
    assert verify(balls.with_labels(SHOP, psi + 1e-7, make_room=True).model_, SHOP)  # as another machine rounds
