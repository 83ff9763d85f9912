"""A proof's verdict, and the rules that it leaves open."""

from typing import TYPE_CHECKING

from hexmodel.display.parts import Table, as_html

if TYPE_CHECKING:
    from hexmodel.balls.proof import Proof

MAX_RULES = 20


def proof_html(proof: "Proof") -> str:
    """Show what a proof prints, over a table of its first unproved rules."""
    rows = [[f"{first!r} {verb} {second!r}"] for first, verb, second in proof.unproved[:MAX_RULES]]
    return as_html([repr(proof), Table([["unproved rule"], *rows]) if rows else ""])
