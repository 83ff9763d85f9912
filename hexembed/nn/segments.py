"""Sums and extremes over lists of a tensor's rows: the sparse operations of which the heads are made."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hexmodel.arrays import Ints, Matrix


class Structure(nn.Module):
    """A module whose buffers follow from the graph. They move with it, and stay out of its `state_dict`."""

    def keep(self, name: str, values: Any, dtype: torch.dtype = torch.int64) -> None:
        """Hold an array of indices or of booleans. Casting the module leaves those alone."""
        self.register_buffer(name, torch.tensor(np.asarray(values), dtype=dtype), persistent=False)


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
    return values.new_zeros((count, *values.shape[1:])).index_add_(0, owners, values)


def max_by(owners: Tensor, values: Tensor, count: int) -> Tensor:
    """Take the maximum of the rows that have the same owner, which is −∞ if there are none."""
    lowest = values.new_full((count, *values.shape[1:]), -torch.inf)
    return lowest.scatter_reduce_(0, _spread(owners, values), values, "amax")


def capped(values: Tensor, rows: Tensor, caps: Tensor) -> Tensor:
    """Lower ``values[rows[e]]`` to ``caps[e]`` wherever it is higher."""
    return values.scatter_reduce(0, _spread(rows, caps), caps, "amin")


def _spread(rows: Tensor, values: Tensor) -> Tensor:
    return rows.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
