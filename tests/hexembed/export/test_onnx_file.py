"""Exported files answer as their models do, and obey the rules for every input."""

import json
import os
import re
import subprocess
import sys
import unicodedata
from dataclasses import replace
from functools import cache

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hexembed as hx
from hexembed.decisions import whole_circuit
from hexmodel.graph.toy_graphs import exclusive_group, random_graph, random_graph_with_clauses
from tests.fixtures.answers import FIXTURES, classifier, rows_of

onnxruntime = pytest.importorskip("onnxruntime")

import onnx  # noqa: E402

from hexembed.export import predictors, tensors  # noqa: E402

ANIMALS = hx.load_animals()
REFUSED = ("balls_classes", "crf_classes", "crf_two_classes", "unconstrained")
#: Every kind of model, scorer, calibration and decision that a release has stored.
STORED = [path for path in sorted(FIXTURES.glob("*/*.model")) if path.stem not in (*REFUSED, "pretrained")]
generators = st.integers(0, 10**6).map(np.random.default_rng)
pytestmark = pytest.mark.filterwarnings("ignore:The encoder has", "ignore:No word or category")

ALONE = """
import pathlib, sys, numpy, onnxruntime
for path in pathlib.Path(sys.argv[1]).glob("*.onnx"):
    rows = numpy.load(path.with_suffix(".npy"))
    answers = onnxruntime.InferenceSession(path).run(["labels", "probabilities"], {"X": rows})
    numpy.savez(path.with_suffix(".npz"), *answers)
"""


class File:
    """An exported model, used as the manual says."""

    def __init__(self, model, path):
        hx.export_onnx(model, path)
        self.model = model
        self.session = onnxruntime.InferenceSession(path)
        self.about = {key: json.loads(text) for key, text in self.session.get_modelmeta().custom_metadata_map.items()}

    def cells(self, X):
        if X.shape[1] != len(self.about["columns"]):
            X = self.model[0].transform(X)
        if self.session.get_inputs()[0].type == "tensor(double)":
            return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
        X = X[self.about["columns"]]
        X = X.astype(object).where(X.notna(), "").map(str)
        for name in self.about.get("text_columns", ()):
            X[name] = X[name].map(self.words)
        return X.to_numpy(str)

    def words(self, text):
        return " ".join(re.findall(self.about["word_pattern"], unicodedata.normalize("NFKC", text).casefold()))

    def run(self, cells):
        return self.session.run(["labels", "probabilities"], {"X": cells})

    def assert_agrees(self, X):
        assert_answers(self.run(self.cells(X)), self.model, X)


def assert_answers(answers, model, X):
    labels, probabilities = answers
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=1e-5)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    return lambda model: File(model, path)


@cache
def crf():
    return hx.CRFClassifier(ANIMALS.graph, regularization=1, decision="map").fit(ANIMALS.X, ANIMALS.Y)


@pytest.mark.slow
def test_each_kind_of_model_runs_with_onnxruntime_alone(tmp_path):
    """HEXEMBED_BARE_PYTHON may name an interpreter that has nothing else."""
    cases = {tmp_path / f"{path.parent.name}-{path.stem}.onnx": (path, hx.load(path)) for path in STORED}
    for exported, (path, model) in cases.items():
        np.save(exported.with_suffix(".npy"), File(model, exported).cells(rows_of(path, model)))
        onnx.checker.check_model(exported, full_check=True)
    subprocess.run([os.environ.get("HEXEMBED_BARE_PYTHON", sys.executable), "-I", "-c", ALONE, tmp_path], check=True)
    assert len(cases) > 50
    for exported, (path, model) in cases.items():
        with np.load(exported.with_suffix(".npz")) as answers:
            assert_answers(answers.values(), model, rows_of(path, model))


@pytest.mark.slow
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_rows_of_any_size_obey_the_rules(export, path):
    model = classifier(hx.load(path))
    model.back_off_ = None  # which may leave a clause unmet
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, model.n_features_in_)) * np.geomspace(1e-300, 1e308, 300)[:, None]
    X[::7] = np.sign(X[::7]) * np.finfo(float).max
    X[0] = 0
    labels, probabilities = export(model).run(X)
    assert not model.graph_.violations(labels).any()
    assert ((probabilities >= 0) & (probabilities <= 1)).all()


