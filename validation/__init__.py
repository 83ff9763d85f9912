"""Checks that the theorems hold and that the two solvers agree."""

from hexmodel.packages import require_ours

require_ours("exact", "scalable")

from validation.agreement import Comparison, compare  # noqa: E402

__all__ = ["Comparison", "compare"]
