import copy
import hashlib
import json
import os
import pickle
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hexembed import (
    FeatureEncoder,
    HexClassifier,
    InputError,
    LabelGraph,
    PaperConstraints,
    load,
    load_animals,
    save,
)
from hexembed.estimators import InferenceClassifier
from hexembed.saving import classifier_of, prove
from hexembed.saving.codec import FORMAT_VERSION
from hexembed.saving.container import read_container, write_container

FIXTURES = Path(__file__).parents[2] / "fixtures"
VERSION_1 = FIXTURES / "version1"
LATEST = FIXTURES / f"version{FORMAT_VERSION}"
VERSIONS = range(1, FORMAT_VERSION + 1)
ANIMALS = load_animals(n_samples=48)
OUTPUTS = ("predict", "predict_proba", "decision_function")
MODELS = {
    "bare": lambda graph: HexClassifier(graph),
    "named steps": lambda graph: Pipeline([("prepare", FeatureEncoder()), ("balls", HexClassifier(graph))]),
    "one step": lambda graph: make_pipeline(HexClassifier(graph, fit_intercept=False)),
    "frames": lambda graph: make_pipeline(FeatureEncoder(), HexClassifier(graph)).set_output(transform="pandas"),
    "paper": lambda graph: HexClassifier(graph, constraints=PaperConstraints(margin=0.5), loss="hinge"),
    "unconstrained": lambda graph: HexClassifier(graph, constraints=None),
    "rank zero": lambda graph: HexClassifier(graph, regularization=1e6),
    "wrapped": lambda graph: make_pipeline(FeatureEncoder(), HexClassifier(graph, estimator=LogisticRegression(C=9))),
    "inference": lambda graph: InferenceClassifier(graph),
}


def assert_same_outputs(first, second, X):
    for call in OUTPUTS:
        assert_array_equal(getattr(first, call)(X), getattr(second, call)(X))


@pytest.fixture(scope="module")
def fitted():
    return HexClassifier(ANIMALS.graph, regularization=0.1).fit(ANIMALS.X, ANIMALS.Y)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "changed.model"


@pytest.mark.parametrize("name", MODELS)
def test_load_returns_what_was_saved(tmp_path, name):
    model = MODELS[name](ANIMALS.graph).fit(ANIMALS.X, ANIMALS.Y)
    save(model, tmp_path / "first")
    loaded = load(tmp_path / "first")
    assert repr(loaded) == repr(model)
    assert classifier_of(loaded).graph_ == ANIMALS.graph
    assert_same_outputs(loaded, model, 3 * np.random.default_rng(0).normal(size=(200, 2)))
    save(loaded, tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_the_certificate_is_kept(tmp_path, fitted):
    save(fitted, tmp_path / "m")
    assert load(tmp_path / "m").solution_.to_dict() == fitted.solution_.to_dict()


def test_sparse_features(tmp_path):
    X = sparse.random_array((48, 500), density=0.02, rng=0, format="csr")
    model = make_pipeline(FeatureEncoder(), HexClassifier(ANIMALS.graph)).fit(X, ANIMALS.Y)
    save(model, tmp_path / "m")
    assert_same_outputs(load(tmp_path / "m"), model, X)


def test_any_text_is_kept(tmp_path):
    labels = ["01", 1, "=SUM(A1)", "two\nlines", "naïve 猫", "\ud800"]
    X = pd.DataFrame({'"x"\n': pd.Series(["ß straße", "猫 と 犬", "NaN null"] * 2, dtype=object)})
    model = make_pipeline(FeatureEncoder(), HexClassifier(LabelGraph(labels))).fit(X, np.eye(6))
    save(model, tmp_path / "m")
    assert load(tmp_path / "m")[-1].graph_.labels == tuple(labels)
    assert_same_outputs(load(tmp_path / "m"), model, X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(StandardScaler(), HexClassifier(ANIMALS.graph)), "StandardScaler.*joblib"),
        (HexClassifier(ANIMALS.graph, estimator=DecisionTreeClassifier()), "DecisionTreeClassifier.*joblib"),
        (DecisionTreeClassifier(), "joblib"),
    ],
)
def test_other_models_are_sent_to_joblib(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        save(model.fit(ANIMALS.X, ANIMALS.Y), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not fitted"):
        save(make_pipeline(FeatureEncoder(), HexClassifier()), tmp_path / "m")


def test_a_schema_of_other_data_is_refused(tmp_path, fitted):
    model = copy.copy(fitted)
    model.schema_ = replace(ANIMALS.schema, width=7)
    with pytest.raises(InputError, match="7 feature columns"):
        save(model, tmp_path / "m")


@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(28, "No space"), InputError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, fitted, monkeypatch, failure, raised):
    def fail(descriptor):
        raise failure

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        save(fitted, tmp_path / "m")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m": "old"}


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_the_link_and_the_mode(tmp_path, fitted):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    save(fitted, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert_same_outputs(load(tmp_path / "real"), fitted, ANIMALS.X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:30], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "altered"),
        (lambda data: data.replace(b"pets", b"vets"), "altered"),
        (lambda data: data.replace(b"\n", b"\r\n"), "binary mode"),
        (lambda data: data.replace(b"model 1", b"model 99", 1), "version 99.*Upgrade"),
        (lambda data: pickle.dumps([1]), "not a saved model"),
    ],
)
def test_damage_is_told(scratch, change, message):
    scratch.write_bytes(change((VERSION_1 / "text.model").read_bytes()))
    with pytest.raises(InputError, match=f"changed.model: .*{message}"):
        load(scratch)


