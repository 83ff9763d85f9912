"""Multilabel classification that obeys implication and exclusion rules, with no inference.

Names load on first use, so importing this package costs neither scikit-learn nor CVXPY.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hexembed.pickling import stand_in_for_released_modules
from hexmodel import require_ours
from hexmodel.text import display_with

__version__ = "0.2.0"

stand_in_for_released_modules()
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
    "hexembed.export": ["export_onnx"],
    "hexembed.features": ["FeatureEncoder"],
    "hexembed.data.dataset": ["Dataset", "read_dataset"],
    "hexembed.taxonomies.graph_file": ["read_graph", "write_graph"],
    "hexembed.plots": ["plot_balls", "plot_convergence", "plot_graph", "plot_spectrum", "plot_sweep"],
    "hexembed.saving": ["load", "save"],
    "hexmodel.constraints": ["ConstraintFamily", "Inequality", "PaperConstraints", "TangentConstraints"],
    "hexmodel.losses": ["Loss"],
    "hexmodel.margins": ["Margins"],
    "hexmodel.inference.crf": ["marginals"],
    "hexmodel.errors": ["ConvergenceWarning", "InputError", "LabelGraphError", "ProblemTooLargeError", "SolverError"],
    "hexmodel.graph": ["LabelGraph"],
    "hexmodel.inference": ["map_inference"],
    "hexmodel.balls.model": ["ScoreModel"],
    "hexmodel.problem": ["Problem", "tighten"],
    "hexmodel.balls.proof": ["verify"],
    "hexmodel.constraints.repair": ["repair"],
    "hexmodel.solution": ["Solution", "Status"],
}

if TYPE_CHECKING:  # The same names, for type checkers and editors. `as` marks each as exported.
    import exact as exact
    import scalable as scalable
    from hexembed import metrics as metrics
    from hexembed.certificates import write_certificate as write_certificate
    from hexembed.data.dataset import Dataset as Dataset
    from hexembed.data.dataset import read_dataset as read_dataset
    from hexembed.datasets import load_animals as load_animals
    from hexembed.datasets import load_digits as load_digits
    from hexembed.datasets import make_dataset as make_dataset
    from hexembed.estimators import CRFClassifier as CRFClassifier
    from hexembed.estimators import HexClassifier as HexClassifier
    from hexembed.estimators import InferenceClassifier as InferenceClassifier
    from hexembed.estimators import NeuralClassifier as NeuralClassifier
    from hexembed.export import export_onnx as export_onnx
    from hexembed.features import FeatureEncoder as FeatureEncoder
    from hexembed.plots import plot_balls as plot_balls
    from hexembed.plots import plot_convergence as plot_convergence
    from hexembed.plots import plot_graph as plot_graph
    from hexembed.plots import plot_spectrum as plot_spectrum
    from hexembed.plots import plot_sweep as plot_sweep
    from hexembed.saving import load as load
    from hexembed.saving import save as save
    from hexembed.taxonomies.graph_file import read_graph as read_graph
    from hexembed.taxonomies.graph_file import write_graph as write_graph
    from hexmodel.balls.model import ScoreModel as ScoreModel
    from hexmodel.balls.proof import verify as verify
    from hexmodel.constraints import ConstraintFamily as ConstraintFamily
    from hexmodel.constraints import Inequality as Inequality
    from hexmodel.constraints import PaperConstraints as PaperConstraints
    from hexmodel.constraints import TangentConstraints as TangentConstraints
    from hexmodel.constraints.repair import repair as repair
    from hexmodel.errors import ConvergenceWarning as ConvergenceWarning
    from hexmodel.errors import InputError as InputError
    from hexmodel.errors import LabelGraphError as LabelGraphError
    from hexmodel.errors import ProblemTooLargeError as ProblemTooLargeError
    from hexmodel.errors import SolverError as SolverError
    from hexmodel.graph import LabelGraph as LabelGraph
    from hexmodel.inference import map_inference as map_inference
    from hexmodel.inference.crf import marginals as marginals
    from hexmodel.losses import Loss as Loss
    from hexmodel.margins import Margins as Margins
    from hexmodel.problem import Problem as Problem
    from hexmodel.problem import tighten as tighten
    from hexmodel.solution import Solution as Solution
    from hexmodel.solution import Status as Status
    from validation import compare as compare
else:
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)


def __getattr__(name: str) -> Any:
    home = next((module for module, names in _EXPORTS.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'hexembed' has no attribute {name!r}")
    if "." not in home:
        require_ours(home)
    elif home in ("hexembed.estimators", "hexembed.export", "hexembed.saving"):
        require_ours("scalable")
    module = import_module(home)
    globals()[name] = module if home in (name, f"hexembed.{name}") else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*globals()["__all__"], "__version__"]
