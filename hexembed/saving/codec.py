"""The one codec: what a fit leaves behind as a tree of plain values, and back. Files and pickles both hold that tree.

A record is written as ``{"class": its name, field: value, ...}``. No module is named, so a class may move. Its name and
its fields are part of the format, and a field that is added needs a default that says how older models behave.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hexembed.data.schema import Schema
from hexembed.decisions.beliefs import Decision
from hexembed.estimators import CRFClassifier, HexClassifier, InferenceClassifier, NeuralClassifier
from hexembed.estimators.calibration import Curve, Link, OverLabels, OverPaths, OverSets, Rescaling
from hexembed.estimators.fitted.predictors import (
    BallPredictor,
    CRFPredictor,
    CRFSolution,
    InferencePredictor,
    Method,
    Tempering,
)
from hexembed.estimators.fitted.record import Fitted
from hexembed.estimators.fitted.scorers import FamilyOdds, FamilyScorer, FittedScorer, LinearScorer, PathScorer
from hexembed.estimators.inputs.label_features import LabelFeatures
from hexembed.estimators.inputs.training_set import Layout
from hexembed.estimators.kinds import LINEAR, PER_LABEL
from hexembed.estimators.neural.network import BallOutput, CRFOutput, Dense, Network, NeuralPredictor, Scaling
from hexembed.estimators.neural.search import Recipe, Training, Trial
from hexembed.estimators.pipeline import Pipeline
from hexembed.estimators.wrapping.by_class import FittedClasses, FittedLevels, NoChoice
from hexembed.features.embedding import TextEmbedding
from hexembed.features.encoder import FeatureEncoder
from hexembed.features.encoding import Encoding, NumericColumns, TermColumn
from hexembed.io.records import require
from hexmodel.arrays import Floats, Ints, Matrix, with_narrow_indices
from hexmodel.balls.model import ScoreModel
from hexmodel.constraints import PaperConstraints, TangentConstraints
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph, rules_of, with_rules
from hexmodel.graph.label_graph import FormerNames, former_names, with_former_names
from hexmodel.graph.rivals import NO_GROUP, Rivals, as_pairs
from hexmodel.graph.rules import Rules, as_clauses
from hexmodel.margins import Margins
from hexmodel.solution import Progress, Solution, Status
from hexmodel.targets import Label

FORMAT_VERSION = 3

Arrays: TypeAlias = dict[str, NDArray[Any]]

#: The classifiers that can be stored, and what each one learns.
PREDICTORS: dict[type, type] = {
    HexClassifier: BallPredictor,
    InferenceClassifier: InferencePredictor,
    CRFClassifier: CRFPredictor,
    NeuralClassifier: NeuralPredictor,
}
#: What a file or a pickle calls each estimator.
ESTIMATORS: dict[str, type] = {kind.__name__: kind for kind in (*PREDICTORS, FeatureEncoder, Pipeline)}
#: The dataclasses that are stored by their fields.
RECORDS: tuple[type, ...] = (
    *(Fitted, Layout, Decision, Schema),
    *(PaperConstraints, TangentConstraints, Margins),
    *(BallPredictor, Method, Solution, Progress, ScoreModel, LabelFeatures),
    *(InferencePredictor, Link, Curve, OverLabels, OverSets, OverPaths),
    *(LinearScorer, FamilyScorer, FamilyOdds, PathScorer, FittedScorer, FittedClasses, FittedLevels, NoChoice),
    *(CRFPredictor, CRFSolution, Rescaling, Tempering),
    *(NeuralPredictor, Network, Scaling, Dense, CRFOutput, BallOutput, Training, Recipe, Trial),
    *(Encoding, NumericColumns, TermColumn, TextEmbedding),
)
#: A file holds the settings of these classifiers of scikit-learn. A pickle holds the objects.
WRAPPED: tuple[type, ...] = (*LINEAR, *PER_LABEL)

_SCALARS = {str, int, float, bool, type(None)}


def encode(value: Any, arrays: Arrays | None = None) -> Any:
    """Return the tree of a value.

    With `arrays`, the tree is fit for JSON, and each numeric array is put there under its path in the tree. Without,
    the tree is for a pickle: arrays, and objects that the codec does not know, stay in it as they are.
    """
    return _Encoder(arrays).tree(value, "")


def decode(tree: Any, arrays: Arrays | None = None) -> Any:
    """Return the value that `encode` was given. Only the classes that this module lists are built."""
    return _Decoder(dict(arrays or {})).value(tree, "")


def packed_state(state: dict[str, Any]) -> tuple[int, Any, dict[str, Any]]:
    """Split an estimator's attributes for a pickle: the version, the tree of our own objects, and all others."""
    ours = {name: value for name, value in state.items() if type(value) in (*RECORDS, LabelGraph)}
    return FORMAT_VERSION, encode(ours), state | dict.fromkeys(ours)


