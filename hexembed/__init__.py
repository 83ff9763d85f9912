"""Multilabel classification that obeys implication and exclusion rules, with no inference.

Names load on first use, so importing this package costs neither scikit-learn nor CVXPY.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hexmodel.imports.moved import keep_importable
from hexmodel.imports.shadowing import require_ours
from hexmodel.text import display_with

if TYPE_CHECKING:
    import exact
    import scalable
    from hexembed import metrics
    from hexembed.certificates import write_certificate
    from hexembed.data.dataset import Dataset, read_dataset
    from hexembed.datasets import load_animals, load_digits, make_dataset
    from hexembed.estimators import CRFClassifier, HexClassifier, InferenceClassifier, NeuralClassifier
    from hexembed.features import FeatureEncoder
    from hexembed.plots import plot_balls, plot_convergence, plot_graph, plot_spectrum, plot_sweep
    from hexembed.saving import load, save
    from hexembed.taxonomies.graph_file import read_graph, write_graph
    from hexmodel.balls.model import ScoreModel
    from hexmodel.balls.proof import verify
    from hexmodel.constraints import ConstraintFamily, Inequality, PaperConstraints, TangentConstraints
    from hexmodel.constraints.repair import repair
    from hexmodel.crf import marginals
    from hexmodel.errors import (
        ConvergenceWarning,
        InputError,
        LabelGraphError,
        ProblemTooLargeError,
        SolverError,
    )
    from hexmodel.graph import LabelGraph
    from hexmodel.inference import map_inference
    from hexmodel.losses import Loss
    from hexmodel.margins import Margins
    from hexmodel.problem import Problem, tighten
    from hexmodel.solution import Solution, Status
    from validation import compare

__version__ = "0.2.0"

# The modules that a released pickle may name, and where their classes are now.
keep_importable(
    {
        "hexembed.estimators.calibration": "hexembed.estimators.probabilities.link",
        "hexembed.estimators.crf.rescaling": "hexembed.estimators.held_out.calibration",
        "hexembed.estimators.crf.tempering": "hexembed.estimators.crf.predictor",
        "hexembed.estimators.probabilities.calibration": "hexembed.estimators.probabilities.link",
        "hexembed.estimators.probabilities.curve": "hexembed.estimators.held_out.calibration",
        "hexembed.estimators.wrapped": "hexembed.estimators.wrapping.scorers",
        "hexembed.files": "hexembed",
        "hexembed.files.dataset": "hexembed.data.dataset",
        "hexembed.files.schema": "hexembed.data.schema",
        "hexembed.metrics.calibration": "hexembed.metrics.evaluation",
    }
)

# The module loads when a notebook first shows a result.
display_with(lambda result, parts: import_module("hexembed.plots.notebook").html_of(result, parts))

_EXPORTS = {
    "exact": ["exact"],
    "scalable": ["scalable"],
    "validation": ["compare"],
    "hexembed.estimators": ["CRFClassifier", "HexClassifier", "InferenceClassifier", "NeuralClassifier"],
    "hexembed.metrics": ["metrics"],
    "hexembed.certificates": ["write_certificate"],
    "hexembed.datasets": ["load_animals", "load_digits", "make_dataset"],
    "hexembed.features": ["FeatureEncoder"],
    "hexembed.data.dataset": ["Dataset", "read_dataset"],
    "hexembed.taxonomies.graph_file": ["read_graph", "write_graph"],
    "hexembed.plots": ["plot_balls", "plot_convergence", "plot_graph", "plot_spectrum", "plot_sweep"],
    "hexembed.saving": ["load", "save"],
    "hexmodel.constraints": ["ConstraintFamily", "Inequality", "PaperConstraints", "TangentConstraints"],
    "hexmodel.losses": ["Loss"],
    "hexmodel.margins": ["Margins"],
    "hexmodel.crf": ["marginals"],
    "hexmodel.errors": [
        "ConvergenceWarning",
        "InputError",
        "LabelGraphError",
        "ProblemTooLargeError",
        "SolverError",
    ],
    "hexmodel.graph": ["LabelGraph"],
    "hexmodel.inference": ["map_inference"],
    "hexmodel.balls.model": ["ScoreModel"],
    "hexmodel.problem": ["Problem", "tighten"],
    "hexmodel.balls.proof": ["verify"],
    "hexmodel.constraints.repair": ["repair"],
    "hexmodel.solution": ["Solution", "Status"],
}

__all__ = [
    "CRFClassifier",
    "ConstraintFamily",
    "ConvergenceWarning",
    "Dataset",
    "FeatureEncoder",
    "HexClassifier",
    "Inequality",
    "InferenceClassifier",
    "InputError",
    "LabelGraph",
    "LabelGraphError",
    "Loss",
    "Margins",
    "NeuralClassifier",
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
    "make_dataset",
    "map_inference",
    "marginals",
    "metrics",
    "plot_balls",
    "plot_convergence",
    "plot_graph",
    "plot_spectrum",
    "plot_sweep",
    "read_dataset",
    "read_graph",
    "repair",
    "save",
    "scalable",
    "tighten",
    "verify",
    "write_certificate",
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
