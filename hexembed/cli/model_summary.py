"""What the commands say of a fitted model."""

from typing import Any

import numpy as np

from hexembed.estimators.fitted.predictors import BallPredictor, CRFPredictor, balls_of
from hexembed.estimators.fitted.record import Fitted, fitted_of
from hexembed.estimators.kinds import default_logistic_regression
from hexembed.estimators.neural.network import BallOutput, NeuralPredictor, balls_behind_network
from hexembed.io.records import as_record
from hexembed.saving import classifier_of, load, prove
from hexmodel.balls.proof import Proof, empty_labels, empty_text, verdict_text
from hexmodel.errors import InputError, abridged, counted, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.violations import clause_text
from hexmodel.margins import Margin, as_margin, margin_text

NO_PROMISE = "The model was trained without constraints and makes no promise about the rules."
#: A report names this many clauses, and counts the rest.
_MAX_NAMED = 3
#: Every method's JSON has these settings, with null for those that it lacks.
_SETTINGS = dict.fromkeys(("loss", "loss_margin", "constraints", "regularization", "stretch", "estimator"))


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


def has_balls(model: Any) -> bool:
    """Whether the model has balls, of its own or behind a network."""
    classifier = classifier_of(model)
    return balls_of(classifier) is not None or balls_behind_network(classifier) is not None


def makes_no_promise(model: Any) -> bool:
    """Whether the model has balls that were trained without constraints."""
    balls = balls_of(classifier_of(model))
    return balls is not None and not balls.solution.constrained


def caveat(model: Any) -> str | None:
    """Say why there is no proof or no picture, if there is none."""
    balls = balls_of(classifier_of(model))
    if not has_balls(model):
        return "The model keeps to the rules by inference, and has no balls to prove or draw."
    if balls is None or balls.solution.constrained:
        return None
    return f"{NO_PROMISE} It predicts by inference." if balls.method.by_inference else NO_PROMISE


