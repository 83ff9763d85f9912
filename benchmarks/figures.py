"""What a case of a benchmark reports."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Figure:
    """A measurement, what it was made from, and the range in which it should lie."""

    what: str
    value: float
    detail: str = ""
    at_most: float = np.inf
    at_least: float = -np.inf

    def __str__(self) -> str:
        target = f"≤ {self.at_most:g}" if self.at_most < np.inf else f"≥ {self.at_least:.3g}"
        if np.isfinite([self.at_most, self.at_least]).all():
            target = f"{self.at_least:g} to {self.at_most:g}"
        verdict = "met" if self.at_least <= self.value <= self.at_most else "MISSED"
        judged = f"{target:>8} {verdict:<6}" if np.isfinite([self.at_most, self.at_least]).any() else " " * 15
        return f"  {self.what:<46}{self.value:>9.3g} {judged}  {self.detail}".rstrip()


def ratio(what: str, ours: float, peer: float, **target: float) -> Figure:
    """Return one time over another."""
    unit, name = (1000, "ms") if max(ours, peer) < 0.1 else (1, "s")
    return Figure(what, ours / peer, f"{unit * ours:.3g} {name} / {unit * peer:.3g} {name}", **target)
