"""The losses. Each owns its value, conjugate, smoothing, curvature and balancing."""

from typing import Any, cast

from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph import LabelGraph
from hexmodel.losses.crf import CRF
from hexmodel.losses.row_loss import RowLoss, WithMargins, shortfalls
from hexmodel.losses.structured_hinge import StructuredHinge
from hexmodel.losses.unstructured import Hinge, Logistic, SeparationRanking, SmoothHinge
from hexmodel.losses.user_loss import Loss, adapted
from hexmodel.margins import Margin, as_margin, margin_text, per_label
from hexmodel.text import class_name

__all__ = ["LOSS_NAMES", "Loss", "RowLoss", "as_loss", "shortfalls"]

_BUILT_IN: dict[str, type[RowLoss]] = {
    loss.name: loss for loss in (Hinge, SmoothHinge, Logistic, SeparationRanking, StructuredHinge, CRF)
}
LOSS_NAMES = tuple(_BUILT_IN)


def as_loss(setting: Any, graph: LabelGraph, margin: Margin = 1.0) -> RowLoss:
    """Read a setting that is the name of a built-in loss, or a user's `Loss`, and give it its margin."""
    loss = _at_unit_margin(setting, graph)
    margin = as_margin(margin, "loss_margin", allow_zero=False)
    margins = per_label(margin, len(graph))
    if all((side == 1).all() for side in margins):
        return loss
    if not loss.has_margin:
        takers = ", ".join(name for name, kind in _BUILT_IN.items() if kind.has_margin)
        raise InputError(
            f"The loss {loss.name!r} is a likelihood, and cannot have {margin_text(margin)}. "
            f"Leave loss_margin out, or choose from {takers}."
        )
    return cast(RowLoss, WithMargins(loss, margins))


def _at_unit_margin(setting: Any, graph: LabelGraph) -> RowLoss:
    if isinstance(setting, Loss):
        return adapted(setting, class_name(setting, taken=LOSS_NAMES))
    if isinstance(setting, str) and setting in _BUILT_IN:
        return _BUILT_IN[setting].over(graph)
    raise InputError(
        f"Unknown loss {setting!r}{did_you_mean(setting, LOSS_NAMES)}. Choose from {', '.join(LOSS_NAMES)}, "
        "or pass an instance of your own Loss."
    )
