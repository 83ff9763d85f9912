"""Find a place for each circle's name: on its rim if there is room, and otherwise as near as it fits."""

import numpy as np
from scipy.spatial.distance import cdist

from hexmodel.arrays import Floats

#: Candidates are tried from the top of a circle round to its bottom, on both sides.
_TURNS = np.array(sorted(np.linspace(-np.pi, np.pi, 48, endpoint=False), key=abs))
_DIRECTIONS = np.column_stack([np.sin(_TURNS), np.cos(_TURNS)])
MAX_POINTS = 500


def place_names(
    centers: Floats, radii: Floats, sizes: Floats, points: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """Return the middle of each name and the point of the rim that it belongs to, each of shape (n_circles, 2).

    `sizes` holds the names' widths and heights. They stay between the corners `low` and `high` and off each other.
    As far as they can, they also keep off `points` and off other circles, where they could be misread.
    """
    places, anchors = np.full((2, len(radii), 2), np.inf)
    points = points[:: len(points) // MAX_POINTS + 1]
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 50).T), axis=-1).reshape(-1, 2)
    for k in np.argsort(radii, kind="stable"):
        half = sizes[k] / 2
        height = sizes[k, 1]
        rim = centers[k] + radii[k] * _DIRECTIONS
        spots = np.clip(np.vstack([rim, rim + half * _DIRECTIONS, grid]), low + half, high - half)
        away = cdist(spots, rim)
        cost = away.min(axis=1) / height + 0.3 * np.abs(_TURNS[away.argmin(axis=1)]) / np.pi
        cost += 1e4 * _within(spots, places, half + sizes / 2)
        cost += 0.25 * np.minimum(_within(spots, points, half), 8)
        cost += 1.5 * np.minimum(_rims_met(spots, half, np.delete(centers, k, axis=0), np.delete(radii, k)), 3)
        cost += 20 * _within(spots, centers[radii < height], half + height / 2)  # a name could hide these circles
        cost += 0.3 * np.minimum(np.delete(cdist(spots, centers) < radii, k, axis=1).sum(axis=1), 3)
        best = np.argmin(cost)
        places[k] = spots[best]
        anchors[k] = rim[np.argmin(away[best])]
    return places, anchors


def _within(spots: Floats, others: Floats, reach: Floats) -> Floats:
    """Count the others that are within reach of each spot on both axes."""
    return (np.abs(spots[:, None] - others) < reach).all(axis=2).sum(axis=1)


def _rims_met(spots: Floats, half: Floats, centers: Floats, radii: Floats) -> Floats:
    """Count the circles that pass through a box at each spot."""
    offsets = np.abs(spots[:, None] - centers)
    nearest, farthest = (np.linalg.norm(gap, axis=2) for gap in (np.maximum(offsets - half, 0), offsets + half))
    return ((nearest < radii) & (radii < farthest)).sum(axis=1)
