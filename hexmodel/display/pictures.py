"""Who draws a graph. The plots lie above this package, so they are named to it, and load when one is first shown."""

from importlib import import_module
from typing import Any

_painters: list[str] = []


def draw_graphs_with(module: str) -> None:
    """Name the module whose ``picture_of(graph)`` returns a `Picture`, or None if it would not be legible."""
    _painters[:] = [module]


def picture_of(graph: Any) -> Any:
    """Return the `Picture` of a graph, or None if there is none."""
    return import_module(_painters[0]).picture_of(graph) if _painters else None
