"""Checks that the theorems hold and that the two solvers agree.

Names load on first use, so importing this package costs neither NumPy nor CVXPY.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hexmodel.imports.shadowing import require_ours

require_ours("exact", "scalable")

if TYPE_CHECKING:
    from validation.agreement import Comparison, compare
    from validation.checks.lemmas import check_lemmas
    from validation.checks.propositions import check_hinge, check_prediction
    from validation.checks.solvers import check_solvers
    from validation.checks.theorems import check_theorems
    from validation.report import Report
    from validation.suite import validate

_HOMES = {
    "Comparison": "agreement",
    "Report": "report",
    "check_hinge": "checks.propositions",
    "check_lemmas": "checks.lemmas",
    "check_prediction": "checks.propositions",
    "check_solvers": "checks.solvers",
    "check_theorems": "checks.theorems",
    "compare": "agreement",
    "validate": "suite",
}

__all__ = [
    "Comparison",
    "Report",
    "check_hinge",
    "check_lemmas",
    "check_prediction",
    "check_solvers",
    "check_theorems",
    "compare",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'validation' has no attribute {name!r}")
    return getattr(import_module(f"validation.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
