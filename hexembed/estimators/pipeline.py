"""The pipeline that `load` returns."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

from sklearn import pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hexembed.decisions.beliefs import Ranked
from hexembed.estimators.fitted.evidence import Weighted, numbered_features
from hexembed.estimators.fitted.record import has_record
from hexembed.features.encoder import FeatureEncoder, plain_feature_names
from hexembed.features.frames import by_name, is_frame, numbers_in
from hexembed.pickling import PickledAsRecord
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.targets import Label


def _classifier_has(method: str) -> Callable[["Pipeline"], bool]:
    """A slice such as ``model[:-1]`` is of this class too, and has no classifier."""
    return lambda model: hasattr(model.steps[-1][1], method)


class Pipeline(PickledAsRecord, pipeline.Pipeline):
    """scikit-learn's pipeline, with the classifier's decisions, and with columns that are matched by name.

    X may be a dict, which is one row, a list of dicts, or a DataFrame, with the columns in any order and any others
    beside them.
    """

    @available_if(_classifier_has("predict"))
    def predict(self, X: Any, **params: Any) -> Any:
        """Return the indicators. It takes the classifier's `threshold` and `back_off`."""
        if not params and isinstance(self.steps[0][1], FeatureEncoder) and len(self.steps) == 2:
            return self[-1].predict(self._encoded(X))  # There is nothing to route, which saves a tenth of a row's time.
        return super().predict(self._in_order(X), **params)

    @available_if(_classifier_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Return each label's probability."""
        return super().predict_proba(self._in_order(X), **params)

    @available_if(_classifier_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Return the scores."""
        return super().decision_function(self._in_order(X), **params)

    @available_if(_classifier_has("score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        """Return the share of rows with every known label right."""
        return super().score(self._in_order(X), y, sample_weight, **params)

    @available_if(_classifier_has("predict_labels"))
    def predict_labels(self, X: Any, *, threshold: Any = None, back_off: float | None = None) -> list[list[Label]]:
        """Return a list of names for each row."""
        return self[-1].predict_labels(self._encoded(X), threshold=threshold, back_off=back_off)

    @available_if(_classifier_has("top_paths"))
    def top_paths(self, X: Any, k: int = 3) -> Ranked:
        """Return each row's k likeliest paths, as (names, probability)."""
        return self[-1].top_paths(self._encoded(X), k)

    @available_if(_classifier_has("top_sets"))
    def top_sets(self, X: Any, k: int = 3) -> Ranked:
        """Return each row's k likeliest legal label sets, as (names, probability)."""
        return self[-1].top_sets(self._encoded(X), k)

    @available_if(_classifier_has("top_features"))
    def top_features(self, label: Any, k: int = 10, *, row: Any = None) -> Weighted:
        """Return the k words or columns that speak most for a label, anywhere or in one row, as (name, weight)."""
        encoded = None if row is None else self._encoded(row)
        return self[-1].top_features(label, k, row=encoded, feature_names=feature_names_of(self))

    @available_if(_classifier_has("with_labels"))
    def with_labels(self, graph: LabelGraph, label_features: Any = None, **options: Any) -> Self:
        """Return a pipeline that also predicts the new labels of a graph, by default from their names' embeddings."""
        *steps, (name, classifier) = self.steps
        if label_features is None:
            if not (steps and isinstance(encoder := steps[-1][1], FeatureEncoder)):
                raise InputError("This pipeline has no encoder to embed the labels' names. Pass label_features.")
            rules_of(graph)  # refuses what is no graph
            label_features = encoder.embed_labels(graph.labels)
        larger = copy(self)
        larger.steps = [*steps, (name, classifier.with_labels(graph, label_features, **options))]
        return larger

    def _encoded(self, X: Any) -> Any:
        return encoded_by(self, self._in_order(X))

    def _in_order(self, X: Any) -> Any:
        if not has_record(self.steps[-1][1]):
            check_is_fitted(self)
        if hasattr(self, "feature_names_in_"):
            return by_name(X, list(self.feature_names_in_))
        # A file of numbers alone is fitted as an array, and only the schema has its names.
        names = _names_in_file(self)
        goes_by_position = is_frame(X) and X.shape[1] == len(names) and set(names).isdisjoint(X.columns)
        if not names or goes_by_position:
            return X
        X = by_name(X, names)
        return numbers_in(X, range(len(names))) if is_frame(X) else X


def encoded_by(model: Any, X: Any) -> Any:
    """Return rows as the classifier takes them: after any earlier steps of a pipeline."""
    for _, step in getattr(model, "steps", [])[:-1]:
        X = step.transform(X)
    return X


def feature_names_of(model: Any) -> list[str]:
    """Name the features that a classifier takes, alone or at the end of a pipeline."""
    *steps, classifier = [step for _, step in model.steps] if hasattr(model, "steps") else [model]
    names = list(getattr(model, "feature_names_in_", ())) or _names_in_file(model) or None
    for step in steps:
        is_encoder = isinstance(step, FeatureEncoder)
        names = plain_feature_names(step, names) if is_encoder else list(step.get_feature_names_out(names))
    return names or numbered_features(classifier.n_features_in_)


def _names_in_file(model: Any) -> list[str]:
    return list(model.schema_.features) if hasattr(model, "schema_") else []