def unpacked_state(version: int, tree: Any, others: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes that `packed_state` was given."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"The pickle has format version {version}, and this hexembed reads up to {FORMAT_VERSION}. "
            "Upgrade hexembed."
        )
    return others | decode(tree)


class _Encoder:
    def __init__(self, arrays: Arrays | None) -> None:
        self._arrays = arrays
        #: Where each record, graph and tuple of names was written first. Later places point there.
        self._paths: dict[Any, str] = {}

    def tree(self, value: Any, path: str) -> Any:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if kind in (*RECORDS, LabelGraph) or _are_names(value):
            first = self._paths.setdefault(value if kind is tuple else id(value), path)
            if first != path:
                return {"class": "same", "as": first}
        if kind is tuple:
            return self._items(value, path)
        if kind is list:
            return {"class": "list", "items": self._items(value, f"{path}.items")}
        if (named := _named_parts(value)) is None:
            return value if self._arrays is None else self._for_json(value, path, self._arrays)
        return self._parts(named, path)

    def _items(self, items: Sequence[Any], path: str) -> list[Any]:
        if set(map(type, items)) <= _SCALARS:  # a vocabulary is long, and this is quick
            return list(items)
        return [self.tree(item, f"{path}.{place}") for place, item in enumerate(items)]

    def _parts(self, parts: Mapping[str, Any], path: str) -> dict[str, Any]:
        return {name: self.tree(part, _below(path, name)) for name, part in parts.items()}

    def _for_json(self, value: Any, path: str, arrays: Arrays) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays[path] = value
            return {"class": "array"}
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            return self._parts({"class": "names", "items": tuple(value), "are_objects": value.dtype == object}, path)
        if isinstance(value, LabelGraph):  # a user's subclass
            return self._parts(_graph_parts(value), path)
        if type(value) in WRAPPED:
            return self._parts({"class": type(value).__name__, **value.get_params(deep=False)}, path)
        if isinstance(value, str | int | float):  # a subclass, such as a member of a StrEnum
            return value
        raise InputError(f"Only a pickle can hold the {type(value).__name__} at {path}. Use joblib.dump.")


def _named_parts(value: Any) -> dict[str, Any] | None:
    """A value's class and the arguments that build it again, or None if only a pickle could tell them."""
    kind = type(value)
    if kind in RECORDS:
        return {"class": kind.__name__} | {field.name: getattr(value, field.name) for field in fields(value)}
    if kind is dict:
        is_plain = all(type(key) is str and key != "class" for key in value)
        return value if is_plain else {"class": "dict", "items": tuple(value.items())}
    if kind is Status:
        return {"class": "Status", "value": value.value}
    if kind is sparse.csr_array:
        return {
            "class": "sparse",
            "data": value.data,
            "indices": value.indices,
            "starts": value.indptr,
            "shape": value.shape,
        }
    return _graph_parts(value) if kind is LabelGraph else None


def _graph_parts(graph: LabelGraph) -> dict[str, Any]:
    rules = rules_of(graph)
    former = former_names(graph)
    return {
        "class": "LabelGraph",
        "labels": graph.labels,
        "implications": rules.implications,
        "exclusions": rules.rivals.pairs,
        "groups": rules.rivals.group_of if rules.rivals.groups else None,
        "clauses": rules.clauses,
        "aliases": tuple(former.aliases.items()),
        "obsolete": tuple((name, *heirs) for name, heirs in former.obsolete.items()),
    }


