"""What a model from a file must satisfy before it is used: the type of each field, each array's shape, and ranges.

Each check raises `InvalidField` with the name of the field that fails it.
"""

import math
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np
from scipy import sparse

from hexembed.decisions.beliefs import as_threshold, check_cutoffs
from hexembed.estimators.calibration import Curve, OverLabels, OverPaths, OverSets
from hexembed.estimators.fitted.predictors import BallPredictor, CRFPredictor, InferencePredictor
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.fitted.scorers import FamilyScorer, LinearScorer, PathScorer
from hexembed.estimators.inputs.training_set import is_taxonomy
from hexembed.estimators.kinds import is_linear
from hexembed.estimators.neural.network import CRFOutput, NeuralPredictor
from hexembed.features.encoding import Encoding
from hexembed.io.records import require
from hexmodel.arrays import Bools, Floats, Ints
from hexmodel.balls.model import ScoreModel
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.graph.violations import refuse_contradictions
from hexmodel.margins import per_label

_DTYPES = {Floats: np.float64, Ints: np.int64, Bools: np.bool_}


def check_type(value: Any, annotation: Any, name: str) -> None:
    """Check a value against an annotation, and each field of a record against its own. Numbers must be finite."""
    require(_has_type(value, annotation), name)
    for item in value if isinstance(value, tuple) else [value]:
        if isinstance(item, tuple):
            check_type(item, Any, name)
        elif is_dataclass(item):
            for field in fields(item):
                check_type(getattr(item, field.name), field.type, field.name)


def _has_type(value: Any, annotation: Any) -> bool:
    if annotation is float:
        return type(value) in (float, int) and math.isfinite(value)
    if annotation in (bool, int, str):
        return type(value) is annotation
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        return any(_has_type(value, member) for member in get_args(annotation))
    if origin in (list, tuple):
        item_type = get_args(annotation)[0]
        return type(value) is origin and all(_has_type(item, item_type) for item in value)
    if annotation in _DTYPES:
        return isinstance(value, np.ndarray) and value.dtype == _DTYPES[annotation] and bool(np.isfinite(value).all())
    if annotation is Any or origin or getattr(annotation, "_is_protocol", False):  # The checks below say what fits.
        return True
    return isinstance(value, annotation)


def check_fitted(fitted: Fitted) -> None:
    """Check a classifier's record."""
    check_type(fitted, Fitted, "fitted")
    layout, predictor, graph = fitted.layout, fitted.predictor, fitted.layout.graph
    n_features = layout.n_features or 0
    require(n_features > 0, "n_features")
    _check_graph(graph)
    _check_shapes(layout, classes=[len(graph)])
    require(set(map(type, layout.classes.tolist())) <= {str, int, float, bool}, "classes")
    if layout.feature_names is not None:
        _check_shapes(layout, feature_names=[n_features])
        check_type(layout.feature_names.tolist(), list[str], "feature_names")

    _check_shapes(fitted, frequencies=[len(graph)])
    require(((fitted.frequencies >= 0) & (fitted.frequencies <= 1)).all(), "frequencies")
    check_cutoffs(None, fitted.decision.back_off)
    if fitted.decision.threshold is not None:
        as_threshold(fitted.decision.threshold, graph, "threshold")
    estimator = fitted.settings.get("estimator")
    require(isinstance(estimator, str | None) or is_linear(estimator), "estimator")

    if isinstance(predictor, BallPredictor):
        _check_balls(predictor, n_features, graph)
    elif isinstance(predictor, InferencePredictor):
        _check_scorer(predictor.scorer, n_features, graph)
        _check_probabilities(predictor, 0, graph)
    elif isinstance(predictor, CRFPredictor):
        _check_crf(predictor, n_features, graph)
    elif isinstance(predictor, NeuralPredictor):
        _check_network(predictor, n_features, graph)


