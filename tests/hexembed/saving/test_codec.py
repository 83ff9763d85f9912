"""A fitted estimator as its record, in a file and in a pickle."""

import copy
import pickle
import pickletools
from dataclasses import dataclass, fields, is_dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from hexembed import HexClassifier, InferenceClassifier, InputError, LabelGraph, TangentConstraints, load, save
from hexembed.saving import codec
from hexembed.saving.container import read_container, write_container
from tests.fixtures.answers import FIXTURES, assert_answers, stored
from tests.fixtures.own_method import Halves, SquaredHinge

# The released pickles hold some of scikit-learn's own objects, and it warns if another of its versions made them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
OURS = ("hexembed", "hexmodel", "scalable", "exact", "validation")


def assert_restores(clf, X, folder):
    save(clf, folder / "model")
    twin = load(folder / "model")
    assert twin.graph_ == clf.graph_
    for method in ("predict", "predict_proba", "decision_function"):
        assert_array_equal(getattr(twin, method)(X), getattr(clf, method)(X))
    return twin


@pytest.mark.parametrize(
    "clf",
    [
        HexClassifier(constraints=TangentConstraints(margin=0.5), fit_intercept=False, loss="logistic"),
        HexClassifier(constraints=None, regularization="auto"),
        HexClassifier(solver="exact", tighten=0),
        HexClassifier(estimator=LinearSVC(C=3, class_weight={0: 1, 1: 2})),
        HexClassifier(estimator=OneVsRestClassifier(LogisticRegression())),
        InferenceClassifier(),
    ],
)
def test_a_restored_classifier_is_the_same(tmp_path, animals, clf):
    X = pd.DataFrame(animals.X[:48], columns=["east", "north"])
    clf = clone(clf).set_params(graph=animals.graph).fit(X, animals.Y[:48])
    twin = assert_restores(clf, X, tmp_path)
    assert repr(twin) == repr(clf)
    assert_array_equal(twin.label_frequencies_, clf.label_frequencies_)
    if isinstance(clf, HexClassifier):
        assert (twin.solution_.to_dict(), twin.regularization_) == (clf.solution_.to_dict(), clf.regularization_)
        assert twin.solution_.history == clf.solution_.history


@pytest.mark.parametrize(("graph", "y"), [(LabelGraph([7, "7"], implies=[(7, "7")]), [7, "7"]), (None, ["a", "b"])])
def test_names_keep_their_types_and_a_callback_is_left_out(tmp_path, graph, y):
    X = [[0.0], [1.0]]
    assert assert_restores(HexClassifier(graph, callback=lambda _: False).fit(X, y), X, tmp_path).callback is None


def test_stretched_balls_are_restored_and_written_once(tmp_path):
    clf = load(FIXTURES / "release2" / "balls_stretched.model")
    assert assert_restores(clf, np.eye(clf.n_features_in_), tmp_path).stretch_ == clf.stretch_ > 1
    assert sum(name.endswith(".U") for name in read_container(tmp_path / "model")[2]) == 1


def test_a_field_that_a_file_lacks_has_its_default(tmp_path):
    _, record, arrays = read_container(FIXTURES / f"version{codec.FORMAT_VERSION}" / "text.model")
    del record["schema"]["blanks"], record["encoder"]["encoding"]["embedding"]
    write_container(tmp_path / "model", record, arrays)
    assert load(tmp_path / "model").schema_.blanks == "none"


def modules_named_by(model):
    """The modules of ours from which a pickle of the model takes a class or function."""
    names = [argument for code, argument, _ in pickletools.genops(pickle.dumps(model, 3)) if code.name == "GLOBAL"]
    return {name.split()[0] for name in names if name.startswith(OURS)}


def assert_same(first, second, where="model"):
    """Compare two records field by field, with their types."""
    assert type(first) is type(second), where
    if is_dataclass(first):
        for field in fields(first):
            assert_same(getattr(first, field.name), getattr(second, field.name), f"{where}.{field.name}")
    elif isinstance(first, dict):
        assert_same(list(first.items()), list(second.items()), where)
    elif isinstance(first, list | tuple):
        for one, other in zip(first, second, strict=True):
            assert_same(one, other, where)
    elif sparse.issparse(first):
        assert_same(first.toarray(), second.toarray(), where)
    elif isinstance(first, np.ndarray | pd.DataFrame | float):
        assert_array_equal(np.asarray(first), np.asarray(second), where, strict=True)
    elif hasattr(first, "get_params") or (type(first).__eq__ is object.__eq__ and hasattr(first, "__dict__")):
        assert vars(first).keys() == vars(second).keys(), where
    else:
        assert first == second, where


@pytest.mark.parametrize("path", stored("release2/*.joblib"))
def test_a_pickle_and_a_deep_copy_keep_every_field_and_name_no_internal_class(tmp_path, path):
    model = joblib.load(path)
    model = getattr(model, "best_estimator_", model)
    joblib.dump(model, tmp_path / "model")
    parts = [step for _, step in model.steps] if hasattr(model, "steps") else [model]
    assert modules_named_by(parts) == {"hexembed.pickling"}
    assert_answers(joblib.load(tmp_path / "model", mmap_mode="r"), path)
    for twin in copy.deepcopy(model), joblib.load(tmp_path / "model"):
        for part, other in zip(parts, twin if hasattr(twin, "steps") else [twin], strict=True):
            assert_same(vars(part), vars(other))


def test_a_loaded_pipeline_and_its_schema_name_no_internal_class():
    model = load(FIXTURES / "release2" / "command_crf.model")
    assert modules_named_by(model) == {"hexembed.pickling"}
    twin = pickle.loads(pickle.dumps(model))
    assert (type(twin), twin.schema_) == (type(model), model.schema_)


@dataclass
class Watcher:
    """A callback that refers back to its classifier."""

    classifier: object

    def __call__(self, progress):
        return False


def test_objects_that_only_pickle_can_store_ride_beside_the_record(animals):
    clf = HexClassifier(animals.graph, loss=SquaredHinge(), constraints=Halves(), tighten=0)
    clf.set_params(callback=Watcher(clf), random_state=np.random.RandomState(0)).fit(animals.X[:24], animals.Y[:24])
    clf.notes = {"class": ("a", [1])}
    for twin in pickle.loads(pickle.dumps(clf)), copy.deepcopy(clf):
        assert (type(twin.loss), type(twin.constraints), twin.notes) == (SquaredHinge, Halves, clf.notes)
        assert twin.callback.classifier is twin
        assert twin.graph is twin.graph_
        assert twin.model_ is twin.solution_.model
        assert_array_equal(twin.predict_proba(animals.X), clf.predict_proba(animals.X))


class Forgetful(InferenceClassifier):
    """A user's subclass that pickles in its own way."""

    def __getstate__(self):
        return super().__getstate__() | {"log": None}

    def __setstate__(self, state):
        vars(self).update(state)


def test_a_subclass_keeps_its_class_and_its_own_way_to_pickle(animals):
    clf = Forgetful(animals.graph).fit(animals.X, animals.Y)
    clf.log = lambda: None
    twin = pickle.loads(pickle.dumps(clf))
    assert (type(twin), twin.log) == (Forgetful, None)
    assert_array_equal(twin.predict(animals.X), clf.predict(animals.X))


def test_a_shallow_copy_shares_what_was_learnt(fitted):
    assert copy.copy(fitted).model_ is fitted.model_


def test_a_pickle_of_a_later_format_is_refused(fitted, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(codec, "FORMAT_VERSION", 99)
        pickled = pickle.dumps(fitted)
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        pickle.loads(pickled)