class _Decoder:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._values: dict[str, Any] = {}

    def value(self, tree: Any, path: str) -> Any:
        if type(tree) is list:
            self._values[path] = self._items(tree, path)
        elif type(tree) is dict:
            self._values[path] = self._built(tree, path)
        else:
            return tree
        return self._values[path]

    def _items(self, items: list[Any], path: str) -> tuple[Any, ...]:
        if set(map(type, items)) <= _SCALARS:
            return tuple(items)
        return tuple(self.value(item, f"{path}.{place}") for place, item in enumerate(items))

    def _built(self, tree: dict[str, Any], path: str) -> Any:
        parts = {name: self.value(part, _below(path, name)) for name, part in tree.items()}
        kind = parts.pop("class", None)
        if kind == "same":
            return self._values[parts["as"]]
        if kind == "array":
            return self._arrays.pop(path)
        return parts if kind is None else BUILDERS[kind](**parts)


def _graph(
    labels: Sequence[Label],
    implications: Ints,
    exclusions: Ints,
    groups: Ints | None,
    clauses: Sequence[Sequence[Sequence[int]]],
    aliases: Sequence[tuple[str, str]],
    obsolete: Sequence[Sequence[str]],
) -> LabelGraph:
    """Build a graph from rules by column number. The search for contradictions is slow, and is left to `checks`."""
    n_labels = len(labels)
    for name, pairs in ("implications", implications), ("exclusions", exclusions):
        require(pairs.dtype.kind == "i" and pairs.shape[1:] == (2,) and ((pairs >= 0) & (pairs < n_labels)).all(), name)
    require(all(type(k) is int and 0 <= k < n_labels for clause in clauses for side in clause for k in side), "clauses")
    require(all(isinstance(row, list | tuple) and _are_names(tuple(row)) for row in (*aliases, *obsolete)), "aliases")
    members: dict[int, list[int]] = {}
    if groups is not None:
        require(groups.dtype.kind == "i" and groups.shape == (n_labels,) and (groups >= NO_GROUP).all(), "groups")
        for label in np.flatnonzero(groups != NO_GROUP).tolist():
            members.setdefault(groups[label], []).append(label)
    rivals = Rivals.of(n_labels, members.values(), exclusions)
    rules = Rules(n_labels, as_pairs(implications), rivals, as_clauses((A, B) for A, B in clauses))
    graph = with_rules(LabelGraph(labels), rules)
    if not (aliases or obsolete):
        return graph
    replacements = {name: tuple(heirs) for name, *heirs in obsolete}
    return with_former_names(graph, FormerNames(dict(aliases), replacements))


def _sparse(data: Floats, indices: Ints, starts: Ints, shape: tuple[int, int]) -> Matrix:
    """Build a CSR matrix. SciPy's own loops trust its indices, so they are checked here."""
    require(indices.dtype.kind == "i" and ((indices >= 0) & (indices < shape[1])).all(), "indices")
    require(starts.dtype.kind == "i" and starts[-1] == len(data) and (np.diff(starts) >= 0).all(), "starts")
    return with_narrow_indices(sparse.csr_array((data, indices, starts), shape=shape))


def _wrapped(kind: Any, /, **settings: Any) -> Any:
    if kind in LINEAR:  # another release of scikit-learn may have other settings
        settings = {name: settings[name] for name in kind().get_params().keys() & settings.keys()}
    return kind(**settings)


def _are_names(value: Any) -> bool:
    return type(value) is tuple and set(map(type, value)) == {str}


def _below(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


#: What builds each "class" of a tree from its other keys. Nothing else is ever called on a file's word.
BUILDERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (*RECORDS, Status)},
    **{kind.__name__: partial(_wrapped, kind) for kind in WRAPPED},
    "LabelGraph": _graph,
    "sparse": _sparse,
    "names": lambda items, are_objects: np.array(items, dtype=object if are_objects else str),
    "list": lambda items: list(items),
    "dict": lambda items: dict(items),
}
