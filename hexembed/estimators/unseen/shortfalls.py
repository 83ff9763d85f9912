"""Say which labels did not get the balls that they wished for. A ball that obeys the rules may still be of no use."""

import warnings

import numpy as np

from hexmodel.arrays import Bools, squared_norms
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import abridged
from hexmodel.graph import LabelGraph, rules_of

#: A warning names this many labels, and counts the rest.
_MAX_NAMED = 5
#: An old ball whose γ falls by less than this share has only made room for rounding.
_UNNOTICED = 1e-4


def warn_of_shortfalls(
    wished: ScoreModel, placed: ScoreModel, graph: LabelGraph, is_new: Bools, *, make_room: bool, stacklevel: int
) -> None:
    """Warn of empty, displaced and shrunken balls. `stacklevel` counts from the caller, as if that had warned."""

    def warn(labels: Bools, message: str) -> None:
        if labels.any():
            names = abridged([repr(graph.labels[k]) for k in np.flatnonzero(labels)], _MAX_NAMED)
            warnings.warn(message.format(names), stacklevel=stacklevel + 2)

    remedy = "Check its features and its rules" + ("." if make_room else ", or pass make_room=True.")
    has_room = placed.gamma > 0
    is_leaf = rules_of(graph).ancestors.sum(axis=0) == 1
    is_off_center = squared_norms(placed.centers - wished.centers) >= placed.gamma
    warn(
        is_new & ~has_room & (wished.gamma <= 0),
        "The ball is empty for {}, as its relatives' are. Fit with a lower regularization or margin.",
    )
    warn(~has_room & (wished.gamma > 0), f"The ball is empty for {{}}, since the rules leave it no room. {remedy}")
    warn(
        is_new & is_leaf & has_room & is_off_center,
        f"The rules have pushed the ball of {{}} off its features' place, so it may miss its rows. {remedy}",
    )
    if not make_room:
        warn(
            ~is_new & has_room & (placed.gamma < (1 - _UNNOTICED) * wished.gamma),
            "The trained ball shrank for {}, to fit inside a new label's. To avoid that, fit on the larger graph.",
        )