@settings(max_examples=300)
@given(st.data())
def test_any_change_of_bytes_is_refused(scratch, data):
    whole = (VERSION_1 / "text.model").read_bytes()
    start = data.draw(st.integers(0, 100) | st.integers(0, len(whole)))
    changed = whole[:start] + data.draw(st.binary(max_size=3)) + whole[start + data.draw(st.integers(0, 3)) :]
    scratch.write_bytes(changed)
    if changed == whole:
        assert prove(load(scratch))
    else:
        with pytest.raises(InputError):
            load(scratch)


@given(
    npst.arrays(
        float, npst.array_shapes(min_dims=0, min_side=0), elements=st.floats() | st.just(-0.0), fill=st.just(0.0)
    )
)
def test_arrays_keep_every_bit(scratch, array):
    given = {"floats": array.T, "integers": (array > 0) * -7, "booleans": array > 0}
    write_container(scratch, {"note": "é"}, given)
    _, record, found = read_container(scratch)
    assert record == {"note": "é"}
    assert all((found[k].shape, found[k].tobytes()) == (given[k].shape, given[k].tobytes()) for k in given)


def test_zeros_take_one_bit_each(scratch):
    write_container(scratch, {}, {"coef": np.eye(400)})
    assert scratch.stat().st_size < 400 * 400 / 8 + 400 * 8 + 300


def places(value):
    """Every (container, key) in nested lists and dicts, but for the middle of long lists."""
    keys = list(value) if isinstance(value, dict) else range(len(value))[:2] if isinstance(value, list) else []
    for key in keys:
        yield value, key
        yield from places(value[key])


def sealed(header, arrays, version=1):
    body = json.dumps(header).encode() + b"\n" + arrays
    return f"hexembed model {version}\n{len(body)} {hashlib.sha256(body).hexdigest()}\n".encode() + body


@pytest.mark.slow
@settings(max_examples=600)
@given(st.sampled_from(VERSIONS), st.sampled_from(["text", "auto", "wrapped"]), st.data())
def test_a_wrong_record_under_a_right_checksum_is_refused_or_still_proved(scratch, version, name, data):
    _, _, line, arrays = (FIXTURES / f"version{version}" / f"{name}.model").read_bytes().split(b"\n", 3)
    header = json.loads(line)
    spots = list(places(header))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = data.draw(st.sampled_from([None, True, -1, 0, 10**30, 10**400, 0.5, "", "x", [], [[]], {}, ...]))
    if container[key] is ...:
        del container[key]
    scratch.write_bytes(sealed(header, arrays, version))
    try:
        verdict = bool(prove(load(scratch)))
    except InputError as error:
        verdict = str(error).startswith(str(scratch))
    assert verdict


def test_a_ball_that_was_moved_fails_the_proof(scratch):
    _, record, arrays = read_container(LATEST / "text.model")
    gamma = arrays["classifier.fitted.predictor.solution.model.gamma"]
    gamma[record["classifier"]["labels"].index("pets > cats")] = 1e6
    write_container(scratch, record, arrays)
    with pytest.raises(InputError, match=r"not proved.*'pets > cats' implies 'pets'"):
        load(scratch)


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path, fitted):
    model, balls = copy.copy(fitted), fitted.solution_.model
    model.model_ = replace(balls, gamma=balls.gamma + 1e6)
    model.solution_ = replace(fitted.solution_, model=model.model_)
    with pytest.raises(InputError, match="not proved"):
        save(model, tmp_path / "m")


def test_a_model_is_proved_at_the_margin_of_its_fit(scratch):
    _, record, arrays = read_container(LATEST / "text.model")
    record["classifier"]["fitted"]["predictor"]["method"]["margin"] = 0.5
    write_container(scratch, record, arrays)
    with pytest.raises(InputError, match=r"not proved for every input at margin 0\.5"):
        load(scratch)


@pytest.mark.parametrize(
    "content",
    [
        b"hexembed model 1\n2000000000 " + b"0" * 64 + b"\n{}",
        sealed({"arrays": [{"name": "U", "dtype": "<f8", "shape": [10**4, 10**4], "masked": False}]}, b"12345678"),
        sealed({"arrays": [{"name": "U", "dtype": "<f8", "shape": [10**4, 10**4], "masked": True}]}, bytes(8)),
        sealed({"arrays": [{"name": "U", "dtype": "|O", "shape": [1], "masked": False}]}, b"12345678"),
    ],
    ids=["length", "shape", "mask", "objects"],
)
def test_no_memory_is_taken_on_the_word_of_the_file(scratch, content):
    scratch.write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(InputError):
            load(scratch)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_feature_names_that_were_assigned_as_a_list_are_saved(tmp_path):
    classifier = HexClassifier().fit([[0, 1], [1, 0]], ["a", "b"])
    classifier.feature_names_in_ = ["x", "y"]
    save(classifier, tmp_path / "model")
    assert list(load(tmp_path / "model").feature_names_in_) == ["x", "y"]


def test_a_class_that_a_file_cannot_hold_is_refused(tmp_path):
    classifier = HexClassifier().fit([[0], [1]], np.array([1, 2**63], dtype=np.uint64))
    with pytest.raises(InputError, match="too large"):
        save(classifier, tmp_path / "model")
