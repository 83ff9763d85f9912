"""What a head's `state_dict` says of its graph: enough to find each label again, and to notice other rules.

A record has a row for each label, and in it a digest of the label's name, of its rules, and of those that are summed
over. No digest depends on the order of the labels. Each byte is held as a float, so that a record comes through
whatever is done to weights, such as a cast to bfloat16 or a mean of checkpoints.

Stored heads rely on these digests, so they must never change.
"""

from functools import lru_cache
from hashlib import sha256

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hexmodel.errors import LabelGraphError
from hexmodel.graph import LabelGraph, rules_of

_NAME, _RULES, _SUMMED = range(3)
_REMEDY = (
    "Build the head from the graph that it was trained under. To take the weights row by row all the same, delete the "
    "head's '_extra_state' from the state_dict."
)


def record_of(graph: LabelGraph, summed: LabelGraph) -> Tensor:
    """Return a record on the CPU, with shape (n_labels, 3, 8)."""
    as_bytes = _digests(graph, summed).astype("<u8").view(np.uint8)
    return torch.from_numpy(as_bytes.reshape(len(graph), 3, 8)).float()


def stored_rows(record: Tensor, graph: LabelGraph, summed: LabelGraph) -> list[int]:
    """Return each label's row in a stored record. Refuse one of other labels or other rules."""
    own = _digests(graph, summed)
    stored = record.detach().cpu().float().round().byte().contiguous().numpy().view("<u8")[..., 0]
    if len(stored) != len(own):
        raise LabelGraphError(f"The stored head has {len(stored):,} labels, and this graph has {len(own):,}. {_REMEDY}")
    row_of = {name: row for row, name in enumerate(stored[:, _NAME])}
    rows = [row_of.get(name, 0) for name in own[:, _NAME]]
    faults = {_NAME: "has no label", _RULES: "has other rules for", _SUMMED: "sums over another part of the rules for"}
    for part, fault in faults.items():
        if len(differing := np.flatnonzero(stored[rows, part] != own[:, part])):
            raise LabelGraphError(f"The stored head {fault} {graph.labels[differing[0]]!r}. {_REMEDY}")
    return rows


@lru_cache(maxsize=4)  # A running mean of the weights may ask for the `state_dict` at every step.
def _digests(graph: LabelGraph, summed: LabelGraph) -> NDArray[np.uint64]:
    names = np.array([_digest(type(label).__name__, label) for label in graph.labels])
    return np.column_stack([names, _rule_digests(graph, names), _rule_digests(summed, names)])


def _rule_digests(graph: LabelGraph, names: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """For each label, a sum over its parents, its rivals and its clauses, modulo 2⁶⁴."""
    rules = rules_of(graph).sparsest
    as_parent = np.array([_digest("parent", name) for name in names])
    as_rival = np.array([_digest("rival", name) for name in names])
    sums = np.zeros(len(graph), np.uint64)
    children, parents = rules.implications.T
    np.add.at(sums, children, as_parent[parents])
    np.add.at(sums, rules.rivals.pairs, as_rival[rules.rivals.pairs[:, ::-1]])
    for group in rules.rivals.groups:
        sums[group] += as_rival[group].sum() - as_rival[group]
    for A, B in rules.clauses:
        sums[[*A, *B]] += _digest(*sorted(names[list(A)]), "imply", *sorted(names[list(B)]))
    return sums


def _digest(*words: object) -> np.uint64:
    text = " ".join(map(str, words)).encode(errors="surrogatepass")
    return np.frombuffer(sha256(text).digest(), "<u8")[0]
