"""What the two classifiers share: their inputs, and the forms of their outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d, validate_data

from hexembed.estimators.probabilities.coherence import as_probabilities
from hexembed.estimators.rows import Rows
from hexembed.estimators.targets import as_table, conflicts, graph_without_rules, is_one_class_a_row, read_labels
from hexembed.estimators.wrapping.scorers import is_linear
from hexmodel.arrays import Floats, Ints, as_features, is_dask
from hexmodel.errors import InputError, counted
from hexmodel.graph import LabelGraph
from hexmodel.rows.samples import as_weights
from hexmodel.rows.targets import Label, Signs


class GraphClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A multilabel classifier under a label graph; with no graph and one class a row, an ordinary classifier."""

    graph: LabelGraph | None
    estimator: Any
    on_conflict: str
    n_jobs: int | None

    @abstractmethod
    def _decide(self, X: Any) -> Ints:
        """Return the predicted indicators."""

    @abstractmethod
    def _scores(self, X: Any) -> Floats:
        """Return what `decision_function` gives for a multilabel problem."""

    @abstractmethod
    def _log_odds(self, X: Any) -> Floats:
        """Return log-odds that are positive exactly where a label is predicted."""

    def predict(self, X: Any) -> NDArray[Any]:
        """Return 0 and 1 with shape (n_samples, n_labels), in the order of ``graph_.labels``.

        After a fit with no graph and one class a row, return each row's class.
        """
        if is_dask(X):
            return self._lazily(self.predict, X, np.int64)
        with self._features(X) as X:
            return self._decide(X) if self.multilabel_ else self.classes_[self._log_odds(X).argmax(axis=1)]

    def predict_labels(self, X: Any) -> list[list[Label]]:
        """Return the names of each row's predicted labels."""
        predicted = self.predict(X)
        return self.graph_.decode(predicted) if self.multilabel_ else predicted[:, None].tolist()

    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability, with shape (n_samples, n_labels).

        It is above ½ exactly where `predict` gives 1 and, unless the model is unconstrained, never higher for a
        child than for its parent. After a fit with no graph and one class a row, each row sums to 1.
        """
        if is_dask(X):
            return self._lazily(self.predict_proba, X, np.float64)
        with self._features(X) as X:
            log_odds = self._log_odds(X)
        return as_probabilities(log_odds) if self.multilabel_ else softmax(log_expit(log_odds), axis=1)

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, with shape (n_samples, n_labels); for two ordinary classes, (n_samples,)."""
        if is_dask(X):
            return self._lazily(self.decision_function, X, np.float64)
        with self._features(X) as X:
            if self.multilabel_:
                return self._scores(X)
            scores = log_expit(self._log_odds(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows with every known label right. Y may have any form that `fit` takes."""
        check_is_fitted(self)
        if not self.multilabel_:
            return super().score(X, y, sample_weight)
        predicted, signs = self.predict(X), read_labels(y, self.graph_)
        _check_lengths(predicted, signs)
        right, known = (signs * (2 * predicted - 1) >= 0).all(axis=1), signs.any(axis=1)
        weights = as_weights(sample_weight, len(signs)) * known
        return float(np.average(right, weights=weights)) if weights.any() else np.nan

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "link_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        if isinstance(self.estimator, BaseEstimator):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """Check the inputs of `fit`, record what they fix, and return the rows that have something to teach."""
        if hasattr(self, "link_"):  # a fit that fails must not leave half of the last one in use
            del self.link_
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be None, a number of workers, or -1 for all cores; got {self.n_jobs!r}.")
        with _input_errors():
            if is_dask(X) or is_dask(y):
                raise InputError("This fit needs its rows in memory. Call compute() on the Dask array.")
            if y is None:
                raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
            X = self._validated(X, reset=True, numeric=self.estimator is None or is_linear(self.estimator))
            signs = self._read_targets(as_table(y))
        _check_lengths(X, signs)
        weights = as_weights(sample_weight, len(signs))
        counts = (weights > 0) & signs.any(axis=1)
        if not counts.any():
            raise InputError("Every label is unknown (NaN) in every row that has a weight. Label some rows.")
        rows = Rows(X, signs, weights)[counts & ~conflicts(signs, self.graph_, counts, self.on_conflict)]
        self.label_frequencies_ = rows.frequencies()
        return rows

    def _lazily(self, method: Callable[[Any], Any], X: Any, dtype: type) -> Any:
        """Apply a method of prediction to each chunk of a Dask array, where it lies."""
        from hexmodel.rows.distributed import map_rows

        check_is_fitted(self)
        if not self.multilabel_:
            raise InputError("Only a multilabel model predicts for a Dask array. Pass X.compute().")
        return map_rows(method, X, len(self.graph_), dtype)

    def _read_targets(self, table: Any) -> Signs:
        self.multilabel_ = self.graph is not None or not is_one_class_a_row(table)
        if self.multilabel_:
            self.graph_ = graph_without_rules(table) if self.graph is None else self.graph
            signs = read_labels(table, self.graph_)
            self.classes_ = np.arange(len(self.graph_))
            return signs
        y = column_or_1d(table, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, column = np.unique(y, return_inverse=True)
        self.graph_ = LabelGraph(range(len(self.classes_)))
        return np.where(column[:, None] == np.arange(len(self.classes_)), 1, -1).astype(np.int8)

    def _validated(self, X: Any, *, reset: bool, numeric: bool) -> Any:
        """Check X's columns. A wrapped classifier that is not linear is the judge of what they may hold."""
        if numeric:
            X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
            return as_features(X) if reset else X  # in prediction, the model checks that X is finite
        if sparse.issparse(X):
            X = X.tocsr()
        elif not isinstance(X, list | tuple) and not hasattr(X, "iloc"):
            X = np.asarray(X)
        if getattr(X, "ndim", 2) != 1:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    @contextmanager
    def _features(self, X: Any) -> Iterator[Any]:
        check_is_fitted(self)
        with _input_errors():
            yield self._validated(X, reset=False, numeric=self.estimator is None or is_linear(self.estimator))


@contextmanager
def _input_errors() -> Iterator[None]:
    """Raise scikit-learn's complaints about the data as InputError, and ours with the word that its users look for."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def _check_lengths(X: Any, signs: Signs) -> None:
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if n_rows != len(signs):
        raise InputError(f"X has {counted(n_rows, 'row')} and Y has {len(signs):,}. Give both one row a sample.")
