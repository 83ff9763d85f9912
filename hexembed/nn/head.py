"""What the heads share: checked scores and targets, predictions that obey the whole graph, and a record of that graph.

The *record* is what a `state_dict` says of the graph: enough to find each label again, and to notice other rules. It
has a row for each label, and in it a digest of the label's name, of its rules, and of those that are summed over. No
digest depends on the order of the labels. Each byte is held as a float, so that a record comes through whatever is done
to weights, such as a cast to bfloat16 or a mean of checkpoints. Stored heads rely on the digests: never change them.
"""

import warnings
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn

from hexembed.nn.rules import Legality, Structure, is_exported
from hexmodel.errors import InputError, LabelGraphError
from hexmodel.graph import LabelGraph, broken_rule, rules_of
from hexmodel.inference import map_inference
from hexmodel.targets import as_indicators, as_signs

_REDUCTIONS = {"mean": torch.mean, "sum": torch.sum, "none": lambda losses: losses}
_FOR_NAMES = "For lists of label names, pass graph.close(graph.encode(names))."
#: Lower scores, down to −∞, count as this. No set with one has any weight, and yet their sums and 0 × them are finite.
_RULED_OUT = -1e30
_NAME, _RULES, _SUMMED = range(3)
_REMEDY = (
    "Build the head from the graph that it was trained under. To take the weights row by row all the same, delete the "
    "head's '_extra_state' from the state_dict."
)


