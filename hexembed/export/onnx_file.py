"""The whole file: its input, its outputs and what it says of them."""

import json
import warnings
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper
from sklearn import pipeline

from hexembed import __version__
from hexembed.decisions.coherence import SURE
from hexembed.estimators.fitted.evidence import numbered_features
from hexembed.estimators.fitted.record import Fitted, fitted_of
from hexembed.estimators.fitted.scorers import is_numeric
from hexembed.estimators.pipeline import Pipeline, feature_names_of
from hexembed.export.coherence import as_probabilities, below_ancestors
from hexembed.export.decisions import decide
from hexembed.export.features import as_given, encode, obstacle_to_words, word_pattern
from hexembed.export.predictors import OUTPUTS
from hexembed.export.tensors import Tensor, Writer, tensor_type
from hexembed.export.trial import try_out
from hexembed.features.encoder import FeatureEncoder, encoding_of
from hexembed.features.encoding import MANY_COLUMNS, Encoding
from hexembed.io.source import level_of_caller
from hexembed.saving.codec import PREDICTORS
from hexmodel.errors import InputError
from hexmodel.files import FilePath, replacing, try_replacing
from hexmodel.graph import LabelGraph, rules_of

#: The first that can split strings, and the format that came with them.
_OPERATOR_SETS = {"": 20, "ai.onnx.ml": 4}
_IR_VERSION = 9
#: The file takes so many rows at a time, so that its working memory does not grow with their number.
_ROWS_AT_ONCE = 32


def write(model: Any, path: FilePath) -> None:
    """Do what `export_onnx` says."""
    try_replacing(path)
    encoding, classifier = _parts(model)
    if model.n_features_in_ > MANY_COLUMNS:
        raise InputError(
            f"The file takes dense rows, and {model.n_features_in_:,} columns are past the limit of {MANY_COLUMNS:,}. "
            "Fit a FeatureEncoder first, which keeps the columns in use, and export the classifier alone: model[-1]."
        )
    if encoding is not None and (obstacle := obstacle_to_words(encoding)):
        warnings.warn(
            f"The encoder has {obstacle}, and is left out. The file takes the encoded features, model[0].transform(X).",
            stacklevel=level_of_caller(),
        )
        columns, encoding = feature_names_of(model), None
    else:
        columns = _input_names(model, classifier.n_features_in_ if encoding is None else encoding.n_inputs)
    proto = _model_proto(fitted_of(classifier), encoding, len(columns))
    described = {"columns": columns, **_labels_and_rules(classifier.graph_), **_of_text(encoding, columns)}
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in described.items()})
    content = proto.SerializeToString()
    try_out(content, classifier, encoding)
    with replacing(path) as stream:
        stream.write(content)


def _parts(model: Any) -> tuple[Encoding | None, Any]:
    """The encoding, if there is one, and the classifier. A subclass is refused, since it may predict otherwise."""
    parts = [part for _, part in model.steps] if type(model) in (pipeline.Pipeline, Pipeline) else [model]
    *encoders, classifier = parts
    if type(classifier) not in PREDICTORS or list(map(type, encoders)) not in ([], [FeatureEncoder]):
        raise InputError(
            "export_onnx takes one of hexembed's classifiers, alone or in a pipeline behind a FeatureEncoder; got "
            f"{' and '.join(type(part).__name__ for part in parts)}. Export the classifier alone: a pipeline's "
            "model[-1], or a search's best_estimator_."
        )
    if not all(part.__sklearn_is_fitted__() for part in parts):
        raise InputError("The model is not fitted. Call fit before export_onnx.")
    if not classifier.multilabel_:
        raise InputError("The model has no graph and one class a row, and is not exported. Fit it under a graph.")
    if not is_numeric(fitted_of(classifier).predictor.scorer):
        raise InputError(
            f"A wrapped {type(classifier.estimator).__name__} cannot be exported. Wrap a plain linear classifier, "
            "such as LinearSVC or LogisticRegression."
        )
    return encoding_of(encoders[0]) if encoders else None, classifier


def _input_names(model: Any, count: int) -> list[str]:
    in_file = model.schema_.features if hasattr(model, "schema_") else ()
    return list(getattr(model, "feature_names_in_", in_file)) or numbered_features(count)


def _labels_and_rules(graph: LabelGraph) -> dict[str, Any]:
    """The rules are the keyword arguments of `LabelGraph`."""
    groups = [[graph.labels[label] for label in group] for group in rules_of(graph).rivals.cliques()]
    return {"labels": graph.labels, "rules": {"implies": graph.implies, "excludes": groups, "clauses": graph.clauses}}


def _of_text(encoding: Encoding | None, columns: list[str]) -> dict[str, Any]:
    if encoding is None or not (texts := [column for column in encoding.terms if column.is_text]):
        return {}
    return {"text_columns": [columns[text.column] for text in texts], "word_pattern": word_pattern(texts[0])}


def _model_proto(fitted: Fitted, encoding: Encoding | None, n_columns: int) -> ModelProto:
    graph = fitted.layout.graph

    def predict(X: Tensor) -> list[Tensor]:
        features = as_given(X, n_columns) if encoding is None else encode(X, encoding)
        outputs = OUTPUTS[type(fitted.predictor)](fitted.predictor, features, graph)
        probabilities = below_ancestors(as_probabilities(outputs.log_odds.finite(nan=-SURE)), graph)
        labels = decide(fitted.decision, outputs.decide, probabilities, graph).cast(TensorProto.INT64)
        return [labels.transposed(), probabilities.transposed()]

    writer = Writer()
    given = TensorProto.STRING if encoding is not None and encoding.terms else TensorProto.DOUBLE
    types = {"labels": TensorProto.INT64, "probabilities": TensorProto.DOUBLE}
    batches = Tensor(writer, "X").op("SplitToSequence", _ROWS_AT_ONCE)
    answers = writer.node("SequenceMap", [batches], 2, body=writer.body(predict, tensor_type(given, 2)))
    for name, parts in zip(types, answers, strict=True):
        no_rows = np.zeros((0, len(graph)), helper.tensor_dtype_to_np_dtype(types[name]))
        never_empty = parts.op("SequenceInsert", no_rows)
        writer.nodes.append(helper.make_node("ConcatFromSequence", [never_empty.name], [name], axis=0))
    inputs = [helper.make_tensor_value_info("X", given, ["rows", n_columns])]
    outputs = [helper.make_tensor_value_info(name, kind, ["rows", len(graph)]) for name, kind in types.items()]
    return helper.make_model(
        helper.make_graph(writer.nodes, "hexembed", inputs, outputs, list(writer.constants.values())),
        opset_imports=[helper.make_opsetid(*pair) for pair in _OPERATOR_SETS.items()],
        ir_version=_IR_VERSION,
        producer_name="hexembed",
        producer_version=__version__,
    )