@pytest.mark.slow
@settings(max_examples=20)
@given(generators, st.sampled_from([random_graph, random_graph_with_clauses]), st.integers(0, 2))
def test_any_graph_and_decision(export, rng, draw_graph, kind):
    graph = draw_graph(7, rng)
    data = hx.make_dataset(graph, n_samples=40, n_features=4, noise=1, random_state=rng)
    model = [
        hx.CRFClassifier(graph, regularization=1, decision="map"),
        hx.InferenceClassifier(graph, estimator=LogisticRegression(), decision="map"),
        hx.HexClassifier(graph, estimator=LogisticRegression(), tol=0.1),
    ][kind].fit(data.X, data.Y)
    X = rng.normal(size=(100, 4))
    for model.threshold_, model.back_off_ in (None, None), (0.02, None), (rng.random(7) ** 3, None), (0.1, 0.2):
        export(model).assert_agrees(X)


@pytest.mark.slow
@pytest.mark.parametrize("has_free_label", [False, True])
def test_a_large_exclusive_group(export, has_free_label):
    graph = hx.LabelGraph(range(41), excludes=[range(40)]) if has_free_label else exclusive_group(40)
    data = hx.make_dataset(graph, n_samples=200)
    model = hx.InferenceClassifier(graph, estimator=LogisticRegression(), decision="map").fit(data.X, data.Y)
    for model.threshold_ in None, 0.01:
        export(model).assert_agrees(np.random.default_rng(0).normal(size=(100, 10)))


@pytest.mark.parametrize("encoders", [[], [hx.FeatureEncoder()]], ids=["bare", "encoded"])
def test_many_sparse_features(export, encoders):
    X = sparse.hstack([sparse.csr_array((len(ANIMALS.X), 3000)), ANIMALS.X], format="csr")
    file = export(make_pipeline(*encoders, hx.CRFClassifier(ANIMALS.graph, regularization=1)).fit(X, ANIMALS.Y))
    file.assert_agrees(X)
    file.assert_agrees(0 * X[:1])


@pytest.mark.parametrize("kind", [hx.HexClassifier, hx.CRFClassifier])
@pytest.mark.parametrize("Y", [[[0], [1]], [[0, 1], [0, 1]]], ids=["one label", "constant labels"])
def test_the_smallest_models(export, kind, Y):
    model = kind(hx.LabelGraph(range(len(Y[0]))), regularization=1).fit([[-1], [2]], Y)
    export(model).assert_agrees(np.linspace(-3, 3, 10)[:, None])


@pytest.mark.parametrize("kind", [hx.HexClassifier, hx.InferenceClassifier])
def test_a_wrapped_classifier_under_a_hierarchy_with_no_exclusion(export, kind):
    graph = hx.LabelGraph(ANIMALS.graph.labels, implies=ANIMALS.graph.implies)
    model = kind(graph, estimator=LogisticRegression(), exactly_one=False).fit(ANIMALS.X, ANIMALS.Y)
    export(model).assert_agrees(np.random.default_rng(0).normal(scale=2, size=(200, 2)))


def test_a_threshold_that_leaves_no_row_blank(export):
    Y = np.random.default_rng(0).random((300, 4)) < 0.4
    X = pd.DataFrame(Y[Y.any(axis=1)], columns=list("abcd"), dtype=float)
    model = hx.CRFClassifier(hx.LabelGraph(list("abcd")), regularization=1).fit(X, X)
    model.threshold_ = 0.9
    file = export(model)
    file.assert_agrees(X / 3)
    assert file.run(np.zeros((1, 4)))[0].sum() == 1


def test_a_model_of_the_first_release_has_no_distribution(export):
    path = FIXTURES / "release" / "inference.joblib"
    model = joblib.load(path)
    export(model).assert_agrees(rows_of(path, model))


@cache
def balls():
    graph = hx.LabelGraph(["child", "parent", "rival"], implies=[("child", "parent")], excludes=[("parent", "rival")])
    data = hx.make_dataset(graph, n_samples=30, n_features=2)
    return hx.HexClassifier(graph).fit(data.X, data.Y)


