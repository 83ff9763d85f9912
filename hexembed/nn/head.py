"""What the heads share: checked scores and targets, and predictions that obey the whole graph."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from hexembed.nn.rules import Legality
from hexmodel.errors import InputError, LabelGraphError
from hexmodel.graph import LabelGraph, broken_rule, rules_of
from hexmodel.inference import map_inference
from hexmodel.rows.targets import as_indicators, as_signs

_REDUCTIONS = {"mean": torch.mean, "sum": torch.sum, "none": lambda losses: losses}
_FOR_NAMES = "For lists of label names, pass graph.close(graph.encode(names))."


class Head(nn.Module):
    """An output layer. `forward` turns features into scores, and every other method takes those.

    Whatever the precision of the scores, sums over labels are in float32 at least.
    """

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
            If a row breaks a rule. Inside `torch.compile` the targets' values are not checked.
        """
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction must be 'mean', 'sum' or 'none'; got {reduction!r}.")
        by_label = self._by_label(scores)
        targets = self._as_tensor(targets).to(scores.device)
        if targets.shape != scores.shape:
            raise InputError(
                f"targets must have the shape of the scores, {tuple(scores.shape)}; got {tuple(targets.shape)}. "
                f"{_FOR_NAMES}"
            )
        signs = 2 * self._by_label(targets).to(by_label.dtype) - 1
        has_unknown = targets.is_floating_point()
        if not torch.compiler.is_compiling():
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
        if not by_label.isfinite().all():
            raise InputError("Some scores are NaN or infinite. Check the features, or lower the learning rate.")
        predicted = self._guess(by_label)
        # A legal guess is the best set, since it is the best under fewer rules. The other rows are decoded on the host.
        if (broken := self.legality.is_broken(2 * predicted - 1)).any():
            decoded = map_inference(by_label[:, broken].T.cpu().double().numpy(), self.graph)
            predicted[:, broken] = torch.as_tensor(decoded.T).to(predicted)
        return predicted.T.reshape(scores.shape).long()

    def __repr__(self) -> str:
        """Leave out the modules that only hold the graph's indices."""
        return f"{type(self).__name__}({self.extra_repr()})"

    def _losses(self, scores: Tensor, signs: Tensor, has_unknown: bool) -> Tensor:
        raise NotImplementedError

    def _marginals(self, scores: Tensor) -> Tensor:
        raise NotImplementedError

    def _guess(self, scores: Tensor) -> Tensor:
        """The best set under some of the rules."""
        raise NotImplementedError

    def _by_label(self, scores: Tensor) -> Tensor:
        """A row for each label, in float32 at least."""
        if not isinstance(scores, Tensor) or scores.shape[-1:] != (self.n_labels,):
            got = f"shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"a {type(scores).__name__}"
            raise InputError(
                f"scores must be a tensor with one column per label, {self.n_labels} in all; got {got}. "
                "Pass what the head returns: scores = head(features)."
            )
        return widened(scores.reshape(-1, self.n_labels)).T.contiguous()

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


def in_full_precision(like: Tensor) -> Any:
    """Return a context in which mixed precision is off."""
    return torch.autocast(like.device.type, enabled=False)
