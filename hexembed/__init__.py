"""Multilabel classification that obeys implication and exclusion rules, with no inference.

Names load on first use, so importing this package costs neither scikit-learn nor CVXPY.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hexmodel.packages import require_ours

if TYPE_CHECKING:
    import exact
    import scalable
    from hexembed import metrics
    from hexembed.datasets import load_animals, load_digits
    from hexembed.estimators import HexClassifier, InferenceClassifier
    from hexembed.features import FeatureEncoder
    from hexembed.files import Dataset, read_dataset, read_graph, write_graph
    from hexembed.plots import plot_balls, plot_convergence, plot_graph, plot_spectrum
    from hexembed.saving import load, save
    from hexmodel.constraints import PaperConstraints, TangentConstraints
    from hexmodel.errors import (
        ConvergenceWarning,
        InputError,
        LabelGraphError,
        ProblemTooLargeError,
        SolverError,
    )
    from hexmodel.graph import LabelGraph
    from hexmodel.inference import map_inference
    from hexmodel.model import ScoreModel
    from hexmodel.problem import Problem, tighten
    from hexmodel.proof import verify
    from hexmodel.repair import repair
    from hexmodel.solution import Solution, Status
    from validation import compare

__version__ = "0.1.0"

_EXPORTS = {
    "exact": ["exact"],
    "scalable": ["scalable"],
    "validation": ["compare"],
    "hexembed.estimators": ["HexClassifier", "InferenceClassifier"],
    "hexembed.metrics": ["metrics"],
    "hexembed.datasets": ["load_animals", "load_digits"],
    "hexembed.features": ["FeatureEncoder"],
    "hexembed.files": ["Dataset", "read_dataset", "read_graph", "write_graph"],
    "hexembed.plots": ["plot_balls", "plot_convergence", "plot_graph", "plot_spectrum"],
    "hexembed.saving": ["load", "save"],
    "hexmodel.constraints": ["PaperConstraints", "TangentConstraints"],
    "hexmodel.errors": [
        "ConvergenceWarning",
        "InputError",
        "LabelGraphError",
        "ProblemTooLargeError",
        "SolverError",
    ],
    "hexmodel.graph": ["LabelGraph"],
    "hexmodel.inference": ["map_inference"],
    "hexmodel.model": ["ScoreModel"],
    "hexmodel.problem": ["Problem", "tighten"],
    "hexmodel.proof": ["verify"],
    "hexmodel.repair": ["repair"],
    "hexmodel.solution": ["Solution", "Status"],
}

__all__ = [
    "ConvergenceWarning",
    "Dataset",
    "FeatureEncoder",
    "HexClassifier",
    "InferenceClassifier",
    "InputError",
    "LabelGraph",
    "LabelGraphError",
    "PaperConstraints",
    "Problem",
    "ProblemTooLargeError",
    "ScoreModel",
    "Solution",
    "SolverError",
    "Status",
    "TangentConstraints",
    "compare",
    "exact",
    "load",
    "load_animals",
    "load_digits",
    "map_inference",
    "metrics",
    "plot_balls",
    "plot_convergence",
    "plot_graph",
    "plot_spectrum",
    "read_dataset",
    "read_graph",
    "repair",
    "save",
    "scalable",
    "tighten",
    "verify",
    "write_graph",
]


def __getattr__(name: str) -> Any:
    home = next((module for module, names in _EXPORTS.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'hexembed' has no attribute {name!r}")
    if "." not in home:
        require_ours(home)
    elif home in ("hexembed.estimators", "hexembed.saving"):
        require_ours("scalable")
    module = import_module(home)
    globals()[name] = module if home in (name, f"hexembed.{name}") else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
