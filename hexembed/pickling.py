"""Where `pickle` meets this package: how an estimator is pickled, and the modules that released pickles name.

The estimators lie below `hexembed.saving`, which does the work, so it is loaded only once a pickle is written or read.
Pickles name `new_estimator` and `unpacked_state`, so those two must stay here.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Self

#: What the pickles of the releases name, by module. `saving.released` says what each name stands for.
RELEASED = {
    "hexembed.data.dataset": "Dataset",
    "hexembed.data.schema": "Schema",
    "hexembed.decisions.pipeline": "Pipeline",
    "hexembed.estimators.by_family.scorer": "FamilyOdds FamilyScorer",
    "hexembed.estimators.calibration": "Link",
    "hexembed.estimators.classifier": "HexClassifier",
    "hexembed.estimators.crf.classifier": "CRFClassifier",
    "hexembed.estimators.crf.predictor": "CRFPredictor",
    "hexembed.estimators.crf.rescaling": "Rescaling",
    "hexembed.estimators.crf.solver": "CRFSolution",
    "hexembed.estimators.crf.tempering": "Tempering",
    "hexembed.estimators.fitted.balls": "BallPredictor Method",
    "hexembed.estimators.fitted.inference": "InferencePredictor",
    "hexembed.estimators.fitted.record": "Fitted",
    "hexembed.estimators.inference": "InferenceClassifier",
    "hexembed.estimators.inputs.label_features": "LabelFeatures",
    "hexembed.estimators.inputs.training_set": "Layout",
    "hexembed.estimators.neural.classifier": "NeuralClassifier",
    "hexembed.estimators.neural.network": "Dense Network Scaling",
    "hexembed.estimators.neural.predictor": "BallOutput CRFOutput NeuralPredictor",
    "hexembed.estimators.neural.recipe": "Recipe Training Trial",
    "hexembed.estimators.probabilities.calibration": "Link",
    "hexembed.estimators.probabilities.curve": "Curve",
    "hexembed.estimators.probabilities.distributions": "OverLabels OverPaths OverSets",
    "hexembed.estimators.wrapped": "FittedScorer LinearScorer",
    "hexembed.estimators.wrapping.frozen_paths": "FittedLevels",
    "hexembed.estimators.wrapping.path_fitting": "FittedClasses _NoChoice",
    "hexembed.estimators.wrapping.scorers": "FittedScorer LinearScorer PathScorer",
    "hexembed.features": "FeatureEncoder _Numbers _Terms",
    "hexembed.features.embedding": "TextEmbedding",
    "hexembed.features.encoder": "FeatureEncoder",
    "hexembed.features.encoding": "Encoding",
    "hexembed.features.numbers": "NumericColumns",
    "hexembed.features.terms": "TermColumn",
    "hexembed.files.dataset": "Dataset",
    "hexembed.files.schema": "Schema",
    "hexembed.metrics": "Figures Report _score",
    "hexembed.metrics.report": "Figures Report",
    "hexembed.metrics.scoring": "score",
    "hexembed.nn.ball_head": "BallHead",
    "hexembed.nn.balls": "Balls Group",
    "hexembed.nn.circuit": "TensorCircuit TensorLayer",
    "hexembed.nn.crf_head": "CRFHead",
    "hexembed.nn.rules": "Coherence Legality Level",
    "hexembed.nn.segments": "Segments",
    "hexmodel.balls.model": "ScoreModel",
    "hexmodel.balls.proof": "Proof _Grounds",
    "hexmodel.blocks": "Block Blocks",
    "hexmodel.certificate.record": "Certificate Residuals",
    "hexmodel.constraints": "ConstraintRows PaperConstraints TangentConstraints",
    "hexmodel.constraints.inequalities": "ConstraintRows Inequality",
    "hexmodel.constraints.paper": "PaperConstraints",
    "hexmodel.constraints.tangent": "TangentConstraints",
    "hexmodel.errors": "LabelGraphError",
    "hexmodel.graph": "LabelGraph",
    "hexmodel.graph.label_graph": "FormerNames LabelGraph",
    "hexmodel.graph.rivals": "Rivals",
    "hexmodel.graph.rules": "Rules",
    "hexmodel.graph.text.named_pairs": "NamedPairs",
    "hexmodel.losses": "Hinge Logistic SeparationRanking SmoothHinge",
    "hexmodel.margins": "LabelMargins Margins",
    "hexmodel.model": "ScoreModel",
    "hexmodel.problem": "Problem",
    "hexmodel.program": "Program",
    "hexmodel.proof": "Proof",
    "hexmodel.rules": "Rules",
    "hexmodel.solution": "Multipliers Progress Solution Status",
    "hexmodel.structured": "StructuredHinge",
}


class PickledAsRecord:
    """An estimator whose pickle holds the versioned record of `saving.codec`, and so names no internal class.

    A subclass may have its own ``__getstate__`` and ``__setstate__``. They see the attributes as they are.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        kind, state = type(self), self.__getstate__()
        is_ours = _codec().ESTIMATORS.get(kind.__name__) is kind
        return new_estimator, (kind.__name__ if is_ours else kind,), _State(state) if isinstance(state, dict) else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        _released().upgrade(self)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class _State:
    """An estimator's attributes. They are pickled as a record, and unpickled as a dict again."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self._attributes = attributes

    def __reduce__(self) -> tuple[Any, ...]:
        return unpacked_state, _codec().packed_state(self._attributes)


def new_estimator(kind: str | type) -> Any:
    """Return an estimator with no attributes yet: one of ours by its name, or one of a user's subclass."""
    return object.__new__(_codec().ESTIMATORS[kind] if isinstance(kind, str) else kind)


def unpacked_state(*packed: Any) -> dict[str, Any]:
    """Return the attributes of a pickled estimator."""
    return _codec().unpacked_state(*packed)


def stand_in_for_released_modules() -> None:
    """Let each released module that no longer exists be imported, and each package above it."""
    root = Path(__file__).parents[1]
    for module in RELEASED:
        steps = module.split(".")
        for depth in range(1, len(steps)):
            name = ".".join(steps[: depth + 1])
            spec = PathFinder.find_spec(steps[depth], [str(root.joinpath(*steps[:depth]))])
            if name not in sys.modules and (spec is None or spec.origin is None):  # A folder alone has no origin.
                sys.modules[name] = ModuleType(name)
                vars(sys.modules[name])["__getattr__"] = released_getattr(name)


def released_getattr(module: str) -> Callable[[str], Any]:
    """Return a ``__getattr__`` for a module, which gives the names that released pickles look for there."""

    def released(name: str) -> Any:
        if name not in RELEASED.get(module, "").split():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return _released().released_class(module, name)

    return released


def _codec() -> Any:
    return import_module("hexembed.saving.codec")


def _released() -> Any:
    return import_module("hexembed.saving.released")
