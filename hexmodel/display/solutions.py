"""A solution's figures as a table."""

from collections.abc import Mapping
from typing import Any

from hexmodel.display.parts import Part, Table, as_html
from hexmodel.errors import counted

_FORMATS = {"status": "", "objective": ".7g", "lower_bound": ".7g", "gap": ".1e", "rank": ",", "solver": ""}


def solution_html(figures: Mapping[str, Any], n_empty: int = 0) -> str:
    """Show what a solution's `to_dict` gives. A CRF has no rank, and may have no bound."""
    names = [name for name in _FORMATS if figures.get(name) is not None]
    header = [name.replace("_", " ") for name in names]
    parts: list[Part] = [Table([header, [format(figures[name], _FORMATS[name]) for name in names]])]
    if figures["lower_bound"] is None:
        parts.append("There is no lower bound.")
    if not figures.get("constrained", True):
        parts.append("The model is unconstrained, so it may break the rules.")
    if n_empty:
        parts.append(f"The model has {counted(n_empty, 'empty ball')}, which verify(model, graph) names.")
    return as_html(parts)
