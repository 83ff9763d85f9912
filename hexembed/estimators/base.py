"""What the classifiers share: the one path through `fit`, and the forms of their outputs."""

from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags

from hexembed.decisions.beliefs import Beliefs, Ranked, check_cutoffs
from hexembed.decisions.coherence import as_probabilities
from hexembed.estimators.calibration import Link
from hexembed.estimators.decision import DecisionSettings, Trained
from hexembed.estimators.fitted.evidence import Weighted, evidence_of, numbered_features
from hexembed.estimators.fitted.record import (
    Fitted,
    FittedAttribute,
    fitted_of,
    has_record,
    set_record,
    settings_of,
)
from hexembed.estimators.fitted.scorers import FamilyScorer, is_numeric
from hexembed.estimators.inputs.rows import each_batch, in_batches
from hexembed.estimators.inputs.targets import read_entries
from hexembed.estimators.inputs.training_set import (
    TrainingSet,
    as_by_family,
    checked_features,
    in_memory,
    input_errors,
    refuse_names_in_search,
)
from hexembed.estimators.kinds import is_linear, obstacle_to_families, takes_kernel
from hexembed.features.encoder import warn_if_too_small
from hexembed.pickling import PickledAsRecord
from hexmodel.arrays import Floats, as_count, as_features, is_dask
from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph import LabelGraph, columns_of
from hexmodel.rows.samples import as_weights, check_row_counts
from hexmodel.targets import Label


