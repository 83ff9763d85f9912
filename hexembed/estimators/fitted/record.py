"""The one record of a fitted classifier, and the attributes that show it."""

import inspect
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar, overload

from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from hexembed.decisions.beliefs import Decision
from hexembed.estimators.calibration import Link
from hexembed.estimators.fitted.scorers import Scorer
from hexembed.estimators.inputs.training_set import Layout
from hexmodel.arrays import Floats, Ints
from hexmodel.graph import LabelGraph

#: Where a classifier keeps its record. Pickles have this name in them.
_KEY = "_fitted"
#: These settings only watch a fit, and a callback often cannot be pickled, so the record leaves them out.
_WATCHERS = ("callback", "verbose")
_OWN_LABELS = Decision()

Value = TypeVar("Value")


class Predictor(Protocol):
    """What a kind of classifier learns, and how that turns checked features into outputs of one column a label."""

    @property
    def scorer(self) -> Scorer | None:
        """The wrapped classifier, if there is one."""

    @property
    def link(self) -> Link:
        """What turns scores into log-odds."""

    def decide(self, X: Any, graph: LabelGraph) -> Ints:
        """Return the model's own indicators: the likeliest legal set, or the signs of the balls."""

    def scores(self, X: Any, graph: LabelGraph) -> Floats:
        """Return what `decision_function` gives for a multilabel problem."""

    def log_odds(self, X: Any, graph: LabelGraph) -> Floats:
        """Return each label's log-odds. Without clauses, they are positive exactly where `decide` gives 1."""

    def potentials(self, X: Any, graph: LabelGraph) -> Floats:
        """Return the s for which equation (2), P(y) ∝ exp(y·s) over the legal sets, is the model's distribution.

        A model that has a probability only for each label gives its log-odds.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """All that a fit leaves behind. A classifier has the whole of one or none."""

    #: The constructor's arguments at the time of the fit. They are saved, but no prediction depends on them.
    settings: dict[str, Any]
    layout: Layout
    frequencies: Floats
    predictor: Predictor
    #: Pickles of release 0.1.0 rely on this default.
    decision: Decision = _OWN_LABELS


def fitted_of(classifier: Any) -> Fitted:
    """Return a classifier's record, or raise NotFittedError."""
    if not has_record(classifier):
        check_is_fitted(classifier)
    return vars(classifier)[_KEY]


def has_record(classifier: Any) -> bool:
    """Whether a classifier is fitted."""
    return _KEY in vars(classifier)


def set_record(classifier: Any, fitted: Fitted | None) -> None:
    """Give a classifier its record, or with None make it unfitted."""
    vars(classifier).pop(_KEY, None)
    if fitted is not None:
        vars(classifier)[_KEY] = fitted


def settings_of(classifier: Any) -> dict[str, Any]:
    """Return the present settings. An estimator among them is copied, since `set_params` changes it in place."""
    names = vars(classifier).keys() & inspect.signature(type(classifier)).parameters.keys()
    settings = {name: getattr(classifier, name) for name in sorted(names) if name not in _WATCHERS}
    return {name: clone(value) if isinstance(value, BaseEstimator) else value for name, value in settings.items()}


class FittedAttribute(Generic[Value]):
    """An attribute such as ``model_``, which shows the field of the record at a path such as "predictor.model".

    Assigning to it gives the classifier a new record that differs in that field alone, so predictions follow the
    assignment and copies of the classifier do not. An `optional` attribute is absent while its field is None.
    """

    def __init__(self, path: str, *, optional: bool = False) -> None:
        self._path = path.split(".")
        self._optional = optional

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, classifier: None, owner: type) -> "FittedAttribute[Value]": ...
    @overload
    def __get__(self, classifier: object, owner: type) -> Value: ...
    def __get__(self, classifier: Any, owner: type) -> Any:
        if classifier is None:
            return self
        value = reduce(getattr, self._path, self._record(classifier))
        if value is None and self._optional:
            raise AttributeError(f"{type(classifier).__name__!r} object has no attribute {self._name!r}")
        return value

    def __set__(self, classifier: Any, value: Value) -> None:
        set_record(classifier, _replaced(self._record(classifier), self._path, value))

    def __delete__(self, classifier: Any) -> None:
        if not self._optional:
            raise AttributeError(f"A fitted {type(classifier).__name__} needs {self._name}. Use clone to start anew.")
        set_record(classifier, _replaced(self._record(classifier), self._path, None))

    def _record(self, classifier: Any) -> Fitted:
        if not has_record(classifier):  # NotFittedError is an AttributeError, so hasattr works
            raise NotFittedError(f"This {type(classifier).__name__} has no {self._name} yet. Call fit first.")
        return vars(classifier)[_KEY]


def _replaced(record: Any, path: list[str], value: Any) -> Any:
    field, *rest = path
    return replace(record, **{field: _replaced(getattr(record, field), rest, value) if rest else value})
