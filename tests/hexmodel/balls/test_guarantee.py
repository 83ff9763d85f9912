"""Constraints, repair, tightening and the proof."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hexembed import InputError, LabelGraph, PaperConstraints, ScoreModel, TangentConstraints, repair, verify
from hexmodel.balls.proof import apart, nested
from tests.problems import PETS, constraint_sets, generators, graphs, random_model

NESTED = LabelGraph(["in", "out"], implies=[("in", "out")])
APART = LabelGraph(["left", "right"], excludes=[("left", "right")])


def on_a_line(centers, gamma):
    return ScoreModel([[1]], np.array(centers, dtype=float)[:, None], gamma)


def residuals(constraints, graph, model):
    return constraints.rows(graph).residuals(model.centers, model.gamma)


def test_rows_by_hand():
    model = on_a_line([0, 2, 6], [1, 20, 3])  # D is 4 for the implication and 16 for the exclusion
    paper = PaperConstraints(margin=1, alpha=4)
    assert_allclose(residuals(paper, PETS, model), [1 + 1 + 5 * 4 - 19, 2 - 4 * 4, 20 + 3 + 2 - 8])
    tangent = TangentConstraints(margin=1, beta=(2, 0.5))
    assert_allclose(residuals(tangent, PETS, model), [3 * 2 + 1.5 * 4 - 19, 1.5 * 21 + 3 * 4 - 16])


def test_rows_are_written_for_the_sparsest_graph_only():
    assert len(TangentConstraints().rows(PETS.densest())) == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PaperConstraints(margin=-1), "margin"),
        (lambda: PaperConstraints(alpha=0), "alpha"),
        (lambda: PaperConstraints(alpha=1e8), "alpha must lie between"),
        (lambda: TangentConstraints(beta=(1, np.nan)), "beta"),
        (lambda: TangentConstraints(beta=(1, 1, 1)).rows(PETS), "3 values.*2 rules"),
        (lambda: verify(on_a_line([0], [1]), PETS), "1 label and the graph has 3"),
        (lambda: verify("model", PETS), "solution.model"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@given(graphs(), constraint_sets, generators, st.sampled_from([0, 1e4, 1e9]))
def test_repair_only_lowers_gamma_and_is_proved(graph, constraints, rng, shift):
    model = random_model(graph, rng, shift=shift)
    repaired = repair(model, graph, constraints)
    assert (repaired.gamma <= model.gamma).all()
    assert (residuals(constraints, graph, repaired) < 0).all()
    assert verify(repaired, graph, margin=constraints.margin)
    assert_array_equal(repair(repaired, graph, constraints).gamma, repaired.gamma)


def test_repair_takes_no_more_than_it_must():
    repaired = repair(on_a_line([0, 1], [9, 10]), NESTED, TangentConstraints())
    assert_allclose(repaired.gamma, [4, 10], atol=1e-10)


@given(graphs(), constraint_sets, generators)
def test_tightening_leaves_a_feasible_model_feasible(graph, constraints, rng):
    model = repair(random_model(graph, rng), graph, constraints)
    assert (residuals(constraints.tightened(graph, model), graph, model) <= 0).all()


def test_the_tightened_plane_is_exact():
    model = on_a_line([1, 0, 8], [4, 9, 25])  # both pairs of balls touch
    tight = TangentConstraints().tightened(PETS, model)
    assert tight.beta == pytest.approx((1 / 2, 5 / 3))
    assert_allclose(residuals(tight, PETS, model), 0, atol=1e-12)


def test_one_float_decides_the_proof():
    assert verify(on_a_line([1, 0], [4, 9]), NESTED)
    assert verify(on_a_line([1, 0], [np.nextafter(4, 5), 9]), NESTED).unproved == (("in", "implies", "out"),)
    assert verify(on_a_line([0, 5], [4, np.nextafter(9, 0)]), APART)
    assert "'left' excludes 'right'" in str(verify(on_a_line([0, 5], [4, 9]), APART))


def test_a_ball_of_radius_zero_is_a_point_and_the_margin_counts():
    assert not verify(on_a_line([5, 0], [0, 9]), NESTED)
    assert verify(on_a_line([5, 0], [-1e-300, 9]), NESTED)
    assert verify(on_a_line([1, 0], [3, 10]), NESTED, margin=1)
    assert not verify(on_a_line([1, 0], [3, 10]), NESTED, margin=1.001)


@given(generators, st.sampled_from([1e-170, 1e-160, 1, 1e150]), st.sampled_from([0, 1e-16, -1e-16, 1e-13, -1e-13, 0.1]))
def test_the_floating_point_shortcut_never_changes_a_verdict(rng, scale, nudge):
    r, d = scale * rng.uniform(0.1, 1, 2)
    for graph, holds, distance, radius in [(NESTED, nested, d, r + d), (APART, apart, r + d, d)]:
        model = on_a_line([0, distance], [r**2, radius**2 * (1 + nudge)])
        expected = holds(*map(Fraction, model.gamma), Fraction(distance) ** 2)
        assert bool(verify(model, graph)) == expected


def near(point, rng):
    return point + np.spacing(np.abs(point) + 1) * rng.integers(-8, 9, size=(300, len(point)))


@pytest.mark.parametrize("shift", [0, 1e3, 1e6, 1e9])
def test_rounding_breaks_no_rule_where_distant_balls_touch(shift):
    rng = np.random.default_rng(0)
    model = ScoreModel(np.eye(2), shift + np.array([[3, 4], [0, 0], [12, 16]]), [25, 100, np.nextafter(100, 0)])
    points = near(shift + np.array([6.0, 8.0]), rng)  # all three surfaces pass through here
    assert verify(model, PETS)
    predicted = model.predict(points)
    assert not PETS.violations(predicted).any()
    assert predicted.any(axis=0).all()
    assert not predicted.all(axis=0).any()


@given(generators, st.sampled_from([0, 1e3, 1e5]))
def test_the_slack_of_repair_covers_even_the_plain_formula(rng, shift):
    model = replace(random_model(NESTED, rng, spread=1, shift=shift), gamma=[50, 100])
    for _ in range(8):
        tight = TangentConstraints().tightened(NESTED, model)
        model = repair(replace(model, gamma=[100, 100]), NESTED, tight)
    inner, outer = model.centers
    points = near(inner + np.sqrt(model.gamma[0]) * (inner - outer) / np.linalg.norm(inner - outer), rng)
    plain = model.gamma - (model.centers**2).sum(1) + 2 * points @ model.centers.T - (points**2).sum(1)[:, None]
    assert not NESTED.violations(plain > 0).any()
