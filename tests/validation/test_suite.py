"""The whole suite: it passes, and it notices every flipped sign in a constraint row."""

import json
from dataclasses import replace

import numpy as np
import pytest

from hexmodel.constraints import PaperConstraints, TangentConstraints, paper
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.graph.toy_graphs import chain, exclusive_group
from validation import check_solvers, check_theorems, validate
from validation.checks.theorems import CLAIMS
from validation.report import Verdict

#: The two families never share a model, so one run can spoil a kind of row in each. Every kind is here once.
SPOILED_TOGETHER = [("row (11)", "nesting"), ("row (16)", "separation"), ("row (12)",)]
FLIPS = [
    pytest.param(kinds, name, id="-".join([*kinds, name]))
    for kinds in SPOILED_TOGETHER
    for name in ("a", "g_i", "g_j", "h")
    if (kinds, name) != (("row (12)",), "g_j")  # (12) has no γ_j
]


def mutate(monkeypatch, change):
    for constraints in (PaperConstraints, TangentConstraints):
        monkeypatch.setattr(constraints, "rows", lambda self, graph, rows=constraints.rows: change(rows(self, graph)))


def among(rows, kinds):
    return np.any([rows.named(kind) for kind in kinds], axis=0)


def scaled(kinds, name, factor):
    return lambda rows: replace(rows, **{name: getattr(rows, name) * np.where(among(rows, kinds), factor, 1)})


def verdicts(report):
    return {finding.claim: finding.verdict for finding in report.findings}


@pytest.mark.slow
def test_every_claim_passes_and_every_control_is_caught():
    report = validate()
    assert report, report
    for finding in report.findings:
        is_control = finding.claim.startswith("control")
        assert finding.verdict in ([Verdict.CAUGHT] if is_control else [Verdict.PASSED, Verdict.PROVED])
        assert finding.nontrivial > 0 if not is_control else finding.detail
    proved = {finding.claim.partition(",")[0] for finding in report.findings if finding.verdict is Verdict.PROVED}
    assert {"Theorem 3", "Theorem 4", "Proposition 5", "Proposition 6"} < proved
    assert "all 596 graphs" in report.scope
    assert [finding.nontrivial for finding in report.findings if "in every graph" in finding.claim] == [591] * 3
    assert "the point" in report.details
    assert "the point" not in str(report)
    assert all(finding.claim in str(report) for finding in report.findings)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["passed"] is True


def test_every_kind_of_row_is_spoiled():
    assert sorted(kind for kinds in SPOILED_TOGETHER for kind in kinds) == sorted(CLAIMS)


@pytest.mark.slow
@pytest.mark.parametrize(("kinds", "name"), FLIPS)
def test_a_flipped_sign_fails_as_unsound_or_vacuous(monkeypatch, kinds, name):
    mutate(monkeypatch, scaled(kinds, name, -1))
    report = validate()
    assert not report
    for kind in kinds:
        (finding,) = (finding for finding in report.findings if finding.claim == CLAIMS[kind][0])
        assert finding.verdict is Verdict.VACUOUS or (finding.residual > 1e-4 and "the point" in finding.detail)


@pytest.mark.parametrize("kinds", SPOILED_TOGETHER, ids="-".join)
def test_a_missing_kind_of_row_fails(monkeypatch, kinds):
    mutate(monkeypatch, lambda rows: rows[~among(rows, kinds)])
    found = verdicts(validate())
    assert all(found[CLAIMS[kind][0]] is Verdict.FAILED for kind in kinds)


def test_rows_that_no_model_meets_fail(monkeypatch):
    mutate(monkeypatch, lambda rows: replace(rows, a=0 * rows.a, g_i=0 * rows.a, g_j=0 * rows.a))
    assert verdicts(validate())["The rows can be met"] is Verdict.FAILED


@pytest.mark.parametrize("factor", [0.9, 1 - 1e-12])
def test_a_row_that_is_a_little_too_weak_fails(monkeypatch, factor):
    mutate(monkeypatch, scaled(["nesting"], "a", factor))
    assert not validate()


def test_the_symbolic_proof_reads_the_formula_that_the_solvers_use(monkeypatch):
    def only_right_at_2(alpha, *deltas, right=paper.implication):
        row_11, row_12 = right(alpha, *deltas)
        return replace(row_11, D=1 + alpha**2 / 2), row_12

    monkeypatch.setattr(paper, "implication", only_right_at_2)
    found = verdicts(validate())
    assert found["Theorem 3, for every α and δ"] is Verdict.FAILED
    assert found["The solvers' rows, before rounding"] is found["Theorem 4, for every δ"] is Verdict.PROVED


def test_rows_that_repair_could_not_end_on_are_reported(monkeypatch):
    mutate(monkeypatch, lambda rows: replace(rows, g_i=-rows.g_i))
    for report in (check_theorems(chain(2)), check_solvers(chain(2))):
        assert not report
        assert any("gamma_i must be above 0" in finding.detail for finding in report.findings)


@pytest.mark.parametrize(("graph", "absent"), [(chain(3), "excludes"), (exclusive_group(3), "implies")])
def test_a_kind_of_rule_that_is_absent_is_not_applicable(graph, absent):
    report = check_theorems(graph)
    assert report, report
    for claim, verb in CLAIMS.values():
        assert verdicts(report)[claim] is (Verdict.NOT_APPLICABLE if verb == absent else Verdict.PASSED)


@pytest.mark.slow
def test_a_large_and_deep_graph_is_sampled_and_the_report_says_so():
    report = check_theorems(chain(40))
    assert report, report
    assert all(words in report.scope for words in ("40 labels", "a sample", "the whole graph too"))


@pytest.mark.slow
def test_a_single_label_passes():
    report = validate(LabelGraph(["only"]))
    assert report, report
    assert all(verdicts(report)[claim] is Verdict.NOT_APPLICABLE for claim, _ in CLAIMS.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"graph": "animals.txt"}, "must be a LabelGraph"), ({"seed": -1}, "seed"), ({"thorough": "yes"}, "thorough")],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        validate(**options)