@pytest.mark.parametrize("size", [1e-3, 1, 1e6])
def test_balls_that_touch_obey_the_rules_where_they_touch(export, size):
    """They lie far from the origin, so that the plain formula breaks both rules there."""
    rng = np.random.default_rng(0)
    model = balls()
    plane = np.eye(2, model.model_.rank)
    plain = []
    for point in size * 1000 * rng.normal(size=(10, 2)):
        direction = np.linalg.qr(rng.normal(size=(2, 2)))[0][0]
        centers = (point + size * np.outer([1, 3, -2], direction)) @ plane
        gamma = size**2 * np.array([1.0, 9.0, 4.0])
        while not hx.verify(hx.ScoreModel(plane, centers, gamma), model.graph_):
            gamma[[0, 2]] *= 1 - 1e-14
        model.model_ = hx.ScoreModel(plane, centers, gamma)
        X = point + size * np.outer(np.geomspace(1e-14, 1e-3, 2000) * rng.choice([-1, 1], 2000), direction)
        labels, _ = export(model).run(X)
        assert not model.graph_.violations(labels).any()
        assert labels.any(axis=0).all()
        plain.append(gamma - (centers**2).sum(axis=1) + 2 * X @ plane @ centers.T > (X**2).sum(axis=1, keepdims=True))
    child, parent, rival = np.vstack(plain).T
    assert (child & ~parent).any()
    assert (parent & rival).any()


@pytest.fixture(scope="module")
def shop():
    """A model of numbers with gaps, a constant, a category and two texts."""
    rng = np.random.default_rng(0)
    names = [" ".join(map(str, labels)) for labels in ANIMALS.graph.decode(ANIMALS.Y)]
    X = pd.DataFrame(
        {
            "title": [f"A {name} from Straße café" for name in names],
            "weight": np.where(rng.random(len(names)) < 0.1, np.nan, ANIMALS.X[:, 0]),
            "colour": rng.choice(["Red", "blue", None], len(names)),
            "legs": 4,
            "note": [f"{name} {name} no_1" for name in names],
        }
    )
    return X, make_pipeline(hx.FeatureEncoder(), hx.CRFClassifier(ANIMALS.graph, regularization=1)).fit(X, ANIMALS.Y)


@pytest.mark.slow
def test_any_text_gives_the_encoders_features(export, shop):
    X, model = shop
    file = export(model)
    pieces = (
        st.sampled_from(["cat", "ＤＯＧ", "STRASSE", "cafe\u0301", "no_1", "猫", "แมว", " ", "\n", "\0"]) | st.text()
    )

    @given(st.lists(st.lists(pieces).map("".join), min_size=1, max_size=4), st.sampled_from(["Red", "red", None]))
    def agrees(texts, colour):
        file.assert_agrees(X[: len(texts)].assign(title=texts, note="", colour=colour))

    agrees()
    file.assert_agrees(X)


@pytest.mark.slow
@pytest.mark.torch
def test_a_network_behind_few_words(export, shop):
    quick = {"hidden_layer_sizes": [8], "noise": 0.1, "dropout": 0, "variation": 0, "epochs": 3, "n_networks": 2}
    model = make_pipeline(hx.FeatureEncoder(), hx.NeuralClassifier(ANIMALS.graph, **quick)).fit(shop[0], ANIMALS.Y)
    export(model).assert_agrees(shop[0])


def test_the_metadata_has_the_columns_and_the_graph(export, shop):
    about = export(shop[1]).about
    assert about["columns"] == list(shop[0])
    assert about["text_columns"] == ["title", "note"]
    assert hx.LabelGraph(about["labels"], **about["rules"]) == ANIMALS.graph


def test_a_text_that_is_not_split_into_words_fails_in_any_script(export, shop):
    file = export(shop[1])
    for text in "A cat", "cat.", "Кошка", "niño’s", "straße", "οδος", "cafe\u0301", "a\xa0cat", "cat猫", "ｃａｔ", "x²":
        with pytest.raises(Exception, match="must be given as its words"):
            file.run(np.array([[text, "1", "Red", "4", ""]]))


@pytest.mark.slow
def test_the_words_of_every_character_are_accepted(export, shop):
    text = " ".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)]))
    export(shop[1]).assert_agrees(shop[0][:1].assign(title=f"cat {text}"))


def test_numbers_and_whole_categories_may_be_spelt_as_python_does(export):
    codes = pd.Series([-1, 2, None] * 20, dtype=float).astype("category")
    X = pd.DataFrame({"code": codes, "size": [1e-7, -2.5, 3e21, np.nan] * 15})
    classifier = hx.CRFClassifier(hx.LabelGraph(list("abc")), regularization=1)
    export(make_pipeline(hx.FeatureEncoder(), classifier).fit(X, list("abc") * 20)).assert_agrees(X)


