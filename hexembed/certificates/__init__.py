"""Certificate files, which `validation/checker.py` checks in exact arithmetic."""

from hexmodel.imports.shadowing import require_ours

require_ours("validation")
