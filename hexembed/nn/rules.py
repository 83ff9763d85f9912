"""A graph's rules on tensors: which rows break one, and probabilities that break none.

Rules are held as lists of indices, so that all is done by sums and extremes over lists of a tensor's rows. Tensors here
have a row for each label.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hexmodel.arrays import Ints, Matrix
from hexmodel.errors import InputError
from hexmodel.graph.rules import Rules
from hexmodel.probabilities import exclusive_groups


class Structure(nn.Module):
    """A module with indices that follow from the graph.

    They are not buffers, since a loader that builds on the meta device leaves those as uninitialised memory. The
    originals stay on the CPU, and the attributes are their copies on the device in use.
    """

    #: It is empty, and on the device in use.
    anchor: Tensor

    def __init__(self) -> None:
        super().__init__()
        self._originals: dict[str, Tensor] = {}
        self.keep("anchor", ())

    def keep(self, name: str, values: Any) -> None:
        """Hold an array of indices as an attribute."""
        self._originals[name] = torch.from_numpy(np.array(values, np.int64))
        setattr(self, name, self._originals[name])

    def follow(self, device: torch.device) -> None:
        """Bring the indices of this module, and of all those within it, to a device."""
        if torch.jit.is_tracing() and torch.onnx.is_in_onnx_export():
            raise InputError("PyTorch's older ONNX exporter gets a head wrong. Pass dynamo=True to torch.onnx.export.")
        if self.anchor.device == device:
            return
        with torch.inference_mode(False):  # or else no later training could use the copies
            for module in self.modules():
                if isinstance(module, Structure):
                    for name, values in module._originals.items():
                        setattr(module, name, values.to(device))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Move with the module, so that a compiled or exported step finds the indices in place."""
        self.follow(fn(self.anchor).device)
        return super()._apply(fn, recurse)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_originals" not in state:  # an earlier release held the indices as buffers
            self._originals = {}
            self.keep("anchor", ())
            for name, values in list(self._buffers.items()):
                if name in self._non_persistent_buffers_set and values.dtype == torch.int64:
                    delattr(self, name)
                    self.keep(name, values.cpu().numpy())


class Segments(Structure):
    """Lists of row numbers. Entry e puts row ``members[e]`` in list ``owners[e]``."""

    members: Tensor
    owners: Tensor

    def __init__(self, owners: Ints, members: Ints, count: int) -> None:
        super().__init__()
        self.count = count
        self.keep("owners", owners)
        self.keep("members", members)

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[int] | Ints]) -> Self:
        """From the lists themselves."""
        owners = np.repeat(np.arange(len(lists)), [len(members) for members in lists])
        return cls(owners, np.fromiter(chain.from_iterable(lists), np.int64), len(lists))

    @classmethod
    def of_matrix(cls, matrix: Matrix) -> Self:
        """From a sparse matrix with a row for each list."""
        owners, members = matrix.nonzero()
        return cls(owners, members, matrix.shape[0])

    def sum(self, values: Tensor) -> Tensor:
        """Return the sum of each list's rows."""
        return sum_by(self.owners, values.index_select(0, self.members), self.count)


def sum_by(owners: Tensor, values: Tensor, count: int) -> Tensor:
    """Sum the rows that have the same owner."""
    return add_to(values.new_zeros((count, *values.shape[1:])), owners, values)


def add_to(totals: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """Add ``values[e]`` to ``totals[rows[e]]`` in place."""
    if is_exported():
        # Where rows repeat, the ONNX form of `index_add_` loses terms if onnxruntime has several threads.
        return totals.scatter_add_(0, _spread(rows, values), values)
    return totals.index_add_(0, rows, values)


def is_exported() -> bool:
    """Whether a program is being recorded that will run without Python. Older PyTorch has no `is_exporting`."""
    return torch.jit.is_tracing() or (hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting())


def max_by(owners: Tensor, values: Tensor, count: int) -> Tensor:
    """Take the maximum of the rows that have the same owner, which is −∞ if there are none."""
    lowest = values.new_full((count, *values.shape[1:]), -torch.inf)
    return lowest.scatter_reduce_(0, _spread(owners, values), values, "amax")


def capped(values: Tensor, rows: Tensor, caps: Tensor) -> Tensor:
    """Lower ``values[rows[e]]`` to ``caps[e]`` wherever it is higher."""
    return values.scatter_reduce(0, _spread(rows, caps), caps, "amin")


def _spread(rows: Tensor, values: Tensor) -> Tensor:
    return rows.view(-1, *[1] * (values.ndim - 1)).expand_as(values)


class Legality(Structure):
    """Each rule as a limit on how many of some statements hold, such as "cat is true" and "animal is false"."""

    limits: Tensor

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        false = rules.n_labels  # statement k says that label k is true, and statement false + k that it is false
        at_most_one = [*(rules.implications + np.array([0, false])), *exclusive_groups(rules.rivals)]
        not_all = [[*all_of, *(false + label for label in any_of)] for all_of, any_of in rules.clauses]
        self.statements = Segments.of_lists([*at_most_one, *not_all])
        self.keep("limits", [1] * len(at_most_one) + [len(statements) - 1 for statements in not_all])

    def is_broken(self, signs: Tensor) -> Tensor:
        """Whether each column breaks a rule by its known labels alone: +1 is true, −1 false and 0 unknown."""
        counts = self.statements.sum(torch.cat([signs, -signs]).relu_())
        return (counts - self.limits[:, None]).relu_().sum(0) > 0


class Level(Structure):
    """The implications whose children have one depth."""

    child: Tensor
    parent: Tensor

    def __init__(self, implications: Ints) -> None:
        super().__init__()
        self.keep("child", implications[:, 0])
        self.keep("parent", implications[:, 1])


def levels_of(rules: Rules) -> nn.ModuleList:
    """Return the levels from the top down."""
    depths = rules.depths[rules.implications[:, 0]]
    return nn.ModuleList(Level(rules.implications[depths == depth]) for depth in np.unique(depths))


class Coherence(nn.Module):
    """Lowers probabilities until no exclusive group sums to more than 1, and no child is above a parent."""

    def __init__(self, rules: Rules, *, in_groups: bool) -> None:
        super().__init__()
        self.groups = Segments.of_lists(exclusive_groups(rules.rivals) if in_groups else ())
        self.levels = levels_of(rules.sparsest)

    def forward(self, probabilities: Tensor) -> Tensor:
        """Return the lowered probabilities. Those that are coherent already stay as they are."""
        probabilities = probabilities.clamp(max=1)
        if self.groups.count:
            probabilities = self._shared(probabilities)
        for level in self.levels:
            probabilities = capped(probabilities, level.child, probabilities.index_select(0, level.parent))
        return probabilities

    def _shared(self, probabilities: Tensor) -> Tensor:
        """`hexmodel.probabilities.shared`, for all the groups at once."""
        groups = self.groups

        def total(of_members: Tensor) -> Tensor:
            return sum_by(groups.owners, of_members, groups.count).index_select(0, groups.owners)

        own = probabilities.index_select(0, groups.members)
        above = own > 0.5
        stands = above & (total(above.to(own.dtype)) == 1)
        left = 1 - total(own * stands)
        wanted = total(own * ~stands)
        is_cut = (wanted > left) & ~stands
        return capped(probabilities, groups.members, own.where(~is_cut, own * left / wanted.where(is_cut, 1)))
