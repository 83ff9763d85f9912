"""Dataclasses as values fit for JSON, and back, with each value checked against the type of its field."""

import math
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

Kind = TypeVar("Kind")


class InvalidField(ValueError):
    """A field of a record is missing, is not known, or has a value that it cannot have."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name!r} is invalid")
        self.name = name


def as_record(value: Any) -> Any:
    """Return a dataclass as a dict, with dicts for the dataclasses in it and lists for its tuples."""
    if is_dataclass(value):
        return {field.name: as_record(getattr(value, field.name)) for field in fields(value)}
    return [as_record(item) for item in value] if isinstance(value, list | tuple) else value


def from_record(kind: type[Kind], record: Any) -> Kind:
    """Rebuild what `as_record` was given. The record must have exactly the fields of `kind`."""
    types = {field.name: field.type for field in fields(kind)}  # type: ignore[arg-type]
    names = record.keys() if isinstance(record, dict) else set()
    if odd := names ^ types.keys():
        raise InvalidField(min(odd))
    return kind(**{name: as_type(record[name], annotation, name) for name, annotation in types.items()})


def as_type(value: Any, annotation: Any, name: str) -> Any:
    """Check that a value is of exactly this type or union. A list stands for a tuple, and floats must be finite."""
    if isinstance(annotation, UnionType) and isinstance(value, list | dict):  # the member that has parts
        annotation = next((kind for kind in get_args(annotation) if is_dataclass(kind) or get_origin(kind)), annotation)
    if isinstance(annotation, type) and is_dataclass(annotation):
        return from_record(annotation, value)
    if (sequence := get_origin(annotation)) in (list, tuple):
        require(isinstance(value, list), name)
        item_type = get_args(annotation)[0]
        return sequence(as_type(item, item_type, name) for item in value)
    require(type(value) is annotation or type(value) in get_args(annotation), name)
    require(type(value) is not float or math.isfinite(value), name)
    return value


def require(sound: Any, name: str) -> None:
    """Refuse the field of this name unless it is sound."""
    if not sound:
        raise InvalidField(name)