class Head(Structure):
    """An output layer. `forward` turns features into scores, and every other method takes those.

    Whatever the precision of the scores, sums over labels are in float32 at least. A score of −∞ rules a label out.

    The `state_dict` has a record of the graph beside the parameters. So it loads by the labels' names, and not at all
    under other labels or rules.
    """

    #: The parameters that have a row for each label.
    _PER_LABEL: tuple[str, ...]

    def __init__(self, graph: LabelGraph) -> None:
        super().__init__()
        self.legality = Legality(rules_of(graph).sparsest)
        self.graph = graph
        self.n_labels = len(graph)

    def loss(self, scores: Tensor, targets: Any, *, reduction: str = "mean") -> Tensor:
        """Return the negative log-likelihood of each row's targets, reduced over the rows.

        Parameters
        ----------
        scores : Tensor of shape (..., n_labels)
        targets : Tensor, array, sparse matrix or DataFrame of the same shape
            0 and 1, with every implied label set, and NaN for unknown.
        reduction : {"mean", "sum", "none"}

        Raises
        ------
        LabelGraphError
            If a row breaks a rule. Inside `torch.compile` and `torch.func` the targets' values are not checked.
        """
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction must be 'mean', 'sum' or 'none'; got {reduction!r}.")
        by_label = self._by_label(scores)
        targets = self._as_tensor(targets)
        if targets.shape != scores.shape:
            raise InputError(
                f"targets must have the shape of the scores, {tuple(scores.shape)}; got {tuple(targets.shape)}. "
                f"{_FOR_NAMES}"
            )
        signs = 2 * targets.to(by_label).reshape(-1, self.n_labels).T.contiguous() - 1
        has_unknown = targets.is_floating_point()
        if not is_traced():
            has_unknown = self._check_targets(signs)
        with in_full_precision(scores):
            losses = self._losses(by_label, signs.nan_to_num() if has_unknown else signs, has_unknown)
        return _REDUCTIONS[reduction](losses.view(scores.shape[:-1]))

    def marginals(self, scores: Tensor) -> Tensor:
        """Return each label's probability, with the shape of the scores. It is differentiable.

        A child's is at most its parent's, and those of an exclusive group sum to at most 1.
        """
        with in_full_precision(scores):
            return self._marginals(self._by_label(scores)).T.reshape(scores.shape)

    @torch.compiler.disable
    def predict(self, scores: Tensor) -> Tensor:
        """Return 0 and 1, as integers with the shape of the scores: each row's best legal set, equation (1)."""
        by_label = self._by_label(scores.detach())
        if is_exported():  # Such a program can neither raise an error nor call the host.
            bounded = by_label.where(by_label > _RULED_OUT, _RULED_OUT).clamp(max=-_RULED_OUT)
            return self._legal_set(bounded).T.reshape(scores.shape).long()
        if not by_label.isfinite().all():
            raise InputError("Some scores are NaN or infinite. Check the features, or lower the learning rate.")
        predicted = self._guess(by_label)
        # A legal guess is the best set, since it is the best under fewer rules. The other rows are decoded on the host.
        if (broken := self.legality.is_broken(2 * predicted - 1)).any():
            decoded = map_inference(by_label[:, broken].T.cpu().double().numpy(), self.graph)
            predicted[:, broken] = torch.from_numpy(decoded.T).to(predicted)
        return predicted.T.reshape(scores.shape).long()

    def get_extra_state(self) -> Tensor:
        """Return the record of the graph, which PyTorch puts in the `state_dict`."""
        return _record_of(self.graph, self._summed_graph())

    def set_extra_state(self, state: Tensor) -> None:
        """Check the record of weights that are loaded as they lie."""
        for column, row in enumerate(_stored_rows(state, self.graph, self._summed_graph())):
            if row != column:
                raise LabelGraphError(
                    f"The stored head has {self.graph.labels[column]!r} in column {row}, and this graph in column "
                    f"{column}. Build the graph with its labels in the order of training. Only load_state_dict can "
                    "reorder them, and only for a head that has in_features."
                )

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """Bring the stored rows into this graph's order. Those with no record, as a release stored them, stay."""
        record = f"{prefix}_extra_state"
        per_label = [prefix + name for name in self._PER_LABEL]
        if record not in state_dict:
            state_dict[record] = self.get_extra_state()
        elif all(key in state_dict for key in per_label):
            rows = _stored_rows(state_dict[record], self.graph, self._summed_graph())
            if rows != sorted(rows):
                state_dict.update({key: state_dict[key][rows] for key in (record, *per_label)})
                warnings.warn(
                    "The stored head has its labels in another order, and its rows were moved to match by name. "
                    "Nothing else was, such as an optimiser's stored state: to train on, start a new optimiser.",
                    stacklevel=1,
                )
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __repr__(self) -> str:
        """Leave out the modules that only hold the graph's indices."""
        return f"{type(self).__name__}({self.extra_repr()})"

    def _summed_graph(self) -> LabelGraph:
        """The rules on which the marginals rest."""
        return self.graph

    def _losses(self, scores: Tensor, signs: Tensor, has_unknown: bool) -> Tensor:
        raise NotImplementedError

    def _marginals(self, scores: Tensor) -> Tensor:
        raise NotImplementedError

    def _guess(self, scores: Tensor) -> Tensor:
        """The best set under some of the rules."""
        raise NotImplementedError

    def _legal_set(self, scores: Tensor) -> Tensor:
        """What `predict` gives, with no branch on the scores."""
        raise NotImplementedError

    def _by_label(self, scores: Tensor) -> Tensor:
        """Scores with a row for each label, in float32 at least. The indices are brought to their device."""
        if not isinstance(scores, Tensor) or scores.shape[-1:] != (self.n_labels,):
            got = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
            raise InputError(
                f"scores must be a tensor with one column per label, {self.n_labels} in all; got {got}. "
                "Pass what the head returns: scores = head(features)."
            )
        self.follow(scores.device)
        return widened(scores.reshape(-1, self.n_labels)).T.contiguous().clamp(min=_RULED_OUT)

    def _as_tensor(self, targets: Any) -> Tensor:
        """Targets as a tensor. A DataFrame's columns are matched to the labels by name."""
        if isinstance(targets, Tensor):
            return targets
        if hasattr(targets, "columns"):
            targets = as_indicators(as_signs(targets, self.graph.labels, among_zeros=True))
        try:
            # A copy, since PyTorch takes no array that is read-only or reversed.
            return torch.from_numpy(np.array(targets.toarray() if sparse.issparse(targets) else targets, np.float32))
        except (TypeError, ValueError):
            raise InputError(f"targets must be 0, 1 and NaN, with one column per label. {_FOR_NAMES}") from None

    def _check_targets(self, signs: Tensor) -> bool:
        """Refuse other values than 0, 1 and NaN, and rows that break a rule. Return whether any is unknown."""
        has_unknown = False
        if not (signs.abs() == 1).all():
            has_unknown = True
            if len(odd := ((signs.abs() != 1) & ~signs.isnan()).T.nonzero()):
                row, column = odd[0].tolist()
                value = (signs[column, row].item() + 1) / 2
                label = self.graph.labels[column]
                raise InputError.at_row(row, f" of targets has {value:g} for {label!r}. Use 0, 1, and NaN for unknown.")
            signs = signs.nan_to_num()
        self._refuse(self.legality.is_broken(signs), signs)
        return has_unknown

    def _refuse(self, broken: Tensor, signs: Tensor) -> None:
        if broken.any():
            row = int(broken.nonzero()[0])
            fault = broken_rule(self.graph, signs[:, row].cpu().numpy().astype(np.int8))
            raise LabelGraphError.at_row(row, f" of targets {fault}")


def widened(values: Tensor) -> Tensor:
    """Return a tensor in float32, unless it is in float64."""
    return values if values.dtype == torch.float64 else values.float()


def is_transformed() -> bool:
    """Whether this runs inside a transform of `torch.func`. PyTorch has no public name for this."""
    return torch._C._are_functorch_transforms_active()


def is_traced() -> bool:
    """Whether tensors may have no values to read, as inside `torch.compile` and `torch.func`."""
    return torch.compiler.is_compiling() or is_transformed()


def in_full_precision(like: Tensor) -> Any:
    """Return a context in which mixed precision is off."""
    return torch.autocast(like.device.type, enabled=False)


def start_linear(layer: nn.Linear, generator: torch.Generator | None) -> None:
    """Draw what `nn.Linear` draws, which takes no generator. None is PyTorch's own, which all threads share."""
    bound = layer.in_features**-0.5
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator=generator)


def _record_of(graph: LabelGraph, summed: LabelGraph) -> Tensor:
    """Return a record on the CPU, with shape (n_labels, 3, 8)."""
    as_bytes = _digests(graph, summed).astype("<u8").view(np.uint8)
    return torch.from_numpy(as_bytes.reshape(len(graph), 3, 8)).float()


def _stored_rows(record: Tensor, graph: LabelGraph, summed: LabelGraph) -> list[int]:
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
