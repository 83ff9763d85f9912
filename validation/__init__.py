"""Proofs and checks that the theorems hold, and that the two solvers agree.

Names load on first use, so importing this package costs neither NumPy nor CVXPY.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hexmodel import require_ours

require_ours("exact", "scalable")

if TYPE_CHECKING:
    from hexmodel.graph.toy_graphs import chain, diamond, exclusive_group, tree
    from validation.agreement import Comparison, compare
    from validation.cases.graphs import all_graphs
    from validation.checks.lemmas import check_lemmas
    from validation.checks.propositions import check_hinge, check_prediction
    from validation.checks.solvers import check_solvers
    from validation.checks.theorems import check_theorems
    from validation.proving.family import prove
    from validation.report import Report
    from validation.suite import validate
    from validation.sweeps import sweep

_EXPORTS = {
    "hexmodel.graph.toy_graphs": ["chain", "diamond", "exclusive_group", "tree"],
    "validation.agreement": ["Comparison", "compare"],
    "validation.cases.graphs": ["all_graphs"],
    "validation.checks.lemmas": ["check_lemmas"],
    "validation.checks.propositions": ["check_hinge", "check_prediction"],
    "validation.checks.solvers": ["check_solvers"],
    "validation.checks.theorems": ["check_theorems"],
    "validation.proving.family": ["prove"],
    "validation.report": ["Report"],
    "validation.suite": ["validate"],
    "validation.sweeps": ["sweep"],
}

__all__ = [
    "Comparison",
    "Report",
    "all_graphs",
    "chain",
    "check_hinge",
    "check_lemmas",
    "check_prediction",
    "check_solvers",
    "check_theorems",
    "compare",
    "diamond",
    "exclusive_group",
    "prove",
    "sweep",
    "tree",
    "validate",
]


def __getattr__(name: str) -> Any:
    home = next((module for module, names in _EXPORTS.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'validation' has no attribute {name!r}")
    return getattr(import_module(home), name)


def __dir__() -> list[str]:
    return list(__all__)
