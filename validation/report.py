"""From measurements to verdicts, and the report that lists them."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from hexmodel.errors import counted
from hexmodel.text import Displayed, Part, Table


class Verdict(Enum):
    """What became of a claim or a control. Those written in capitals fail the report."""

    #: The claim holds in every case, by an argument in exact arithmetic.
    PROVED = "proved"
    #: The claim held in the cases that were sampled.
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
        return self in (Verdict.PROVED, Verdict.PASSED, Verdict.CAUGHT, Verdict.NOT_APPLICABLE)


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
    #: Whether the cases were decided in exact arithmetic, and are all that there are.
    is_exact: bool = False

    @classmethod
    def decided(cls, cases: int, nontrivial: int, *, holds: bool, example: str) -> "Evidence":
        """Return the outcome of a proof, which has no residual to show."""
        return cls(cases, nontrivial, 0 if holds else 1, 0, example, is_exact=True)

    @property
    def excess(self) -> float:
        """How far the residual is above its tolerance. One that is not a number is infinitely far."""
        return math.inf if math.isnan(self.residual) else self.residual - self.tolerance


@dataclass(frozen=True)
class Finding:
    """One line of a report. `detail` holds the counterexample or the proof, if there is one."""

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
class Report(Displayed):
    """The result of a check: true if every claim held and every control was caught.

    It prints as a table, with the counterexamples of the lines that fail. `details` has the rest.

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

    @property
    def details(self) -> str:
        """The proofs, and the counterexamples by which the controls were caught."""
        return _explained(finding for finding in self.findings if finding.verdict)

    def __repr__(self) -> str:
        failures = _explained(finding for finding in self.findings if not finding.verdict)
        return "\n\n".join(filter(None, [_wrapped(self.scope), str(self._table()), failures, self._ending()]))

    def _parts(self) -> list[Part]:
        failures = [f"{f.claim}\n    {f.detail}" for f in self.findings if f.detail and not f.verdict]
        return [self._ending(), self.scope, self._table(), *failures]

    def _table(self) -> Table:
        header = ["claim", "cases", "non-trivial", "worst residual", "tolerance", "verdict"]
        return Table([header, *map(_cells, self.findings)])

    def _ending(self) -> str:
        failures = sum(not finding.verdict for finding in self.findings)
        count = f"{counted(failures, 'line')} of {len(self.findings)}"
        return f"{self.verdict.upper()}: {count}." if failures else "Passed."


def judge(claim: str, evidence: Iterable[Evidence], *, may_be_vacuous: bool = False) -> Finding:
    """Pass a claim if no case refutes it and some case could have, or prove it if all the evidence is exact.

    An error on the way is a failure.
    """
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
        if all(item.is_exact for item in items):
            return _finding(claim, Verdict.PROVED, items, worst, worst.example)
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
    if worst.is_exact:
        return Finding(claim, verdict, int(cases), int(nontrivial), detail=detail)
    residual = float(worst.residual) if math.isfinite(worst.residual) else None
    return Finding(claim, verdict, int(cases), int(nontrivial), residual, float(worst.tolerance), detail)


def _crashed(claim: str, error: Exception) -> Finding:
    return Finding(claim, Verdict.FAILED, detail=f"{type(error).__name__}: {error}")


def _cells(finding: Finding) -> list[str]:
    figures = ("" if value is None else f"{value:.1e}" for value in (finding.residual, finding.tolerance))
    claim = finding.claim.replace("control:", "  control:")
    return [claim, f"{finding.cases:,}", f"{finding.nontrivial:,}", *figures, finding.verdict.value]


def _explained(findings: Iterable[Finding]) -> str:
    return "\n".join(f"{each.claim}\n{_wrapped(each.detail, '    ')}" for each in findings if each.detail)


def _wrapped(text: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(110, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.split("\n")))
