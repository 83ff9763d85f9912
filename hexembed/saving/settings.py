"""A classifier's constructor arguments as values fit for JSON. They serve another fit, and no prediction."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hexembed.estimators.wrapping.kinds import LINEAR, PER_LABEL, is_linear
from hexembed.io.records import require
from hexembed.saving.migrations import Record
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.margins import Margins

#: The only classes that a record can name.
_CLASSES: dict[str, Any] = {
    kind.__name__: kind for kind in (*LINEAR, *PER_LABEL, PaperConstraints, TangentConstraints, Margins)
}


class _NotPlain(Exception):
    """Only an object can express this value."""


def settings_state(settings: Mapping[str, Any], stand_ins: Mapping[str, Any]) -> Record:
    """Return the settings that plain values can express. Each other one gets its stand-in, or is left out."""
    state = {}
    for name, value in settings.items():
        try:
            state[name] = _plain(value)
        except _NotPlain:
            if name in stand_ins:
                state[name] = stand_ins[name]
    return state


def restore_settings(state: Record) -> dict[str, Any]:
    """Return the arguments for a constructor."""
    settings = {name: _revived(value) for name, value in state.items()}
    require(isinstance(settings.get("estimator"), str | None) or is_linear(settings["estimator"]), "estimator")
    return settings


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {"items": _plain(list(value.items()))}
    if type(value) not in _CLASSES.values():
        raise _NotPlain
    if isinstance(value, BaseEstimator):
        settings = value.get_params(deep=False)
    else:
        settings = {field.name: getattr(value, field.name) for field in fields(value)}
    return {"class": type(value).__name__, "settings": settings_state(settings, stand_ins={})}


def _revived(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return dict(value["items"])
    kind = _CLASSES[value["class"]]
    settings = {name: _revived(item) for name, item in value["settings"].items()}
    if kind in LINEAR:  # another release of scikit-learn may have other settings
        known = kind().get_params()
        settings = {name: item for name, item in settings.items() if name in known}
    return kind(**settings)