def test_no_rows_get_no_answers(export, shop):
    for model, X in (crf(), ANIMALS.X), (shop[1], shop[0]):
        file = export(model)
        assert [answer.shape for answer in file.run(file.cells(X)[:0])] == [(0, len(ANIMALS.graph))] * 2


def test_what_is_no_finite_number_fails(export, shop):
    file = export(shop[1])
    for cell in "inf", "1,234.5", "12 kg", "0x10", "True":
        with pytest.raises(Exception, match="finite numbers, or NaN"):
            file.run(np.array([["a cat", cell, "Red", "4", ""]]))
    with pytest.raises(Exception, match="finite numbers"):
        export(crf()).run(np.full_like(ANIMALS.X[:1], np.nan))


@pytest.mark.parametrize(
    ("options", "extra", "obstacle"), [({"ngram_range": (1, 2)}, "", "several"), ({}, " 猫", "spaces")]
)
def test_other_terms_are_left_to_the_encoder(export, shop, options, extra, obstacle):
    X = shop[0][["title"]] + extra
    model = make_pipeline(hx.FeatureEncoder(**options), hx.CRFClassifier(ANIMALS.graph, regularization=1))
    with pytest.warns(UserWarning, match=f"{obstacle}.*takes the encoded features"):
        file = export(model.fit(X, ANIMALS.Y))
    file.assert_agrees(X)


def test_what_cannot_be_exported_is_refused_by_name(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    neighbours = hx.InferenceClassifier(ANIMALS.graph, estimator=KNeighborsClassifier()).fit(ANIMALS.X, ANIMALS.Y)
    hashed = sparse.hstack([ANIMALS.X, sparse.csr_array((len(ANIMALS.X), 10**7))], format="csr")
    for model, message in [
        (make_pipeline(hx.FeatureEncoder(), hx.CRFClassifier(ANIMALS.graph)).fit(hashed, ANIMALS.Y), "dense rows"),
        (hx.CRFClassifier(ANIMALS.graph), "not fitted"),
        (make_pipeline(StandardScaler(), crf()), "got StandardScaler and CRFClassifier"),
        (neighbours, "wrapped KNeighborsClassifier cannot"),
        (GridSearchCV(crf(), {}), "got GridSearchCV.*best_estimator_"),
        (hx.load(FIXTURES / "version3" / "unconstrained.model"), "not proved.*'cat' implies 'animal'"),
        (hx.load(FIXTURES / "release2" / "crf_classes.model"), "one class a row"),
    ]:
        with pytest.raises(hx.InputError, match=message):
            hx.export_onnx(model, path)
    monkeypatch.setattr(tensors, "MAX_BYTES", 100)
    with pytest.raises(hx.ProblemTooLargeError, match="2 GB"):
        hx.export_onnx(crf(), path)
    assert not path.exists()


def test_a_graph_that_needs_the_integer_program_is_exported_only_under_a_threshold(export, monkeypatch):
    monkeypatch.setattr(whole_circuit, "MAX_TANGLE", 0)
    data = hx.make_dataset(hx.LabelGraph(range(5), excludes=nx.cycle_graph(5).edges))
    model = hx.CRFClassifier(data.graph, regularization=1, decision="map").fit(data.X, data.Y)
    with pytest.raises(hx.ProblemTooLargeError, match="integer program"):
        export(model)
    model.threshold_ = 0.1
    export(model).assert_agrees(data.X)


@pytest.mark.parametrize("output", ["decide", "log_odds"])
def test_a_file_that_disagrees_is_not_written(tmp_path, monkeypatch, output):
    def spoilt(*arguments):
        decide, log_odds = outputs = predictors.of_crf(*arguments)
        return outputs._replace(**{output: (lambda: 0 * decide()) if output == "decide" else log_odds + 1e-3})

    monkeypatch.setitem(predictors.OUTPUTS, predictors.CRFPredictor, spoilt)
    with pytest.raises(hx.SolverError, match="disagrees with the model"):
        hx.export_onnx(crf(), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_tie_may_go_either_way(export):
    graph = hx.LabelGraph(["a", "b"], excludes=[("a", "b")])
    model = hx.CRFClassifier(graph, regularization=1, decision="map").fit([[0], [0], [1], [1]], [["a"], ["b"]] * 2)
    model.estimator_ = replace(model.estimator_, coef=np.zeros((1, 2)), intercept=np.zeros(2))
    assert not graph.violations(export(model).run(np.ones((1, 1)))[0]).any()
