"""A few values of each column that show all its shapes, so that every chunk of a file gets the same columns.

Whether a column holds numbers, vectors or objects, and with which keys, depends on all its rows. It comes out the same
for these few.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

#: For each column, in the order in which they first come.
Examples: TypeAlias = dict[str, list[Any]]

_NESTED = (Mapping, list, tuple, np.ndarray)


def examples_of(chunks: Iterable[list[tuple[str, Any]]]) -> Examples:
    """Keep each value that has a trait that no earlier one of its column had. A chunk is its names and values."""
    examples: Examples = {}
    seen: dict[str, set[Hashable]] = {}
    for columns in chunks:
        for name, values in columns:
            kept = examples.setdefault(name, [])
            known = seen.setdefault(name, set())
            if isinstance(values, np.ndarray) or known.issuperset(map(type, values)):
                continue
            for value in values:
                if not known.issuperset(traits := list(_traits(value))):
                    known.update(traits)
                    kept.append(value)
    return examples


def _traits(value: Any) -> Iterator[Any]:
    """A plain value's trait is its type. That of a nested one never is, so each of those is looked into."""
    if not isinstance(value, _NESTED):
        yield type(value)
    elif isinstance(value, Mapping):
        yield "object"
        yield from ((key, trait) for key, item in value.items() for trait in _traits(item))
    else:
        yield "list", len(value), frozenset(map(type, value))
