"""Files of every format version load, and a field can be added."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, InputError, PaperConstraints, TangentConstraints, load, save
from hexembed.cli.model_summary import of_model
from hexembed.data.schema import Schema
from hexembed.features.encoder import encoding_of
from hexembed.features.encoding import Encoding
from hexembed.saving import encoder, migrations, pipeline, prove
from hexembed.saving.classifier import classifier_state, restore_classifier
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
    versions = range(1, migrations.FORMAT_VERSION + 1)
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


@pytest.mark.parametrize(
    "settings",
    [
        {"constraints": "paper"},
        {"constraints": PaperConstraints(margin=0.5)},
        {"constraints": TangentConstraints(margin=0.25), "loss": "logistic"},
        {"constraints": None},
        {"constraints": None, "loss": "structured_hinge"},
        {"loss": "structured_hinge"},
        {"estimator": LinearSVC()},
    ],
)
def test_version_1_has_the_method_in_its_settings(animals, settings):
    clf = HexClassifier(animals.graph, tighten=0, **settings).fit(animals.X[:24], animals.Y[:24])
    state, arrays = classifier_state(clf)
    method = state.pop("method")
    migrations.MIGRATIONS[1]({"classifier": state}, arrays)
    assert state["method"] == method | {"keeps_legal_votes": False}


def test_a_version_1_file_saved_after_its_estimator_was_unset_loads_as_it_was_fitted(animals):
    clf = HexClassifier(animals.graph, estimator=LinearSVC()).fit(animals.X, animals.Y)
    state, arrays = classifier_state(clf)
    state["settings"]["estimator"] = None
    migrations.MIGRATIONS[1]({"classifier": state}, arrays)
    assert_array_equal(restore_classifier(state, arrays).estimator_.scores(animals.X), clf.estimator_.scores(animals.X))


def test_a_field_of_the_schema_or_the_encoding_takes_one_migration(monkeypatch):
    @dataclass(frozen=True)
    class LaterSchema(Schema):
        sheet: str | None = None

    @dataclass(frozen=True)
    class LaterEncoding(Encoding):
        lowercase: bool

    def add_fields(record, arrays):
        record["schema"]["sheet"] = "first"
        record["encoder"]["lowercase"] = True

    monkeypatch.setattr(pipeline, "Schema", LaterSchema)
    monkeypatch.setattr(encoder, "Encoding", LaterEncoding)
    with pytest.raises(InputError, match="lowercase"):
        load(FIXTURES / "version1" / "text.model")
    monkeypatch.setitem(migrations.MIGRATIONS, migrations.FORMAT_VERSION, add_fields)
    monkeypatch.setattr(migrations, "FORMAT_VERSION", migrations.FORMAT_VERSION + 1)
    model = load(FIXTURES / "version1" / "text.model")
    assert model.schema_.sheet == "first"
    assert encoding_of(model[0]).lowercase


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
