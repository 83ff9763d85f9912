"""A graph's rules on tensors: which rows break one, and probabilities that break none.

Tensors here have a row for each label.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hexembed.nn.segments import Segments, Structure, capped, sum_by
from hexmodel.arrays import Ints
from hexmodel.graph.rules import Rules
from hexmodel.probabilities import exclusive_groups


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
        """`hexmodel.graph.cliques.shared`, for all the groups at once."""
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
