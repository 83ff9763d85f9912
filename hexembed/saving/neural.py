"""What a `NeuralClassifier` has learnt, as plain values and arrays."""

import numpy as np

from hexembed.estimators.neural.network import Dense, Network, Scaling
from hexembed.estimators.neural.predictor import BallOutput, CRFOutput, NeuralPredictor
from hexembed.estimators.neural.recipe import Recipe, Training, Trial
from hexembed.io.records import as_record, require
from hexembed.saving.contents import Contents
from hexembed.saving.graph import part_state, restore_part
from hexembed.saving.migrations import Arrays, Record
from hexmodel.balls.model import ScoreModel
from hexmodel.solution import Status


def neural_state(predictor: NeuralPredictor) -> tuple[Record, Arrays]:
    """Return what `restore_neural` needs."""
    network = predictor.network
    training = predictor.training
    record, arrays = _output_state(predictor.output)
    record |= {
        "recipe": as_record(training.recipe),
        "trials": as_record(training.trials),
        "stopped": training.stopped and training.stopped.value,
        "n_networks": len(network.members),
        "is_wide": network.scaling.is_wide,
    }
    arrays |= {"feature_mean": network.scaling.mean, "feature_scale": network.scaling.scale}
    for number, layers in enumerate(network.members):
        for depth, layer in enumerate(layers):
            # They were trained in float32, so nothing is lost.
            arrays[f"weights_{number}_{depth}"] = layer.weights.astype(np.float32)
            arrays[f"bias_{number}_{depth}"] = layer.bias
    return record, arrays


def restore_neural(contents: Contents, n_features: int, n_labels: int) -> NeuralPredictor:
    """Check what `neural_state` returned, and rebuild the predictor."""
    recipe = contents.value("recipe", Recipe)
    stopped = contents.value("stopped", str | None)
    training = Training(
        recipe, contents.value("trials", tuple[Trial, ...]), None if stopped is None else Status(stopped)
    )
    mean, scale = (contents.array(name, n_features) for name in ("feature_mean", "feature_scale"))
    require((scale >= 0).all(), "feature_scale")
    require(recipe.hidden_layer_sizes, "hidden_layer_sizes")
    require((count := contents.value("n_networks", int)) > 0, "n_networks")
    members = tuple(_layers(contents, number, n_features, recipe.hidden_layer_sizes) for number in range(count))
    network = Network(Scaling(mean, scale, contents.value("is_wide", bool)), members)
    return NeuralPredictor(network, _output(contents, network.width, n_labels), training)


def _layers(contents: Contents, number: int, n_features: int, widths: tuple[int, ...]) -> tuple[Dense, ...]:
    shapes = enumerate(zip((n_features, *widths), widths, strict=False))
    return tuple(
        Dense(contents.array(f"weights_{number}_{depth}", *shape), contents.array(f"bias_{number}_{depth}", shape[1]))
        for depth, shape in shapes
    )


def _output_state(output: CRFOutput | BallOutput) -> tuple[Record, Arrays]:
    if isinstance(output, CRFOutput):
        record, arrays = part_state(output.summed)
        return record | {"head": "crf"}, arrays | {"coef": output.linear.weights, "intercept": output.linear.bias}
    arrays = {name: getattr(output.model, name) for name in ("U", "offset", "centers", "gamma")}
    return {"head": "balls", "temperature": output.temperature}, arrays


def _output(contents: Contents, width: int, n_labels: int) -> CRFOutput | BallOutput:
    head = contents.value("head", str)
    if head == "crf":
        linear = Dense(contents.array("coef", width, n_labels), contents.array("intercept", n_labels))
        return CRFOutput(linear, restore_part(contents))
    require(head == "balls", "head")
    require((temperature := contents.value("temperature", float)) > 0, "temperature")
    U = contents.array("U", width, None)
    rank = U.shape[1]
    centers, gamma = contents.array("centers", n_labels, rank), contents.array("gamma", n_labels)
    return BallOutput(ScoreModel(U, centers, gamma, offset=contents.array("offset", rank)), temperature)