def _check_graph(graph: LabelGraph) -> None:
    """Refuse the rules that `LabelGraph` would. The codec has seen that they are about the graph's labels."""
    rules = rules_of(graph)
    first, second = rules.rivals.pairs.T
    require((first != second).all(), "exclusions")
    require(all((A or B) and set(A).isdisjoint(B) for A, B in rules.clauses), "clauses")
    refuse_contradictions(rules, graph.labels)


def _check_summed(summed: LabelGraph | None, graph: LabelGraph) -> None:
    if summed is not None:
        require(summed.labels == graph.labels, "summed")
        _check_graph(summed)


def _check_balls(balls: BallPredictor, n_features: int, graph: LabelGraph) -> None:
    n_labels, model, method = len(graph), balls.solution.model, balls.method
    require(balls.solution.constrained == (method.constraints is not None), "constrained")
    require((balls.scorer is None) == (method.wraps is None), "wraps")
    require(np.min(per_label(method.margin, n_labels)) >= 0, "margin")
    _check_shapes(balls, pivot=[model.rank], trusted=[n_labels])
    if balls.scorer is None:
        require(not method.keeps_legal_votes, "keeps_legal_votes")
        _check_model(model, n_features, n_labels)
        _check_probabilities(balls, model.rank, graph)
    else:
        _check_scorer(balls.scorer, n_features, graph)
        _check_model(model, n_labels, n_labels)
        _check_probabilities(balls, 0, graph)
    if (psi := balls.label_features) is not None:
        width = psi.values.shape[-1]
        _check_shapes(psi, values=[n_labels, width])
        _check_shapes(model, V=[width, model.rank])
        require(len(set(psi.columns)) == len(psi.columns) and len(psi.columns) in (0, width), "columns")


def _check_model(model: ScoreModel, n_inputs: int, n_labels: int) -> None:
    """A `ScoreModel` checks for itself that its other arrays agree with these."""
    _check_shapes(model, U=[n_inputs, model.rank], gamma=[n_labels])


def _check_scorer(scorer: Any, n_features: int, graph: LabelGraph) -> None:
    if isinstance(scorer, PathScorer):
        n_classes = _count_labels(scorer.labels, graph, "labels")
        _count_labels(scorer.ends, graph, "ends")
        _check_linear(scorer.classes, n_features, n_classes)
        _check_curve(scorer.curve, n_classes)
        _check_shapes(scorer, labels_of_classes=[n_classes, len(graph)])
    else:
        _check_linear(scorer, n_features, len(graph))
    if isinstance(scorer, FamilyScorer):
        require(scorer.graph == graph and is_taxonomy(graph), "graph")
        require(sparse.issparse(scorer.coef), "coef")
        require(scorer.stretch > 0, "stretch")


def _check_linear(scorer: Any, n_features: int, n_columns: int) -> None:
    require(isinstance(scorer, LinearScorer), "scorer")
    _check_shapes(scorer, coef=[n_features, n_columns], intercept=[n_columns])


def _check_probabilities(predictor: BallPredictor | InferencePredictor, rank: int, graph: LabelGraph) -> None:
    n_labels, distribution = len(graph), predictor.distribution
    _check_shapes(predictor.link, slope=[n_labels], intercept=[n_labels], tilt=[rank, n_labels])
    require((predictor.link.slope > 0).all(), "slope")
    require(isinstance(distribution, OverPaths | OverSets) or not graph.clauses, "distribution")
    if isinstance(distribution, OverPaths):
        _count_labels(distribution.ends, graph, "ends")
    if isinstance(distribution, OverLabels | OverSets):
        _check_curve(distribution.curve, n_labels)
    if isinstance(distribution, OverSets):
        _check_summed(distribution.summed, graph)


def _check_curve(curve: Curve, n_columns: int) -> None:
    n_knots = curve.knots.size
    _check_shapes(curve, knots=[n_knots], slopes=[n_knots + 1, n_columns], intercepts=[n_columns])
    require((np.diff(curve.knots) >= 0).all(), "knots")
    require((curve.slopes > 0).all(), "slopes")


