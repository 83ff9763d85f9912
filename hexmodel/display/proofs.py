"""A proof's verdict, and its rules from the least slack up."""

import heapq
from collections.abc import Collection, Mapping

from hexmodel.balls.witnesses import Rule, rule_text
from hexmodel.display.parts import Table, as_html

MAX_RULES = 20


def proof_html(verdict: str, slack: Mapping[Rule, float], unproved: Collection[Rule]) -> str:
    """Show what a proof prints, over a table of the rules that are nearest to being broken."""
    is_open = set(unproved).__contains__
    nearest = heapq.nsmallest(MAX_RULES, slack, key=lambda rule: (not is_open(rule), slack[rule]))
    rows = [[rule_text(rule), "NO" if is_open(rule) else "yes", f"{slack[rule]:.3g}"] for rule in nearest]
    table = Table([["rule", "proved", "slack"], *rows], text_columns=2)
    rest = f"These have the least slack of {len(slack):,} rules: see slack." if len(slack) > MAX_RULES else ""
    return as_html([verdict, table if rows else "", rest])
