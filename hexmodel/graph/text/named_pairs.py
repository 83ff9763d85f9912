"""Exclusions by name, for a graph that has too many to hold."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hexmodel.arrays import Ints
from hexmodel.graph.rivals import Rivals
from hexmodel.rows.targets import Label


class NamedPairs(Sequence[tuple[Label, Label]]):
    """The pairs in column order. Each is made when it is read."""

    def __init__(self, rivals: Rivals, column: Mapping[Label, int]) -> None:
        self._rivals = rivals
        self._column = column
        self._labels = tuple(column)

    def __len__(self) -> int:
        return len(self._rivals)

    def __repr__(self) -> str:
        return f"<{len(self):,} exclusive pairs>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedPairs) and (self._labels, self._rivals) == (other._labels, other._rivals)

    def __hash__(self) -> int:
        return hash(self._rivals)

    def __iter__(self) -> Iterator[tuple[Label, Label]]:
        for block in self._rivals.blocks():
            yield from ((self._labels[i], self._labels[j]) for i, j in block.tolist())

    def __contains__(self, pair: object) -> bool:
        if not isinstance(pair, tuple) or len(pair) != 2 or not all(label in self._column for label in pair):
            return False
        first, second = np.array([[self._column[label]] for label in pair])
        return bool(first < second and self._rivals.between(first, second))

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return tuple(map(self.__getitem__, place))
        first = int(np.searchsorted(self._ends, place, side="right"))
        second = self._rivals.rows([first]).indices[place - self._ends[first]]  # counted from the end
        return self._labels[first], self._labels[second]

    @cached_property
    def _ends(self) -> Ints:
        """Where the pairs that start with each label end."""
        n_later = np.bincount(self._rivals.pairs[:, 0], minlength=len(self._labels))
        for group in self._rivals.groups:
            n_later[group] += np.arange(len(group))[::-1]
        return np.cumsum(n_later)
