"""What the commands say of a fitted model."""

from typing import Any

from hexembed.data.dataset import Dataset
from hexembed.decisions.pipeline import encoded_by
from hexembed.estimators.base import beliefs_of
from hexembed.estimators.fitted.balls import BallPredictor, balls_of
from hexembed.metrics import Report, evaluate
from hexembed.saving import classifier_of, load, prove
from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph import LabelGraph

NO_PROMISE = "The model was trained without constraints and makes no promise about the rules."


def load_multilabel(path: str) -> Any:
    """Load a model whose outputs are the labels of a graph."""
    model = load(path)
    if not classifier_of(model).multilabel_:
        raise InputError(f"{path}: It was trained with no graph and one class a row. Use it with hexembed.load.")
    return model


def named_labels(graph: LabelGraph, names: tuple[str, ...]) -> list[Any]:
    """Return the labels that ``--label`` names."""
    known = {str(label): label for label in graph.labels}
    for name in names:
        if name not in known:
            raise InputError(f"The model has no label {name!r}{did_you_mean(name, known)}. Correct --label.")
    return [known[name] for name in names]


def makes_no_promise(model: Any) -> bool:
    """Whether the model has balls that were trained without constraints."""
    balls = balls_of(classifier_of(model))
    return balls is not None and not balls.solution.constrained


def caveat(model: Any) -> str | None:
    """Say why there is no proof, if there is none."""
    balls = balls_of(classifier_of(model))
    if balls is None:
        return "The model keeps to the rules by inference, and has no balls to prove or draw."
    if balls.solution.constrained:
        return None
    return f"{NO_PROMISE} It predicts by inference." if balls.method.by_inference else NO_PROMISE


def of_model(model: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the settings, the certificate and a new proof: in words, and for a JSON report."""
    balls = balls_of(classifier_of(model))
    facts: dict[str, str] = {}
    found: dict[str, Any] = {"settings": None, "solution": None}
    if balls is not None:
        facts, found = _training(balls)
    proof = prove(model)
    facts["Proof"] = f"none. {caveat(model)}" if proof is None else str(proof)
    found["proof"] = dict.fromkeys(("proved", "margin", "n_rules", "unproved")) | {"summary": caveat(model)}
    if proof is not None:
        found["proof"] |= vars(proof) | {"proved": bool(proof), "summary": str(proof)}
    return facts, found


def on_data(model: Any, data: Dataset, *, by_label: bool = False, **cutoffs: float | None) -> Report:
    """Score the model's predictions beside the constant baseline."""
    classifier = classifier_of(model)
    beliefs = beliefs_of(classifier, encoded_by(model, data.X))
    return evaluate(
        data.Y,
        beliefs.decide(**cutoffs),
        classifier.graph_,
        probabilities=beliefs.probabilities,
        baseline=classifier.label_frequencies_,
        by_label=by_label,
    )


def _training(balls: BallPredictor) -> tuple[dict[str, str], dict[str, Any]]:
    method = balls.method
    solution = balls.solution
    settings = {
        "loss": method.loss,
        "constraints": method.constraints,
        "regularization": balls.regularization,
        "stretch": balls.stretch,
        "estimator": method.wraps,
    }
    wrapping = f", wrapping {method.wraps}" if method.wraps else ""
    stretch = f", stretch {balls.stretch:g}" if balls.stretch != 1 else ""
    facts = {
        "Setting": f"{method.loss} loss, {method.constraints or 'no'} constraints, "
        f"regularization {balls.regularization:.4g}{stretch}{wrapping}",
        "Solution": f"{solution.status.value}, objective {solution.objective:.7g}, "
        f"lower bound {solution.lower_bound:.7g}, gap {solution.gap:.1e}, rank {solution.rank}",
    }
    return facts, {"settings": settings, "solution": solution.to_dict()}