def _check_crf(crf: CRFPredictor, n_features: int, graph: LabelGraph) -> None:
    _check_scorer(crf.scorer, n_features, graph)
    _check_summed(crf.summed, graph)
    if (rescaling := crf.rescaling) is not None:
        _check_shapes(rescaling, mean=[len(graph)])
        require(rescaling.typical > 0 and rescaling.stretch > 0 and -1 < rescaling.power <= 0, "rescaling")
    if (tempering := crf.tempering) is not None:
        require(tempering.scale > 0 and 0 <= tempering.power <= 1, "tempering")


def _check_network(predictor: NeuralPredictor, n_features: int, graph: LabelGraph) -> None:
    network, output, widths = predictor.network, predictor.output, predictor.training.recipe.hidden_layer_sizes
    _check_shapes(network.scaling, mean=[n_features], scale=[n_features])
    require((network.scaling.scale >= 0).all(), "scale")
    require(widths and {len(layers) for layers in network.members} == {len(widths)}, "members")
    for layers in network.members:
        for layer, n_inputs, width in zip(layers, (n_features, *widths), widths, strict=False):
            _check_shapes(layer, weights=[n_inputs, width], bias=[width])
    if isinstance(output, CRFOutput):
        _check_shapes(output.linear, weights=[network.width, len(graph)], bias=[len(graph)])
        _check_summed(output.summed, graph)
    else:
        _check_model(output.model, network.width, len(graph))
        require(output.temperature > 0, "temperature")


def check_encoding(encoding: Encoding, names: tuple[str, ...]) -> None:
    """Check what an encoder has learnt from columns with these names, or with none."""
    check_type(encoding, Encoding, "encoding")
    check_type(names, tuple[str, ...], "names")
    numbers = encoding.numbers
    require(numbers.count >= 0 and encoding.n_inputs > 0, "count")
    require(len(names) in (0, encoding.n_inputs), "names")
    require(len(numbers.fill) == numbers.count or not (numbers.standardise or numbers.fill), "fill")
    require(len(numbers.scale) == (numbers.count if numbers.standardise else 0), "scale")
    if numbers.kept is not None:
        require(not (numbers.standardise or encoding.terms), "kept")
        require(numbers.kept and numbers.kept == sorted({k for k in numbers.kept if 0 <= k < numbers.count}), "kept")
    for column in encoding.terms:
        check_type(column, Any, "terms")
        require(len(set(column.terms)) == len(column.terms) == len(column.weights), "terms")
        require(len(column.ngram_range) == 2 and 1 <= column.ngram_range[0] <= column.ngram_range[1], "ngram_range")
    places = encoding.string_columns
    require(places == sorted({place for place in places if 0 <= place < encoding.n_inputs}), "column")
    if (embedding := encoding.embedding) is not None:
        texts = [column.column for column in encoding.terms if column.is_text]
        require(texts and sorted(embedding.columns) == texts, "columns")
        require(len(embedding.mean) == len(embedding.probe) > 0, "mean")
        require(all(len(row) == len(embedding.mean) for row in embedding.damping), "damping")
        require(embedding.name.strip(), "name")


def _check_shapes(record: Any, **shapes: list[int]) -> None:
    """Check that these fields are arrays of these shapes. The entries of a sparse one must be finite too."""
    for name, shape in shapes.items():
        array = getattr(record, name)
        require(getattr(array, "shape", None) == tuple(shape), name)
        require(not sparse.issparse(array) or np.isfinite(array.data).all(), name)


def _count_labels(labels: Ints, graph: LabelGraph, name: str) -> int:
    """Check that these are the numbers of some labels, and return how many they are."""
    require(labels.ndim == 1 and len(labels) and ((labels >= 0) & (labels < len(graph))).all(), name)
    return len(labels)