class GraphClassifier(PickledAsRecord, ClassifierMixin, BaseEstimator):
    """A multilabel classifier under a label graph; with no graph and one class a row, an ordinary classifier.

    A subclass has its settings, and a `fit` that hands `_fit` a function that learns from the training set.
    """

    graph: LabelGraph | None
    estimator: Any
    on_conflict: str
    n_jobs: int | None
    #: For a classifier that lacks these settings, as `HexClassifier` lacks `decision`.
    decision: Any = "map"
    exactly_one: bool = False
    precision: float | None = None
    by_family: bool | str = "auto"

    n_features_in_ = FittedAttribute[int]("layout.n_features", optional=True)
    feature_names_in_ = FittedAttribute[NDArray[np.object_]]("layout.feature_names", optional=True)
    graph_ = FittedAttribute[LabelGraph]("layout.graph")
    classes_ = FittedAttribute[NDArray[Any]]("layout.classes")
    multilabel_ = FittedAttribute[bool]("layout.multilabel")
    label_frequencies_ = FittedAttribute[Floats]("frequencies")
    estimator_ = FittedAttribute[Any]("predictor.scorer")
    threshold_ = FittedAttribute[float | Floats | None]("decision.threshold")
    back_off_ = FittedAttribute[float | None]("decision.back_off")
    link_ = FittedAttribute[Link]("predictor.link")

    @property
    def by_family_(self) -> bool:
        """Whether the model was fitted a family at a time."""
        return isinstance(self.estimator_, FamilyScorer)

    def predict(self, X: Any, *, threshold: Any = None, back_off: float | None = None) -> NDArray[Any]:
        """Return 0 and 1 with shape (n_samples, n_labels), in the order of ``graph_.labels``.

        After a fit with no graph and one class a row, return each row's class. The options take the place of the
        `threshold_` and the `back_off_` that `fit` chose.

        Parameters
        ----------
        threshold : float, or an array, dict or Series with one for each label, optional
            Give the labels whose probability is above this, as far as the rules allow, and any that a clause needs.
            A higher one trades recall for precision.
        back_off : float, optional
            Stop at the deepest label that has at least this probability, or give none. This alone may leave a clause
            such as "exactly one" unmet.
        """
        check_cutoffs(threshold, back_off)
        if is_dask(X):
            return self._lazily(type(self).predict, X, np.int64, threshold=threshold, back_off=back_off)
        predictor = fitted_of(self).predictor
        if self.multilabel_:
            return self._in_batches(lambda X: beliefs_of(self, X).decide(threshold=threshold, back_off=back_off), X)
        if threshold is not None or back_off is not None:
            raise InputError("With no graph and one class a row, a row always gets a class. Use predict_proba.")
        return self.classes_[self._in_batches(lambda X: self._apply(predictor.log_odds, X).argmax(axis=1), X)]

    def predict_labels(self, X: Any, *, threshold: Any = None, back_off: float | None = None) -> list[list[Label]]:
        """Return the names of each row's predicted labels. The options are those of `predict`."""
        cutoffs = {"threshold": threshold, "back_off": back_off}
        # A subclass's own `predict` may take X alone.
        given = {name: value for name, value in cutoffs.items() if value is not None}
        if not self.multilabel_:
            return self.predict(X, **given)[:, None].tolist()
        return self._listed(lambda X: self.graph_.decode(self.predict(X, **given)), X)

    def top_paths(self, X: Any, k: int = 3) -> Ranked:
        """Return each row's k likeliest paths, as (names, probability) with the likeliest first.

        A path is a label with no child, and all that it implies. Its probability is that label's in `predict_proba`.
        """
        ranked = self._listed(lambda X: _in_memory(self, X).top_paths(k), X)
        if self.multilabel_:
            return ranked
        classes = dict(zip(self.graph_.labels, self.classes_.tolist(), strict=True))
        return [[([classes[label]], probability) for (label,), probability in row] for row in ranked]

    def top_sets(self, X: Any, k: int = 3) -> Ranked:
        """Return each row's k likeliest legal label sets under equation (2), as (names, probability).

        Raises
        ------
        ProblemTooLargeError
            If the graph is too tangled for `marginals`. `top_paths` has no such limit.
        """
        return self._listed(lambda X: _in_memory(self, X).top_sets(k), X) if self.multilabel_ else self.top_paths(X, k)

    def top_features(self, label: Any, k: int = 10, *, row: Any = None, feature_names: Any = None) -> Weighted:
        """Return up to k features that speak most for a label and against its rivals, as (name, weight).

        The model must be linear, or plain balls.

        Parameters
        ----------
        label : str, int or list of them
            The weights of several labels, such as those of a path, are added up.
        row : one row of X, of shape (1, n_features), optional
            Rank the features by their weights times their values in this row.
        feature_names : list of str, optional
            By default ``feature_names_in_``, or else x0, x1 and so on.
        """
        evidence = evidence_of(fitted_of(self))
        names = getattr(self, "feature_names_in_", None) if feature_names is None else feature_names
        names = numbered_features(self.n_features_in_) if names is None else list(names)
        if len(names) != self.n_features_in_:
            raise InputError(f"feature_names must name all {self.n_features_in_:,} features; got {len(names):,}.")
        if row is not None:
            row = self._apply(lambda X, _: as_features(X), row)
            if row.shape[0] != 1:
                raise InputError(f"row must be one row; got {row.shape[0]:,}. Ask for each in turn.")
        return evidence.strongest(self._columns(label), names, as_count(k, "k"), row)

    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability, with shape (n_samples, n_labels).

        Unless the model is unconstrained, it is never higher for a child than for its parent. Where balls
        decide each label alone, it is above ½ exactly where `predict` gives 1; the likeliest legal set may differ from
        those. After a fit with no graph and one class a row, each row sums to 1.
        """
        if is_dask(X):
            return self._lazily(type(self).predict_proba, X, np.float64)
        predictor = fitted_of(self).predictor

        def probabilities(X: Any) -> Floats:
            log_odds = self._apply(predictor.log_odds, X)
            return as_probabilities(log_odds) if self.multilabel_ else softmax(log_expit(log_odds), axis=1)

        return self._in_batches(probabilities, X)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, with shape (n_samples, n_labels); for two ordinary classes, (n_samples,)."""
        if is_dask(X):
            return self._lazily(type(self).decision_function, X, np.float64)
        predictor = fitted_of(self).predictor
        if self.multilabel_:
            return self._in_batches(partial(self._apply, predictor.scores), X)
        scores = self._in_batches(lambda X: log_expit(self._apply(predictor.log_odds, X)), X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows with every known label right. Y may have any form that `fit` takes."""
        if not fitted_of(self).layout.multilabel:
            return super().score(X, y, sample_weight)
        batches = each_batch(lambda X: sparse.csr_array(np.asarray(self.predict(X)) > 0), X, len(self.graph_))
        predicted = sparse.vstack(list(batches), format="csr")
        true, unknown = read_entries(y, self.graph_)
        check_row_counts(predicted.shape[0], true.shape[0])
        right = ((predicted > unknown) != true).sum(axis=1) == 0
        weights = as_weights(sample_weight, len(right)) * (unknown.sum(axis=1) < len(self.graph_))
        return float(np.average(right, weights=weights)) if weights.any() else np.nan

    def __sklearn_is_fitted__(self) -> bool:
        return has_record(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.input_tags.sparse = True
        if isinstance(self.estimator, BaseEstimator):
            wrapped = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = wrapped.sparse
            tags.input_tags.allow_nan = wrapped.allow_nan
            tags.input_tags.pairwise = takes_kernel(self.estimator)
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, train: Callable[[TrainingSet], Trained]) -> None:
        """Read the inputs, train, choose the decision, and set the record. A failure leaves the classifier unfitted."""
        set_record(self, None)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be None, a number of workers, or -1 for all cores; got {self.n_jobs!r}.")
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if not isinstance(self.exactly_one, bool | np.bool_):
            raise InputError(f"exactly_one must be True or False; got {self.exactly_one!r}.")
        if isinstance(self.graph, LabelGraph):
            refuse_names_in_search(self, y, self.graph)
        by_family = as_by_family(self.by_family, self._obstacle_to_families())
        data = self._read_chunks(X, y, sample_weight) if is_dask(X) else self._read(X, y, sample_weight, by_family)
        if self.exactly_one and self.graph is not None:
            data = data.with_exactly_one()
        data = data.whole_or_by_family(by_family)
        decision_settings = DecisionSettings.read(self.decision, self.precision, data.layout)
        trained = train(data)
        fitted = Fitted(
            settings=settings_of(self),
            layout=data.layout,
            frequencies=data.rows.frequencies(),
            predictor=trained.predictor,
            decision=decision_settings.decision(data, trained),
        )
        set_record(self, fitted)
        if not is_dask(X) and not data.is_by_family:
            warn_if_too_small(data.rows.X, data.rows.signs, lambda X: fitted.predictor.decide(X, self.graph_))

    def _read(self, X: Any, y: Any, sample_weight: Any, by_family: bool | None) -> TrainingSet:
        return in_memory(
            X,
            y,
            sample_weight,
            graph=self.graph,
            on_conflict=self.on_conflict,
            numeric=self.estimator is None or is_linear(self.estimator),
            name=type(self).__name__,
            by_family=by_family,
        )

    def _obstacle_to_families(self) -> str | None:
        return "multiclass=True" if getattr(self, "multiclass", False) else obstacle_to_families(self.estimator)

    def _read_chunks(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        raise InputError("This fit needs its rows in memory. Call compute() on the Dask array.")

    def _apply(self, output: Callable[[Any, LabelGraph], Any], X: Any) -> Any:
        """Check X's columns, and apply a method of the predictor, which checks the values."""
        numeric = is_numeric(self.estimator_)
        with input_errors():
            X = checked_features(X, self, name=type(self).__name__, numeric=numeric, reset=False)
            return output(X, self.graph_)

    def _in_batches(self, output: Callable[[Any], NDArray[Any]], X: Any) -> NDArray[Any]:
        return in_batches(output, X, len(self.graph_))

    def _listed(self, output: Callable[[Any], list[Any]], X: Any) -> list[Any]:
        return list(chain.from_iterable(each_batch(output, X, len(self.graph_))))

    def _columns(self, labels: Any) -> list[int]:
        """The columns of some labels, or of one of an ordinary classifier's classes."""
        if self.multilabel_:
            return columns_of(self.graph_, labels, "label")
        if labels not in (classes := self.classes_.tolist()):
            raise InputError(f"There is no class {labels!r}{did_you_mean(labels, classes)}. Choose from classes_.")
        return [classes.index(labels)]

    def _lazily(self, method: Callable[..., Any], X: Any, dtype: type, **options: Any) -> Any:
        """Apply a method of prediction to each chunk of a Dask array, where it lies."""
        from hexmodel.arrays import map_rows

        if not fitted_of(self).layout.multilabel:
            raise InputError("Only a multilabel model predicts for a Dask array. Pass X.compute().")
        # The copy keeps this record, even if the classifier is fitted again before the result is computed.
        return map_rows(partial(method, copy(self), **options), X, len(self.graph_), dtype)


def beliefs_of(classifier: GraphClassifier, X: Any) -> Beliefs:
    """Return what a fitted classifier holds about some rows."""
    fitted = fitted_of(classifier)
    predictor = fitted.predictor
    return Beliefs(
        classifier.graph_,
        predicted=lambda: classifier._apply(predictor.decide, X),
        probabilities=lambda: classifier.predict_proba(X),
        potentials=lambda: classifier._apply(predictor.potentials, X),
        decision=fitted.decision,
    )


def check_rows(classifier: GraphClassifier, X: Any) -> None:
    """Refuse, without scoring them, rows that a classifier of numbers could not score."""
    if is_numeric(classifier.estimator_):
        classifier._apply(lambda X, _: as_features(X), X)


def _in_memory(classifier: GraphClassifier, X: Any) -> Beliefs:
    if is_dask(X):
        raise InputError("Lists of names are not made for a Dask array. Pass X.compute(), or use predict_proba.")
    return beliefs_of(classifier, X)
