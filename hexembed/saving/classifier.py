"""A fitted classifier as plain values and numeric arrays, so that it can be saved with no pickle."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from hexembed.estimators.auto_regularization import stretched
from hexembed.estimators.classifier import HexClassifier
from hexembed.estimators.inference import InferenceClassifier
from hexembed.estimators.probabilities.calibration import Link
from hexembed.estimators.wrapping.scorers import FittedScorer, LinearScorer
from hexembed.saving.settings import restore_settings, settings_state
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.solution import Progress, Solution, Status

Classifier = HexClassifier | InferenceClassifier
Arrays = dict[str, NDArray[Any]]
_KINDS = {kind.__name__: kind for kind in (HexClassifier, InferenceClassifier)}


def classifier_state(clf: Classifier) -> tuple[dict[str, Any], Arrays]:
    """Return what `restore_classifier` needs: values fit for JSON, and numeric arrays by name.

    A callback is left out, and so is any other setting that only an object can express.

    Raises
    ------
    InputError
        If the classifier wraps an estimator that is not linear.
    """
    if type(clf) not in _KINDS.values():
        raise InputError(f"Only a HexClassifier or an InferenceClassifier can be saved; got {type(clf).__name__}.")
    check_is_fitted(clf)
    if isinstance(clf.estimator_, FittedScorer):
        raise InputError(
            f"A wrapped {type(clf.estimator).__name__} cannot be saved without pickle; only linear classifiers such "
            "as LinearSVC and LogisticRegression can. Use joblib.dump(model, path) for it."
        )
    rules = rules_of(clf.graph_)
    meta = {
        "kind": type(clf).__name__,
        "settings": settings_state(clf),
        "labels": list(clf.graph_.labels),
        "has_graph": clf.graph is not None,
        "classes": None if clf.multilabel_ else clf.classes_.tolist(),
        "n_features": int(clf.n_features_in_),
        "feature_names": list(getattr(clf, "feature_names_in_", [])),
    }
    arrays: Arrays = {"implications": rules.implications, "exclusions": rules.exclusions}
    arrays |= {"frequencies": clf.label_frequencies_, "link_slope": clf.link_.slope}
    arrays |= {"link_intercept": clf.link_.intercept}
    if clf.link_.tilt.any():
        arrays["link_tilt"] = clf.link_.tilt
    if clf.estimator_ is not None:
        arrays |= {"coef": clf.estimator_.coef, "intercept": clf.estimator_.intercept}
    if isinstance(clf, HexClassifier):
        meta["solution"], balls = _solution_state(clf.solution_)
        meta["regularization"] = clf.regularization_
        arrays |= balls
        if clf.estimator_ is not None and clf._trusted.any():
            arrays["trusted"] = clf._trusted.astype(np.int64)
        if clf.stretch_ != 1:
            meta["stretch"], arrays["pivot"] = clf.stretch_, clf._pivot
    return meta, arrays


def restore_classifier(meta: dict[str, Any], arrays: Arrays) -> Classifier:
    """Check what `classifier_state` returned, and rebuild the classifier. It does not run `verify`.

    Raises
    ------
    InputError
        If anything is missing, or has the wrong type or shape.
    """
    try:
        return _restored(_Record(meta, arrays))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"The record of the classifier is damaged: {cause}. Save the model again.") from None


@dataclass(frozen=True)
class _Record:
    """Values and arrays that are checked as they are read."""

    values: dict[str, Any]
    arrays: Arrays

    def value(self, name: str, *types: type) -> Any:
        value = self.values[name]
        _require(type(value) in types and (type(value) is not float or np.isfinite(value)), name)
        return value

    def array(self, name: str, *shape: int | None, dtype: type = np.float64) -> NDArray[Any]:
        array = self.arrays[name]
        _require(array.dtype == dtype and array.ndim == len(shape) and np.isfinite(array).all(), name)
        _require(all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)), name)
        return array


def _require(sound: Any, name: str) -> None:
    if not sound:
        raise ValueError(f"{name!r} is invalid")


def _restored(record: _Record) -> Classifier:
    graph = _graph(record)
    n_labels, n_features = len(graph), record.value("n_features", int)
    clf = restore_settings(_KINDS[record.value("kind", str)], record.value("settings", dict))
    clf.graph, clf.graph_ = graph if record.value("has_graph", bool) else None, graph
    _restore_columns(clf, record, n_features)
    clf.label_frequencies_ = record.array("frequencies", n_labels)
    _require(((clf.label_frequencies_ >= 0) & (clf.label_frequencies_ <= 1)).all(), "frequencies")
    clf.estimator_ = None
    if clf.estimator is not None or isinstance(clf, InferenceClassifier):
        clf.estimator_ = LinearScorer(record.array("coef", n_features, n_labels), record.array("intercept", n_labels))
    if isinstance(clf, HexClassifier):
        figures = _Record(record.value("solution", dict), record.arrays)
        clf.solution_ = _solution(figures, n_features if clf.estimator_ is None else n_labels, n_labels)
        clf.regularization_ = record.value("regularization", float)
        _require(clf.solution_.constrained == (clf.constraints is not None), "constrained")
        _restore_stretch(clf, record)
        clf._trusted = np.zeros(n_labels, dtype=bool)
        if "trusted" in record.arrays:
            clf._trusted = record.array("trusted", n_labels, dtype=np.int64) != 0
    clf.link_ = _link(record, clf.solution_.rank if clf.estimator_ is None else 0, n_labels)
    return clf


def _restore_stretch(clf: HexClassifier, record: _Record) -> None:
    clf.stretch_, clf._pivot = 1.0, np.zeros(clf.solution_.rank)
    if "stretch" in record.values:
        clf.stretch_, clf._pivot = record.value("stretch", float), record.array("pivot", clf.solution_.rank)
    clf.model_ = stretched(clf.solution_.model, clf._pivot, clf.stretch_)


def _link(record: _Record, rank: int, n_labels: int) -> Link:
    slope, intercept = record.array("link_slope", n_labels), record.array("link_intercept", n_labels)
    _require((slope > 0).all(), "link_slope")
    tilt = record.array("link_tilt", rank, n_labels) if "link_tilt" in record.arrays else np.zeros((rank, n_labels))
    return Link(slope, intercept, tilt)


def _restore_columns(clf: Classifier, record: _Record, n_features: int) -> None:
    names, classes = record.value("feature_names", list), record.value("classes", list, type(None))
    _require(n_features > 0, "n_features")
    _require(len(names) in (0, n_features) and all(type(name) is str for name in names), "feature_names")
    clf.n_features_in_, clf.multilabel_ = n_features, classes is None
    if names:
        clf.feature_names_in_ = np.array(names, dtype=object)
    clf.classes_ = np.arange(len(clf.graph_)) if classes is None else np.array(classes)
    _require(clf.classes_.shape == (len(clf.graph_),) and clf.classes_.dtype.kind in "biufU", "classes")


def _graph(record: _Record) -> LabelGraph:
    labels, rules = record.value("labels", list), {}
    for name in ("implications", "exclusions"):
        pairs = record.array(name, None, 2, dtype=np.int64)
        _require(((pairs >= 0) & (pairs < len(labels))).all(), name)
        rules[name] = [(labels[i], labels[j]) for i, j in pairs.tolist()]
    return LabelGraph(labels, implies=rules["implications"], excludes=rules["exclusions"])


def _solution_state(solution: Solution) -> tuple[dict[str, Any], Arrays]:
    model = solution.model
    figures = {
        "status": solution.status.value,
        "objective": float(solution.objective),
        "lower_bound": float(solution.lower_bound),
        "constrained": solution.constrained,
        "has_offset": model.offset is not None,
    }
    history = np.array([list(asdict(entry).values()) for entry in solution.history], dtype=np.float64)
    arrays = {"U": model.U, "centers": model.centers, "gamma": model.gamma}
    arrays["history"] = np.nan_to_num(history.reshape(-1, len(fields(Progress))))
    return figures, arrays if model.offset is None else arrays | {"offset": model.offset}


def _solution(record: _Record, n_inputs: int, n_labels: int) -> Solution:
    offset = record.array("offset", None) if record.value("has_offset", bool) else None
    U, centers = record.array("U", n_inputs, None), record.array("centers", n_labels, None)
    history = [
        {
            field.name: int(value) if field.type is int else value
            for field, value in zip(fields(Progress), row, strict=True)
        }
        for row in record.array("history", None, len(fields(Progress))).tolist()
    ]
    return Solution(
        model=ScoreModel(U, centers, record.array("gamma", n_labels), offset=offset),
        status=Status(record.value("status", str)),
        objective=record.value("objective", float),
        lower_bound=record.value("lower_bound", float),
        history=tuple(Progress(**entry) for entry in history),
        constrained=record.value("constrained", bool),
    )
