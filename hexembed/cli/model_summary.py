"""What the commands say of a fitted model."""

from typing import Any

from hexembed.data.dataset import Dataset
from hexembed.metrics import Report, evaluate
from hexembed.saving import classifier_of, load, prove
from hexmodel.constraints import PaperConstraints, as_constraints
from hexmodel.errors import InputError

NO_PROMISE = "The model was trained without constraints and makes no promise about the rules."


def load_multilabel(path: str) -> Any:
    """Load a model whose outputs are the labels of a graph."""
    model = load(path)
    if not classifier_of(model).multilabel_:
        raise InputError(f"{path}: It was trained with no graph and one class a row. Use it with hexembed.load.")
    return model


def caveat(model: Any) -> str | None:
    """Say why there is no proof, if there is none."""
    classifier = classifier_of(model)
    if not hasattr(classifier, "solution_"):
        return "The model keeps to the rules by inference, and has no balls to prove or draw."
    if classifier.solution_.constrained:
        return None
    return f"{NO_PROMISE} It predicts by inference." if classifier.loss == "structured_hinge" else NO_PROMISE


def of_model(model: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the settings, the certificate and a new proof: in words, and for a JSON report."""
    classifier, proof = classifier_of(model), prove(model)
    verdict = dict.fromkeys(("proved", "margin", "n_rules", "unproved")) | {"summary": caveat(model)}
    if proof is not None:
        verdict |= vars(proof) | {"proved": bool(proof), "summary": str(proof)}
    facts, found = _training(classifier) if hasattr(classifier, "solution_") else ({}, {})
    facts["Proof"] = f"none. {caveat(model)}" if proof is None else str(proof)
    return facts, {"settings": None, "solution": None, **found, "proof": verdict}


def on_data(model: Any, data: Dataset) -> Report:
    """Score the model's predictions beside the constant baseline."""
    classifier = classifier_of(model)
    return evaluate(
        data.Y,
        model.predict(data.X),
        classifier.graph_,
        probabilities=model.predict_proba(data.X),
        baseline=classifier.label_frequencies_,
    )


def _training(classifier: Any) -> tuple[dict[str, str], dict[str, Any]]:
    solution = classifier.solution_
    kind = "paper" if isinstance(as_constraints(classifier.constraints), PaperConstraints) else "tangent"
    settings = {
        "loss": classifier.loss,
        "constraints": kind if solution.constrained else None,
        "regularization": classifier.regularization_,
        "stretch": classifier.stretch_,
        "estimator": None if classifier.estimator is None else type(classifier.estimator).__name__,
    }
    wrapping = f", wrapping {settings['estimator']}" if settings["estimator"] else ""
    stretch = f", stretch {classifier.stretch_:g}" if classifier.stretch_ != 1 else ""
    facts = {
        "Setting": f"{classifier.loss} loss, {settings['constraints'] or 'no'} constraints, "
        f"regularization {classifier.regularization_:.4g}{stretch}{wrapping}",
        "Solution": f"{solution.status.value}, objective {solution.objective:.7g}, "
        f"lower bound {solution.lower_bound:.7g}, gap {solution.gap:.1e}, rank {solution.rank}",
    }
    return facts, {"settings": settings, "solution": solution.to_dict()}
