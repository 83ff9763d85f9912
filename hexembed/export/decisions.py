"""From probabilities to labels, by the saved `Decision`."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from hexembed.decisions.beliefs import Decision
from hexembed.export.coherence import above_descendants, below_ancestors, breaks_clause, excluded_by
from hexembed.export.inference import map_inference
from hexembed.export.tensors import Tensor, tensor_type, where
from hexmodel.arrays import Ints
from hexmodel.graph import LabelGraph, rules_of


def decide(decision: Decision, predicted: Callable[[], Tensor], capped: Tensor, graph: LabelGraph) -> Tensor:
    """Return the labels, given the model's own and finite probabilities with no child above its parent."""
    whole = predicted() if decision.threshold is None else _above_threshold(decision, capped, graph)
    if decision.back_off is None:
        return whole
    wanted = (capped >= decision.back_off) * whole.at_least(capped > 0.5)
    return _greedily(wanted, whole + capped, graph)


def _above_threshold(decision: Decision, capped: Tensor, graph: LabelGraph) -> Tensor:
    wanted = capped > decision.threshold
    if decision.never_blank:
        wanted = wanted.at_least(_first_highest(capped, np.flatnonzero(rules_of(graph).depths == 0), graph))
    if isinstance(decision.threshold, np.ndarray):
        wanted = above_descendants(wanted, graph)
    true = _greedily(wanted, capped, graph)
    if not graph.clauses:
        return true
    return where(breaks_clause(true, graph), map_inference(capped - decision.threshold, graph), true)


def _greedily(wanted: Tensor, priority: Tensor, graph: LabelGraph) -> Tensor:
    """While some labels clash, keep the first of them by priority, and drop its rivals and all below those."""
    rules = rules_of(graph).sparsest
    if not rules.rivals:
        return wanted
    graph = graph.sparsest()
    top_down = np.argsort(rules.depths, kind="stable")

    def any_of(truths: Tensor) -> Tensor:
        return truths.op("ReduceMax", keepdims=0).cast(TensorProto.BOOL)

    def step(_number: Tensor, _goes_on: Tensor, left: Tensor, clashing: Tensor) -> list[Tensor]:
        kept = clashing * _first_highest(where(clashing, priority, -1), top_down, graph)
        left = left * below_ancestors(1 - excluded_by(kept, graph), graph)
        clashing = left * excluded_by(left, graph)
        return [any_of(clashing), left, clashing]

    truths = tensor_type(TensorProto.DOUBLE, 2)
    body = wanted.writer.body(step, tensor_type(TensorProto.INT64, 0), tensor_type(TensorProto.BOOL, 0), truths, truths)
    clashing = wanted * excluded_by(wanted, graph)
    # Each step drops a label, so there are never more steps than labels.
    return wanted.writer.node("Loop", [len(graph), any_of(clashing), wanted, clashing], 2, body=body)[0]


def _first_highest(values: Tensor, among: Ints, graph: LabelGraph) -> Tensor:
    """Mark the first of some labels that has their highest value."""
    chosen = values.writer.constant(among.astype(np.int64))[values[among].op("ArgMax", axis=0)]
    return chosen.op("Equal", np.arange(len(graph), dtype=np.int64)[:, None]).cast()
