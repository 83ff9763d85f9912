"""Files of every format version load."""

import hashlib
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from hexembed import HexClassifier, InputError, load, save
from hexembed.cli.model_summary import of_model
from hexembed.estimators.fitted.predictors import balls_of
from hexembed.saving import classifier_of, load_unproved, prove
from hexembed.saving.codec import FORMAT_VERSION
from tests.fixtures.answers import (
    FIXTURES,
    assert_answers,
    assert_attributes,
    assert_holds,
    assert_settings,
    expected_of,
    printed_predictions,
    stored,
)
from tests.fixtures.own_method import Halves, SquaredHinge

HAVE_NO_PROOF = ("unconstrained", "structured", "inference", "crf", "precise")


def test_every_version_has_files():
    versions = range(1, FORMAT_VERSION + 1)
    first_lines = {path.read_bytes().partition(b"\n")[0].decode() for path in FIXTURES.glob("version*/*.model")}
    assert first_lines == {f"hexembed model {version}" for version in versions}


@pytest.mark.parametrize("path", stored("version*/*.model"))
def test_a_file_still_predicts_the_same_also_when_saved_again(tmp_path, path):
    assert len(np.unique(expected_of(path)["predict"], axis=0)) > 2
    save(load(path), tmp_path / "again")
    for model in load(path), load(tmp_path / "again"):
        assert_answers(model, path)
        assert prove(model) is None if path.stem in HAVE_NO_PROOF else prove(model)


@pytest.mark.parametrize("path", stored("release*/*.model"))
def test_a_releases_file_has_the_same_answers_attributes_and_settings_also_when_saved_again(tmp_path, path):
    expected = expected_of(path)
    save(load(path), tmp_path / "again")
    for model in load(path), load(tmp_path / "again"):
        assert_answers(model, path)
        assert_attributes(model, expected)
        assert_settings(model, expected["saved_settings"])
        assert_settings(clone(model), expected["saved_settings"])


@pytest.mark.parametrize("path", stored("release*/command*.model"))
def test_a_file_of_a_releases_fit_command_prints_the_same_predictions(path):
    assert_holds(printed_predictions(path), expected_of(path)["printed"], abs_tol=1e-12)
    assert load(path).schema_.label_columns == ("department", "aisle")


def with_settings(name, folder, **settings):
    """Load a file of version 1 as it would be with other settings."""
    first, _, line, arrays = (FIXTURES / "version1" / f"{name}.model").read_bytes().split(b"\n", 3)
    record = json.loads(line)
    record["classifier"]["settings"] |= settings
    body = json.dumps(record).encode() + b"\n" + arrays
    (folder / "model").write_bytes(first + f"\n{len(body)} {hashlib.sha256(body).hexdigest()}\n".encode() + body)
    return load_unproved(folder / "model")


def family(name, margin):
    return {"class": name, "settings": {"margin": margin}}


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("auto", {"constraints": "paper"}, {"constraints": "paper", "margin": 1}),
        ("auto", {"constraints": family("PaperConstraints", 0.5)}, {"constraints": "paper", "margin": 0.5}),
        ("auto", {"constraints": family("TangentConstraints", 0.25)}, {"margin": 0.25}),
        ("auto", {"loss": "structured_hinge"}, {"loss": "structured_hinge"}),
        ("unconstrained", {}, {"constraints": None}),
        (
            "unconstrained",
            {"loss": "structured_hinge"},
            {"loss": "structured_hinge", "constraints": None, "by_inference": True},
        ),
        ("wrapped", {}, {"wraps": "LinearSVC"}),
        ("wrapped", {"estimator": None}, {"wraps": "a classifier"}),  # unset between the fit and the save
    ],
)
def test_version_1_has_the_method_in_its_settings(tmp_path, name, settings, expected):
    usual = {"loss": "smooth_hinge", "constraints": "tangent", "margin": 0, "by_inference": False, "wraps": None}
    method = balls_of(classifier_of(with_settings(name, tmp_path, **settings))).method
    assert vars(method) == usual | expected | {"keeps_legal_votes": False}


def test_a_users_own_method_is_saved_proved_and_reported_under_its_names(tmp_path, animals):
    clf = clone(HexClassifier(animals.graph, loss=SquaredHinge(), constraints=Halves())).fit(animals.X, animals.Y)
    save(clf, tmp_path / "own")
    loaded = load(tmp_path / "own")
    assert_array_equal(loaded.predict_proba(animals.X), clf.predict_proba(animals.X))
    facts, found = of_model(loaded)
    assert facts["Setting"].startswith("SquaredHinge loss, Halves constraints")
    assert (found["proof"]["proved"], found["proof"]["margin"]) == (True, 0.25)
    save(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "own").read_bytes()
    with pytest.raises(InputError, match="'Halves'"):  # not a fit with the default in its place
        loaded.fit(animals.X, animals.Y)
