"""All that opens what the two releases stored: files of formats 1 and 2, and pickles that name classes by module.

It builds today's records. Those from a file are then checked like any others.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from hexembed.data.schema import Schema
from hexembed.estimators.calibration import Curve, Link, OverLabels, OverPaths, OverSets, Rescaling
from hexembed.estimators.fitted.predictors import (
    BallPredictor,
    CRFPredictor,
    CRFSolution,
    InferencePredictor,
    Method,
    Tempering,
)
from hexembed.estimators.fitted.record import Fitted, fitted_of, has_record, set_record, settings_of
from hexembed.estimators.fitted.scorers import FamilyOdds, FamilyScorer, LinearScorer, PathScorer
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.inputs.training_set import Layout
from hexembed.estimators.neural.network import BallOutput, CRFOutput, Dense, Network, NeuralPredictor, Scaling
from hexembed.estimators.neural.search import Recipe, Training, Trial
from hexembed.estimators.wrapping.by_class import NoChoice
from hexembed.features.encoder import FeatureEncoder
from hexembed.features.encoding import Encoding, NumericColumns, TermColumn
from hexembed.io.records import as_type, from_record, require
from hexembed.saving.codec import BUILDERS, ESTIMATORS, PREDICTORS, RECORDS, Arrays
from hexmodel.balls.model import ScoreModel
from hexmodel.balls.proof import Proof
from hexmodel.constraints import ConstraintRows, Inequality, PaperConstraints
from hexmodel.graph import LabelGraph
from hexmodel.graph.label_graph import NamedPairs
from hexmodel.graph.rules import Rules
from hexmodel.losses.structured_hinge import StructuredHinge
from hexmodel.rows.blocks import Block, Blocks
from hexmodel.solution import Progress, Solution, Status

#: Files up to this version are read here.
LAST_FLAT_VERSION = 2

#: The releases lacked these settings, and did as these values say.
_LATER_SETTINGS = {"decision": "map", "exactly_one": False}
#: All that a fit of release 0.1.0 could set on a classifier, also one that failed halfway.
_LOOSE_ATTRIBUTES = (
    *("n_features_in_", "feature_names_in_", "graph_", "classes_", "multilabel_", "label_frequencies_"),
    *("estimator_", "link_", "solution_", "model_", "regularization_", "stretch_", "_pivot", "_trusted"),
)


def released_class(module: str, name: str) -> Any:
    """Return what a released pickle means by a name that `pickling.RELEASED` lists.

    Classes that are no part of an estimator are imported only here, so that opening a model does not wait for them.
    """
    if module.startswith("hexembed.nn."):
        from hexembed.nn.ball_head import Balls, Group
        from hexembed.nn.crf_head import TensorCircuit, TensorLayer
        from hexembed.nn.rules import Segments

        return _by_name(Balls, Group, TensorCircuit, TensorLayer, Segments)[name]
    if module == "hexembed.files.dataset":
        from hexembed.data.dataset import Dataset

        return Dataset
    renamed = {"_Numbers": NumericColumns, "_Terms": TermColumn, "_NoChoice": NoChoice}
    others = _by_name(Proof, Rules, NamedPairs, ConstraintRows, Inequality, StructuredHinge, Block, Blocks)
    return (ESTIMATORS | _by_name(*RECORDS) | renamed | others)[name]


def _by_name(*classes: type) -> dict[str, type]:
    return {kind.__name__: kind for kind in classes}


def upgrade(estimator: Any) -> None:
    """Bring an estimator that was just unpickled up to date, if it is of a release."""
    state = vars(estimator)
    if isinstance(estimator, FeatureEncoder):
        if "_sparse" in state:  # release 0.1.0 kept the encoding's parts apart
            state["_encoding"] = Encoding(state.pop("_numbers"), state.pop("_terms"), state.pop("_sparse"))
        return
    if isinstance(estimator, tuple(PREDICTORS)):
        loose = {name: state.pop(name) for name in _LOOSE_ATTRIBUTES if name in state}
        if "link_" in loose:  # only a fit that succeeded set it
            set_record(estimator, _of_loose_attributes(loose, settings_of(estimator)))
        if has_record(estimator):
            _add_later_settings(fitted_of(estimator).settings, type(estimator))


def _add_later_settings(settings: dict[str, Any], kind: type) -> None:
    for name in _LATER_SETTINGS.keys() & inspect.signature(kind).parameters.keys():
        settings.setdefault(name, _LATER_SETTINGS[name])


def _of_loose_attributes(loose: dict[str, Any], settings: dict[str, Any]) -> Fitted:
    """The record of a pickled classifier of release 0.1.0."""
    layout = Layout(
        n_features=loose.get("n_features_in_"),
        feature_names=loose.get("feature_names_in_"),
        graph=loose["graph_"],
        classes=loose["classes_"],
        multilabel=loose["multilabel_"],
    )
    predictor: Any = InferencePredictor(loose["estimator_"], loose["link_"])
    if "solution_" in loose:
        predictor = BallPredictor(
            method=_method_of(settings, loose["solution_"].constrained, loose["estimator_"] is not None),
            solution=loose["solution_"],
            regularization=loose["regularization_"],
            model=loose["model_"],
            stretch=loose["stretch_"],
            pivot=loose["_pivot"],
            link=loose["link_"],
            scorer=loose["estimator_"],
            trusted=loose.get("_trusted", np.zeros(len(layout.graph), dtype=bool)),
        )
    return Fitted(settings=settings, layout=layout, frequencies=loose["label_frequencies_"], predictor=predictor)


def _method_of(settings: dict[str, Any], constrained: bool, is_wrapped: bool) -> Method:
    """Release 0.1.0, and so format 1, left it to the settings how the balls were trained."""
    loss, family = settings.get("loss", "smooth_hinge"), settings.get("constraints")
    family = PaperConstraints() if family == "paper" else family
    name = "paper" if isinstance(family, PaperConstraints) else "tangent"
    wraps = "a classifier" if settings.get("estimator") is None else type(settings["estimator"]).__name__
    return Method(
        loss=loss,
        constraints=name if constrained else None,
        margin=getattr(family, "margin", 0.0) if constrained else 0.0,
        by_inference=loss == "structured_hinge" and not constrained,
        wraps=wraps if is_wrapped else None,
    )


def released_contents(version: int, record: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Return what `decode` would, for a file of format 1 or 2."""
    classifier, encoder, schema = record["classifier"], record["encoder"], record["schema"]
    if version == 1:
        classifier |= {"clauses": [], "distribution": None}
    if version == 1 and encoder is not None:
        encoder["settings"] = {"ngram_range": [1, 1], "min_df": 1}
        for column in encoder["terms"]:
            column.update(ngram_range=[1, 1], split_unspaced=False)
    fitted = _FlatClassifier(version, classifier, arrays).fitted()
    return {
        "steps": as_type(record["steps"], tuple[str, ...] | None, "steps"),
        "classifier": {"kind": classifier["kind"], "labels": fitted.layout.graph.labels, "fitted": fitted},
        "encoder": None if encoder is None else _encoder_contents(**encoder),
        "schema": None if schema is None else Schema(**schema),
    }


