"""From measurements to verdicts, and the report that lists them."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from hexmodel.display.parts import Table, as_html
from hexmodel.errors import counted


class Verdict(Enum):
    """What became of a claim or a control. Those written in capitals fail the report."""

    PASSED = "passed"
    #: A control was refuted, as it must be.
    CAUGHT = "caught"
    #: The graph has no rule of which the claim speaks.
    NOT_APPLICABLE = "not applicable"
    FAILED = "FAILED"
    #: Nothing went wrong, but in no case could anything have.
    VACUOUS = "VACUOUS"
    #: A control went unnoticed.
    MISSED = "MISSED"
    #: Nothing refutes the claim, but a solver's gap is too wide to confirm it.
    INCONCLUSIVE = "INCONCLUSIVE"

    def __bool__(self) -> bool:
        return self in (Verdict.PASSED, Verdict.CAUGHT, Verdict.NOT_APPLICABLE)


@dataclass(frozen=True)
class Evidence:
    """Some cases of a claim: how many, how many could have failed, and the worst of them in figures and words."""

    cases: int
    nontrivial: int
    residual: float
    tolerance: float
    example: str
    #: Whether a residual above the tolerance refutes the claim, as it does unless wide gaps could explain it.
    conclusive: bool = True

    @property
    def excess(self) -> float:
        """How far the residual is above its tolerance. One that is not a number is infinitely far."""
        return math.inf if math.isnan(self.residual) else self.residual - self.tolerance


@dataclass(frozen=True)
class Finding:
    """One line of a report. `detail` holds the counterexample, if there is one."""

    claim: str
    verdict: Verdict
    cases: int = 0
    nontrivial: int = 0
    residual: float | None = None
    tolerance: float | None = None
    detail: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Return the finding as plain values, fit for JSON."""
        return asdict(self) | {"verdict": self.verdict.value.lower()}


@dataclass(frozen=True, repr=False)
class Report:
    """The result of a check: true if every claim held and every control was caught. It prints as a table.

    Attributes
    ----------
    findings : tuple
        One for each line, with the fields `claim`, `verdict`, `cases`, `nontrivial`, `residual`, `tolerance`
        and `detail`.
    scope : str
        What was tested, and whether it was sampled.
    """

    findings: tuple[Finding, ...]
    scope: str

    def __bool__(self) -> bool:
        return all(finding.verdict for finding in self.findings)

    @property
    def verdict(self) -> str:
        """One of "passed", "failed" and "inconclusive": the last if wide gaps are all that is amiss."""
        amiss = {finding.verdict for finding in self.findings if not finding.verdict}
        return "passed" if not amiss else "inconclusive" if amiss == {Verdict.INCONCLUSIVE} else "failed"

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, fit for JSON."""
        findings = [finding.to_dict() for finding in self.findings]
        return {"passed": bool(self), "verdict": self.verdict, "scope": self.scope, "findings": findings}

    def __repr__(self) -> str:
        details = [f"{f.claim}\n{_wrapped(f.detail, '    ')}" for f in self.findings if f.detail]
        return "\n\n".join(filter(None, [_wrapped(self.scope), str(self._table()), "\n".join(details), self._ending()]))

    def _repr_html_(self) -> str:
        details = [f"{f.claim}\n    {f.detail}" for f in self.findings if f.detail]
        return as_html([self._ending(), self.scope, self._table(), *details])

    def _table(self) -> Table:
        header = ["claim", "cases", "non-trivial", "worst residual", "tolerance", "verdict"]
        return Table([header, *map(_cells, self.findings)])

    def _ending(self) -> str:
        failures = sum(not finding.verdict for finding in self.findings)
        count = f"{counted(failures, 'line')} of {len(self.findings)}"
        return f"{self.verdict.upper()}: {count}." if failures else "Passed."


def judge(claim: str, evidence: Iterable[Evidence], *, may_be_vacuous: bool = False) -> Finding:
    """Pass a claim if no case refutes it and some case could have. An error on the way is a failure."""
    try:
        items = list(evidence)
    except Exception as error:
        return _crashed(claim, error)
    if not items:
        return Finding(claim, Verdict.NOT_APPLICABLE)
    worst = max(items, key=lambda item: (item.conclusive and item.excess > 0, item.excess))
    if worst.excess > 0:
        verdict = Verdict.FAILED if worst.conclusive else Verdict.INCONCLUSIVE
        return _finding(claim, verdict, items, worst, worst.example)
    if any(item.nontrivial for item in items):
        return _finding(claim, Verdict.PASSED, items, worst, "")
    verdict = Verdict.NOT_APPLICABLE if may_be_vacuous else Verdict.VACUOUS
    return _finding(claim, verdict, items, worst, "No case was one in which the claim could have failed.")


def control(flaw: str, evidence: Iterable[Evidence]) -> Finding:
    """Go through cases with a deliberate flaw until one is refuted."""
    claim = f"control: {flaw}"
    items = []
    try:
        for item in evidence:
            items.append(item)
            if item.conclusive and 0 < item.excess < math.inf:
                return _finding(claim, Verdict.CAUGHT, items, item, item.example)
    except Exception as error:
        return _crashed(claim, error)
    if not items:
        return Finding(claim, Verdict.NOT_APPLICABLE)
    return _finding(claim, Verdict.MISSED, items, items[-1], "The check did not notice this flaw.")


def _finding(claim: str, verdict: Verdict, items: list[Evidence], worst: Evidence, detail: str) -> Finding:
    cases = sum(item.cases for item in items)
    nontrivial = sum(item.nontrivial for item in items)
    residual = float(worst.residual) if math.isfinite(worst.residual) else None
    return Finding(claim, verdict, int(cases), int(nontrivial), residual, float(worst.tolerance), detail)


def _crashed(claim: str, error: Exception) -> Finding:
    return Finding(claim, Verdict.FAILED, detail=f"{type(error).__name__}: {error}")


def _cells(finding: Finding) -> list[str]:
    figures = ("" if value is None else f"{value:.1e}" for value in (finding.residual, finding.tolerance))
    claim = finding.claim.replace("control:", "  control:")
    return [claim, f"{finding.cases:,}", f"{finding.nontrivial:,}", *figures, finding.verdict.value]


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 110, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
