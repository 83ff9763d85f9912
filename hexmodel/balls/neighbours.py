"""The pairs of an exclusive group whose balls may be too near, found by blocks of one matrix product."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hexmodel.arrays import Floats, Ints, squared_norms
from hexmodel.balls.model import UNDERFLOW, rounding_unit

_PAIRS_AT_ONCE = 2**20


def near_pairs(centers: Floats, groups: Sequence[Ints], needed: Callable[[Ints, Ints], Floats]) -> Iterator[Ints]:
    """Yield, a block at a time, pairs i < j within a group. Any other has D > needed(i, j), whatever the rounding.

    `needed` is given a column of labels i and a row of labels j.
    """
    for group in groups:
        step = max(1, _PAIRS_AT_ONCE // len(group))
        with np.errstate(all="ignore"):
            points = centers[group] - centers[group[0]]  # so that less cancels, if the group is far from the origin
            sizes = (1 - rounding_unit(centers.shape[1])) * squared_norms(points) - UNDERFLOW
        sizes[~(sizes < np.finfo(np.float64).max / 4)] = np.nan  # what could overflow clears no pair
        for start in range(0, len(group), step):
            rows = slice(start, start + step)
            first = group[rows]
            second = group[start:]
            with np.errstate(all="ignore"):
                least_D = (-2 * points[rows]) @ points[start:].T
                least_D += sizes[rows, None]
                least_D += sizes[start:]
                i, j = np.nonzero(~(least_D > needed(first[:, None], second)))
            if (i < j).any():
                yield np.column_stack([first[i[i < j]], second[j[i < j]]])


def nearest_pairs(centers: Floats, groups: Sequence[Ints], as_first: Floats, as_second: Floats, count: int) -> Ints:
    """Return, for each label of a group, the `count` pairs i < j with the least D − as_first[i] − as_second[j]."""
    found = []
    for group in groups:
        points = centers[group] - centers[group[0]]
        first, second = squared_norms(points) - [as_first[group], as_second[group]]
        places = np.arange(len(group))
        for own in np.array_split(places, min(len(group), 1 + len(group) ** 2 // _PAIRS_AT_ONCE)):
            room = (-2 * points[own]) @ points.T
            room += np.where(own[:, None] < places, first[own, None] + second, second[own, None] + first)
            room[np.arange(len(own)), own] = np.inf
            n_kept = min(count, len(group) - 1)
            others = np.argpartition(room, n_kept - 1)[:, :n_kept]
            found.append(group[np.column_stack([own.repeat(n_kept), others.ravel()])])
    return np.sort(np.vstack(found))
