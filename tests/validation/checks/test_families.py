"""`check_theorems` on a user's inequalities."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexembed import ConstraintFamily, Inequality, InputError, Margins, PaperConstraints, TangentConstraints
from hexmodel.graph.toy_graphs import chain
from tests.problems import PETS, Midpoint, family, random_model
from validation import check_theorems
from validation.report import Verdict


def verdicts(constraints, graph=PETS):
    """Those of the implications and of the exclusions."""
    return [finding.verdict for finding in check_theorems(graph, constraints=constraints).findings[0:4:2]]


@pytest.mark.parametrize("constraints", [Midpoint(margin=1), PaperConstraints(alpha=7), TangentConstraints()], ids=str)
def test_a_sufficient_family_is_proved_and_the_controls_are_caught(constraints):
    report = check_theorems(constraints=constraints)
    assert [finding.verdict for finding in report.findings] == [Verdict.PROVED, Verdict.CAUGHT] * 2 + [Verdict.PASSED]


@pytest.mark.slow
@settings(max_examples=10)
@given(st.sampled_from([0, 0.25, 1]), st.floats(-13, -0.1))
def test_a_family_that_is_a_little_too_weak_fails_for_the_rule_to_blame(margin, exponent):
    less = 1 - 10**exponent
    assert verdicts(Midpoint(nesting=2 * less, margin=margin)) == [Verdict.FAILED, Verdict.PROVED]
    assert verdicts(Midpoint(separation=4 * less, margin=margin)) == [Verdict.PROVED, Verdict.FAILED]


def test_one_weak_rule_among_many_is_named():
    class OneWeak(ConstraintFamily):
        def inequalities(self, graph):
            yield Inequality(
                "implies", D=np.where(np.arange(39) == 30, 1.99, 2), gamma_i=np.linspace(2.001, 2, 39), gamma_j=-1
            )

    report = check_theorems(chain(40), constraints=OneWeak())
    assert report.findings[0].detail.startswith("31 implies 30")
    assert report.findings[2].verdict is Verdict.NOT_APPLICABLE


def test_a_family_that_only_empties_the_balls_is_vacuous():
    class Empty(ConstraintFamily):
        def inequalities(self, graph):
            return [Inequality(rule, gamma_i=1, constant=1) for rule in ("implies", "excludes")]

    assert verdicts(Empty()) == [Verdict.VACUOUS] * 2


@pytest.mark.parametrize(
    "options",
    [{"constraints": "paper"}, {"margin": 1}, {"model": random_model(PETS, np.random.default_rng(0))}],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError, match=r"[Cc]onstraints"):
        check_theorems(PETS, **{"constraints": Midpoint()} | options)


def test_a_violation_too_thin_for_the_scores_fails_all_the_same():
    class Steep(ConstraintFamily):
        def inequalities(self, graph):
            yield Inequality("implies", D=1, gamma_i=1e7, gamma_j=-1)
            yield Inequality("excludes", D=-1, gamma_i=1e7, gamma_j=1)

    assert verdicts(Steep()) == [Verdict.FAILED] * 2


def test_a_family_is_searched_at_the_margins_of_each_rule():
    margins = Margins(true=[0, 2, 0], false=[0.5, 0, 3])

    class Swapped(TangentConstraints):
        def inequalities(self, graph):
            return TangentConstraints(margin=Margins(true=margins.false, false=margins.true)).inequalities(graph)

    assert check_theorems(PETS, constraints=TangentConstraints(margin=margins))
    assert check_theorems(PETS, constraints=PaperConstraints(margin=margins))
    assert verdicts(Swapped(margin=margins)) == [Verdict.FAILED] * 2


SEPARATION = Inequality("excludes", D=-1, gamma_i=2, gamma_j=2)


@pytest.mark.parametrize(("constant", "verdict"), [(8.991, Verdict.FAILED), (9, Verdict.PROVED)])
def test_a_family_that_is_unsound_only_near_one_distance_fails(constant, verdict):
    small = Inequality("implies", gamma_i=1, constant=-9)
    nested = Inequality("implies", D=2, gamma_i=1, gamma_j=-1, constant=constant)
    assert verdicts(family(small, nested, SEPARATION)) == [verdict, Verdict.PROVED]


def test_a_miss_by_rounding_is_a_pass_and_no_proof():
    report = check_theorems(constraints=family(Inequality("implies", D=6, gamma_i=1.2, gamma_j=-1), SEPARATION))
    assert report
    assert report.findings[0].verdict is Verdict.PASSED
    assert "Fractions" in report.scope


def test_a_family_for_one_kind_of_rule_is_judged_on_that_unless_the_graph_has_the_other():
    enough, too_little = (family(Inequality("implies", D=c, gamma_i=3, gamma_j=-1)) for c in (1.5, 1.499))
    report = check_theorems(constraints=enough)
    assert report
    assert "no row for exclusions" in report.scope
    assert not check_theorems(constraints=too_little)
    assert verdicts(enough, PETS) == [Verdict.PROVED, Verdict.FAILED]
    assert not check_theorems(constraints=family())


def test_a_margin_may_be_a_fraction():
    delta = Fraction(1, 10)
    assert verdicts(Midpoint(margin=delta)) == [Verdict.PROVED] * 2
    assert check_theorems(constraints=Midpoint(margin=delta))
