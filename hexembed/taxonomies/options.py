"""The options of `read_graph`, once checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from hexmodel.errors import InputError

ORDERS = PARENT_FIRST, CHILD_FIRST = "parent-child", "child-parent"
GRAPH_FORMATS = ("hex", "obo", "json", "mulan", "table", "levels", "codes", "paths", "outline", "edges", "list")
_COLUMN_OPTIONS = ("id_column", "parent_column", "name_column")


@dataclass(frozen=True, kw_only=True)
class GraphOptions:
    """What the user says of a graph's file. See `read_graph`."""

    order: str | None = None
    root: str | bool = True
    graph_format: str | None = None
    graph_header: bool | None = None
    id_column: str | int | None = None
    parent_column: str | int | None = None
    name_column: str | int | None = None
    level_columns: Sequence[str] | None = None
    part_of: bool = False

    def __post_init__(self) -> None:
        if self.order not in (None, *ORDERS):
            raise InputError(f"order must be 'parent-child' or 'child-parent'; got {self.order!r}.")
        if not isinstance(self.root, str | bool):
            raise InputError(f"root must be True, False or the name of the top node as a string; got {self.root!r}.")
        if self.graph_format not in (None, *GRAPH_FORMATS):
            raise InputError(f"graph_format must be one of {', '.join(GRAPH_FORMATS)}; got {self.graph_format!r}.")
        if not isinstance(self.graph_header, bool | None):
            raise InputError(f"graph_header must be True, False or None; got {self.graph_header!r}.")
        if not isinstance(self.part_of, bool):
            raise InputError(f"part_of must be True or False; got {self.part_of!r}.")
        levels = self.level_columns
        if levels is not None and not (isinstance(levels, list | tuple) and all(isinstance(k, str) for k in levels)):
            raise InputError(f"level_columns must be a list of names, from the top down; got {levels!r}.")
        for name in _COLUMN_OPTIONS:
            column = getattr(self, name)
            if isinstance(column, bool) or not isinstance(column, str | int | None):
                raise InputError(f"{name} must be a column's name, or its number from 1; got {column!r}.")

    def given(self, choice: dict[str, Any]) -> Self:
        """Return these options with some more."""
        return replace(self, **choice)

    @property
    def columns(self) -> dict[str, str]:
        """The columns that were named, by option."""
        return {name: str(getattr(self, name)) for name in _COLUMN_OPTIONS if getattr(self, name) is not None}
