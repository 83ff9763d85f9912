"""A classifier's constructor arguments as values fit for JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hexembed.estimators.wrapping.scorers import LINEAR, PER_LABEL, is_linear
from hexmodel.constraints import PaperConstraints, TangentConstraints, as_constraints
from hexmodel.losses import LOSS_NAMES

#: The only classes that a record can name.
_CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (*LINEAR, *PER_LABEL, PaperConstraints, TangentConstraints)}


def settings_state(estimator: BaseEstimator) -> dict[str, Any]:
    """Return the settings that plain values can express. The others, such as a callback, are left out."""
    state = {}
    for name, value in estimator.get_params(deep=False).items():
        try:
            state[name] = _plain(value)
        except TypeError:
            continue
    return state


def restore_settings(kind: Any, state: dict[str, Any]) -> Any:
    """Return an unfitted classifier, after checking the settings that its predictions depend on."""
    clf = kind(**{name: _revived(value) for name, value in state.items()})
    as_constraints(getattr(clf, "constraints", None))
    if getattr(clf, "loss", LOSS_NAMES[0]) not in LOSS_NAMES:
        raise ValueError("'loss' is invalid")
    if clf.estimator is not None and not is_linear(clf.estimator):
        raise ValueError("'estimator' is invalid")
    return clf


def _plain(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {"items": _plain(list(value.items()))}
    if type(value) not in _CLASSES.values():
        raise TypeError(value)
    if isinstance(value, BaseEstimator):
        return {"class": type(value).__name__, "settings": settings_state(value)}
    return {"class": type(value).__name__, "settings": {name: _plain(v) for name, v in asdict(value).items()}}


def _revived(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return dict(value["items"])
    kind, settings = _CLASSES[value["class"]], {name: _revived(item) for name, item in value["settings"].items()}
    if kind in LINEAR:  # another release of scikit-learn may have other settings, and predictions need none
        known = kind().get_params()
        settings = {name: item for name, item in settings.items() if name in known}
    return kind(**settings)