def _encoder_contents(names: Any, settings: Any, text_settings: Any = None, **encoding: Any) -> dict[str, Any]:
    encoding = encoding | {"numbers": {"kept": None} | encoding["numbers"]}
    return {
        "names": as_type(names, tuple[str, ...], "names"),
        "settings": settings | {"ngram_range": tuple(settings["ngram_range"])} | (text_settings or {}),
        "encoding": from_record(Encoding, {"embedding": None} | encoding),
    }


def _setting(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return dict(value["items"])
    return BUILDERS[value["class"]](**{name: _setting(item) for name, item in value["settings"].items()})


def _progress(*row: Any) -> Progress:
    """A row of a file's array "history"."""
    names = ("iteration", "seconds", "objective", "lower_bound", "estimated_gap", "violation", "rank")
    figures = dict(zip(names, row, strict=True))
    figures.update(iteration=int(figures["iteration"]), rank=int(figures["rank"]))
    return Progress(**figures)


class _FlatClassifier:
    """A classifier as formats 1 and 2 have it: all its values in one record, and all its arrays in one list."""

    def __init__(self, version: int, values: dict[str, Any], arrays: Arrays) -> None:
        self.version = version
        self.values = values
        self.arrays = arrays
        self.graph = self._graph("", values.get("aliases", ()), values.get("obsolete", ()))
        self.summed = self._graph("summed_", (), ()) if "summed_implications" in arrays else None
        self.settings = {name: _setting(value) for name, value in values["settings"].items()}

    def fitted(self) -> Fitted:
        kind, classes, names = self.values["kind"], self.values["classes"], self.values["feature_names"]
        layout = Layout(
            n_features=self.values["n_features"],
            feature_names=np.array(names, dtype=object) if names else None,
            graph=self.graph,
            classes=np.arange(len(self.graph)) if classes is None else np.array(classes),
            multilabel=classes is None,
        )
        predictors: dict[str, Callable[[], Any]] = {
            "HexClassifier": self._balls,
            "InferenceClassifier": self._inference,
            "CRFClassifier": self._crf,
            "NeuralClassifier": self._neural,
        }
        settings = self.settings | {"graph": self.graph if self.values["has_graph"] else None}
        _add_later_settings(settings, ESTIMATORS[kind])
        return Fitted(
            settings=settings, layout=layout, frequencies=self.arrays["frequencies"], predictor=predictors[kind]()
        )

    def _graph(self, prefix: str, aliases: Any, obsolete: Any) -> LabelGraph:
        return BUILDERS["LabelGraph"](
            labels=self.values["labels"],
            implications=self.arrays[f"{prefix}implications"],
            exclusions=self.arrays[f"{prefix}exclusions"],
            groups=self.arrays.get(f"{prefix}groups"),
            clauses=self.values[f"{prefix}clauses"],
            aliases=aliases,
            obsolete=obsolete,
        )

    def _balls(self) -> BallPredictor:
        values, arrays, figures = self.values, self.arrays, self.values["solution"]
        model = self._model()
        require(figures["has_offset"] == (model.offset is not None), "offset")
        is_wrapped = "coef" in arrays
        if self.version == 1:
            method = _method_of(self.settings, self.settings.get("constraints", "tangent") is not None, is_wrapped)
        else:
            method = from_record(Method, values["method"])
        label_features = None
        if "label_features" in arrays:
            label_features = LabelFeatures(arrays["label_features"], tuple(values["label_feature_names"]))
        return BallPredictor(
            method=method,
            solution=Solution(
                model=model, constrained=figures["constrained"], solver=figures.get("solver"), **self._figures()
            ),
            regularization=values["regularization"],
            model=model,
            stretch=values.get("stretch", 1.0),
            pivot=arrays["pivot"] if "stretch" in values else np.zeros(model.rank),
            link=self._link(0 if is_wrapped else model.rank),
            scorer=self._scorer(FamilyOdds) if is_wrapped else None,
            trusted=arrays.get("trusted", np.zeros(len(self.graph))) != 0,
            distribution=self._distribution(),
            label_features=label_features,
        )

    def _inference(self) -> InferencePredictor:
        return InferencePredictor(self._scorer(FamilyOdds), self._link(0), self._distribution())

    def _crf(self) -> CRFPredictor:
        rescaling, tempering = self.values["rescaling"], self.values["tempering"]
        return CRFPredictor(
            scorer=self._scorer(FamilyScorer),
            rescaling=None if rescaling is None else Rescaling(mean=self.arrays["mean_scores"], **rescaling),
            tempering=None if tempering is None else Tempering(**tempering),
            summed=self.summed,
            solution=CRFSolution(**self._figures()),
            regularization=self.values["regularization"],
        )

    def _neural(self) -> NeuralPredictor:
        values, arrays = self.values, self.arrays
        recipe = from_record(Recipe, values["recipe"])
        stopped = None if values["stopped"] is None else Status(values["stopped"])
        training = Training(recipe, as_type(values["trials"], tuple[Trial, ...], "trials"), stopped)
        require(depths := range(len(recipe.hidden_layer_sizes)), "hidden_layer_sizes")
        members = tuple(
            tuple(Dense(arrays[f"weights_{number}_{depth}"], arrays[f"bias_{number}_{depth}"]) for depth in depths)
            for number in range(values["n_networks"])
        )
        network = Network(Scaling(arrays["feature_mean"], arrays["feature_scale"], values["is_wide"]), members)
        if values["head"] == "balls":
            return NeuralPredictor(network, BallOutput(self._model(), values["temperature"]), training)
        return NeuralPredictor(network, CRFOutput(Dense(arrays["coef"], arrays["intercept"]), self.summed), training)

    def _model(self) -> ScoreModel:
        arrays = self.arrays
        return ScoreModel(
            arrays["U"], arrays["centers"], arrays["gamma"], offset=arrays.get("offset"), V=arrays.get("V")
        )

    def _figures(self) -> dict[str, Any]:
        """What a `Solution` and a `CRFSolution` share."""
        figures = self.values["solution"]
        return {
            "status": Status(figures["status"]),
            "objective": figures["objective"],
            "lower_bound": figures["lower_bound"],
            "history": tuple(_progress(*row) for row in self.arrays["history"].tolist()),
        }

    def _scorer(self, by_family: type[FamilyScorer]) -> Any:
        arrays = self.arrays
        if "coef_starts" in arrays:
            shape = self.values["n_features"], len(self.graph)
            coef = BUILDERS["sparse"](arrays["coef"], arrays["coef_labels"], arrays["coef_starts"], shape)
            return by_family(coef, arrays["intercept"], self.graph, arrays["family_stretch"].item())
        linear = LinearScorer(arrays["coef"], arrays["intercept"])
        if self.values.get("distribution") != "paths":
            return linear
        labels = arrays["class_labels"]
        require(((labels >= 0) & (labels < len(self.graph))).all(), "class_labels")
        return PathScorer.over(self.graph, linear, labels, self._curve())

    def _link(self, rank: int) -> Link:
        tilt = self.arrays.get("link_tilt", np.zeros((rank, len(self.graph))))
        return Link(self.arrays["link_slope"], self.arrays["link_intercept"], tilt)

    def _distribution(self) -> OverLabels | OverSets | OverPaths | None:
        name = self.values["distribution"]
        if name == "paths":
            return OverPaths(self.arrays["ends"])
        if name == "sets":
            return OverSets(self._curve(), self.summed)
        require(name in (None, "labels"), "distribution")
        return None if name is None else OverLabels(self._curve())

    def _curve(self) -> Curve:
        return Curve(self.arrays["curve_knots"], self.arrays["curve_slopes"], self.arrays["curve_intercepts"])
