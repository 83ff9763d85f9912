"""The rules of a label graph as linear constraints on (θ, γ): one file for each family."""

from typing import Any

from hexmodel.constraints.family import ConstraintFamily, ConstraintRows, Inequality, repairable_rows
from hexmodel.constraints.paper import PaperConstraints
from hexmodel.constraints.tangent import TangentConstraints
from hexmodel.errors import InputError
from hexmodel.text import class_name

__all__ = [
    "ConstraintFamily",
    "ConstraintRows",
    "Inequality",
    "PaperConstraints",
    "TangentConstraints",
    "as_constraints",
    "name_of",
    "repairable_rows",
]

_BY_NAME = {"tangent": TangentConstraints(), "paper": PaperConstraints()}


def as_constraints(setting: Any) -> ConstraintFamily | None:
    """Read a setting that is a family, the name of a built-in one, or None."""
    if isinstance(setting, ConstraintFamily | None):
        return setting
    if isinstance(setting, str) and setting in _BY_NAME:
        return _BY_NAME[setting]
    raise InputError(
        f"constraints must be {', '.join(map(repr, _BY_NAME))}, None, or an instance of TangentConstraints, "
        f"PaperConstraints or your own ConstraintFamily; got {setting!r}."
    )


def name_of(family: ConstraintFamily) -> str:
    """Return what reports call a family: the setting of a built-in one, and otherwise its class."""
    built_in = {type(example): name for name, example in _BY_NAME.items()}
    return built_in.get(type(family)) or class_name(family, taken=_BY_NAME)