def of_model(model: Any, proof: Proof | None = None) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the settings, the certificate, the proof and what the decoder keeps: in words, and for a JSON report.

    Without `proof`, the model is proved anew at the margin of its constraints, if it has any.
    """
    classifier = classifier_of(model)
    fitted = fitted_of(classifier)
    if isinstance(fitted.predictor, BallPredictor):
        facts, found = _of_balls(fitted.predictor, as_margin(fitted.settings.get("loss_margin", 1.0)))
    elif isinstance(fitted.predictor, CRFPredictor):
        facts, found = _of_crf(fitted.predictor)
    elif isinstance(fitted.predictor, NeuralPredictor):
        facts, found = _of_network(fitted.predictor)
    else:
        facts, found = _of_inference(fitted.settings["estimator"])
    if classifier.by_family_:
        facts["Setting"] += ", with a model for each family"
    if fitted.layout.has_found_rules:
        facts["Rules added"] = "exactly one, since every labelled row has one path; --no-exactly-one leaves them out"
    facts["Decision"], found["decision"] = _of_decision(fitted)
    verdict, found["proof"] = _of_proof(model, prove(model) if proof is None else proof)
    kept, n_decoded = _decoded(classifier)
    found["proof"] |= {"decoded": classifier.graph_.clauses, "n_decoded": n_decoded}
    if n_decoded and fitted.decision.back_off is not None and classifier.graph_.clauses:
        kept += "; an answer that is backed off may stop short of a clause"
    return facts | verdict | ({"Decoder": kept} if n_decoded else {}), found


def _of_decision(fitted: Fitted) -> tuple[str, dict[str, Any]]:
    """Say how probabilities become labels."""
    decision = fitted.decision
    is_auto = isinstance(setting := fitted.settings.get("decision"), str) and setting == "auto"
    if isinstance(fitted.predictor, BallPredictor) and not fitted.predictor.method.by_inference:
        text = "each label alone"
    elif decision.threshold is None:
        text = "the likeliest legal set"
    elif np.ndim(decision.threshold):
        text = "the labels that are above their own thresholds"
    else:
        text = f"the labels above a probability of {decision.threshold:g}"
        text += ", which was best for micro-F1 on held-out training rows" if is_auto else ""
    text += ", and at least one" if decision.never_blank else ""
    precision = fitted.settings.get("precision")
    if decision.back_off is not None:
        text += f", backing off at {decision.back_off:g}" + (
            f" to aim at a precision of {precision:g}" if precision else ""
        )
    elif precision:
        text += f"; a precision of {precision:g} needs no backing off"
    threshold = np.asarray(decision.threshold).tolist()
    return text, as_record(decision) | {"threshold": threshold, "precision": precision}


def _of_proof(model: Any, proof: Proof | None) -> tuple[dict[str, str], dict[str, Any]]:
    """Say what is proved, and which balls are empty. The balls of a model that promises nothing get a line apart."""
    classifier = classifier_of(model)
    balls = balls_of(classifier)
    facts = {"Proof": f"{'none' if has_balls(model) else 'none is needed'}. {caveat(model)}"}
    found: dict[str, Any] = dict.fromkeys(("proved", "margin", "n_rules", "unproved", "empty", "n_vacuous"))
    found["summary"] = caveat(model)
    score_model = balls_behind_network(classifier) if balls is None else balls.model
    if score_model is None:
        return facts, found
    if proof is not None:
        facts["Balls" if makes_no_promise(model) else "Proof"] = verdict_text(proof)
        found |= {name: as_record(getattr(proof, name)) for name in ("margin", "n_rules", "unproved", "n_vacuous")}
        if not makes_no_promise(model):
            found |= {"proved": bool(proof), "summary": facts["Proof"]}
    found["empty"] = empty_labels(score_model, classifier.graph_.labels)
    if found["empty"]:
        facts["Empty"] = empty_text(found["empty"], found["n_vacuous"])
        if balls is not None and balls.method.keeps_legal_votes:
            facts["Empty"] += f". A vote of {balls.method.wraps} for such a label stands if the row's votes are legal"
    return facts, found


def _decoded(classifier: Any) -> tuple[str, int]:
    """Say which rules hold because each prediction is decoded, and count them."""
    balls = balls_of(classifier)
    clauses = classifier.graph_.clauses
    by_inference = balls_behind_network(classifier) is None if balls is None else balls.method.by_inference
    if by_inference or classifier.threshold_ is not None:
        rules = rules_of(classifier.graph_).sparsest
        count = len(rules.implications) + len(rules.rivals) + len(clauses)
        return f"keeps every rule, {count:,} in all, by choosing each prediction among the legal sets", count
    named = abridged([f"[{clause_text(clause)}]" for clause in clauses], _MAX_NAMED)
    return f"keeps {counted(len(clauses), 'clause')}, which the balls do not prove: {named}", len(clauses)


def _of_crf(crf: CRFPredictor) -> tuple[dict[str, str], dict[str, Any]]:
    solution = crf.solution
    bound = "no bound, since some labels were unknown"
    if solution.gap is not None:
        bound = f"lower bound {solution.lower_bound:.7g}, gap {solution.gap:.1e}"
    scope = f", the heavy columns among the words scaled by {crf.heavy_scale:g}" if crf.heavy_scale != 1 else ""
    facts = {
        "Setting": f"conditional random field{scope}, regularization {crf.regularization!r}",
        "Solution": f"{solution.status.value}, objective {solution.objective:.7g}, {bound}",
    }
    settings = _SETTINGS | {"regularization": crf.regularization}
    return facts, {"method": "crf", "settings": settings, "solution": solution.to_dict()}


def _of_network(predictor: NeuralPredictor) -> tuple[dict[str, str], dict[str, Any]]:
    training = predictor.training
    head = "balls" if isinstance(predictor.output, BallOutput) else "crf"
    n_networks = len(predictor.network.members)
    choice = f"chosen in {counted(len(training.trials), 'trial')}" if training.trials else "no trials"
    ending = f"stopped short ({training.stopped.value})" if training.stopped else "finished"
    facts = {
        "Setting": f"{counted(n_networks, 'network')} with head {head}: {training.recipe}",
        "Training": f"{choice}, {ending}; no gap is certified, since the problem is not convex",
    }
    settings = _SETTINGS | as_record(training.recipe) | {"head": head, "n_networks": n_networks}
    record = {"trials": as_record(training.trials), "stopped": training.stopped and training.stopped.value}
    return facts, {"method": "neural", "settings": settings, "solution": None, "training": record}


def _of_inference(estimator: Any) -> tuple[dict[str, str], dict[str, Any]]:
    name = type(default_logistic_regression() if estimator is None else estimator).__name__
    found = {"method": "inference", "settings": _SETTINGS | {"estimator": name}, "solution": None}
    return {"Setting": f"inference on the scores of {name}"}, found


def _of_balls(balls: BallPredictor, loss_margin: Margin) -> tuple[dict[str, str], dict[str, Any]]:
    method = balls.method
    solution = balls.solution
    settings = {
        "loss": method.loss,
        "loss_margin": as_record(loss_margin),
        "constraints": method.constraints,
        "regularization": balls.regularization,
        "stretch": balls.stretch,
        "estimator": method.wraps,
    }
    margin = f" at {margin_text(loss_margin)}" if loss_margin != 1 else ""
    wrapping = f", wrapping {method.wraps}" if method.wraps else ""
    stretch = f", stretch {balls.stretch:g}" if balls.stretch != 1 else ""
    facts = {
        "Setting": f"{method.loss} loss{margin}, {method.constraints or 'no'} constraints, "
        f"regularization {balls.regularization:.4g}{stretch}{wrapping}",
        "Solution": f"{solution.status.value}, objective {solution.objective:.7g}, "
        f"lower bound {solution.lower_bound:.7g}, gap {solution.gap:.1e}, rank {solution.rank}",
    }
    return facts, {"method": "balls", "settings": settings, "solution": solution.to_dict()}
