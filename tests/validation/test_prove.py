"""`prove`, judged by what is known of each family beforehand, and by checking its answers here."""

import json
import subprocess
import sys
from fractions import Fraction
from operator import mul

import cvxpy as cp
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from hexembed import Inequality, InputError, Margins, PaperConstraints, TangentConstraints, verify
from hexembed.cli import main
from tests.problems import PETS, Midpoint, family
from validation import chain, checker, exclusive_group, prove

GRAPHS = {"implies": chain(2), "excludes": exclusive_group(2)}


def implies(**terms):
    return Inequality("implies", **terms)


def excludes(**terms):
    return Inequality("excludes", **terms)


def dot(first, second):
    return sum(map(mul, first, second))


def written(verb, rows, delta):
    """The family whose rows in (a, D, c, 1), or in (a, b, D, 1), are these."""
    if verb == "implies":
        return family(
            *(implies(gamma_i=P, D=Q, gamma_j=R, constant=h + (P - R) * delta) for P, Q, R, h in rows), margin=delta
        )
    return family(
        *(excludes(gamma_i=P, gamma_j=Q, D=R, constant=h + (P + Q) * delta) for P, Q, R, h in rows), margin=delta
    )


def assert_backed(result, verb, rows, delta, path):
    """A proof must satisfy the checker and sum the rows. A counterexample must meet them and break the rule."""
    if result:
        result.write(path)
        assert checker.claim(path.read_text())
        (proof,) = result.proofs
        if proof.beta is not None:
            used = [row for row in rows if any(row)]
            P, Q, R, h = (dot(proof.multipliers, column) for column in zip(*used, strict=True))
            assert min(P - 1 - proof.beta, Q - 1 - 1 / proof.beta, R + 1, h, *proof.multipliers) >= 0
            assert R == -1 or verb == "excludes"
        return
    (example,) = result.counterexamples
    a = example.gamma[0] + delta
    p, q, r = (
        (a, example.D, example.gamma[1] - delta) if verb == "implies" else (a, example.gamma[1] + delta, example.D)
    )
    sides = [dot(row, (p, q, r, 1)) for row in rows if any(row)]
    assert all(side <= 0 if verb == "implies" else side < 0 for side in sides)
    assert min(p, q, example.D) >= 0
    excess = 4 * p * q - (r - p - q) ** 2
    assert r < p + q or excess > 0 or (excess == 0 and verb == "excludes")
    if example.point is not None:
        assert not verify(example.model, example.graph, margin=example.margin)
        assert list(map(Fraction, example.model.gamma)) == list(example.gamma)


def ratio(rng, low=1, high=30):
    return Fraction(int(rng.integers(low, high)), int(rng.integers(1, 12)))


def near_the_boundary(rng, verb):
    """Rows that are all tight at one pair of touching balls and sum to its tangent row, moved by 10⁻⁹ or less."""
    beta, p = ratio(rng), ratio(rng)
    touching = [p, beta**2 * p, (1 + beta) ** 2 * p]
    normals = [[ratio(rng, -9, 10) for _ in range(3)] for _ in range(rng.integers(3))]
    weights = [ratio(rng) for _ in normals]
    normals.append([t - dot(weights, [n[k] for n in normals]) for k, t in enumerate([1 + beta, 1 + 1 / beta, -1])])
    shift = int(rng.integers(-1, 2)) * Fraction(1, 10 ** int(rng.integers(9, 13)))
    rows = [[*normal, shift - dot(normal, touching)] for normal in normals]
    for _ in range(rng.integers(3)):  # these have room there
        normal = [ratio(rng, -9, 10) for _ in range(3)]
        rows.append([*normal, -ratio(rng) - dot(normal, touching)])
    return [rows[k] for k in rng.permutation(len(rows))], shift >= 0


def degenerate(rng, verb):
    """Rows that leave a point for a ball, force the centres together, contradict each other, or say nothing."""
    k, shift = ratio(rng), int(rng.integers(-1, 2)) * Fraction(1, 10**10)
    of_implications = [
        ([[k, 0, 0, 0], [ratio(rng, -9, 9), 1 + shift, -1, 0]], shift >= 0),
        ([[0, k, 0, 0], [1 + shift, ratio(rng, -9, 9), -1, 0]], shift >= 0),
        ([[k, k, 0, 0], [0, 0, -1, shift]], shift >= 0),
        ([[k, 0, 0, shift]], shift > 0),
        ([[1, -1, 0, 0], [-1, 1, 0, 0], [k, 4 - k + shift, -1, 0]], shift >= 0),
        ([[1, 0, 0, -k], [0, 1, -1, 10**6]], False),
    ]
    of_exclusions = [
        ([[k, 0, 0, shift]], shift >= 0),
        ([[1, k, 0, shift]], shift >= 0),
        ([[0, 1, 0, -k], [1, 0, -1, 10**6]], False),
    ]
    of_both = [([], False), ([[0, 0, 0, 0]], False), ([[0, 0, 0, k]], True), ([[1, 2, 3, 1], [-1, -2, -3, 0]], True)]
    choices = of_both + (of_implications if verb == "implies" else of_exclusions)
    return choices[rng.integers(len(choices))]


def at_random(rng, verb):
    """Rows of no design, judged by a cone program in floats. It may be too close to call."""
    rows = [
        [ratio(rng, -8, 30), ratio(rng, -8, 30), ratio(rng, -9, 3), ratio(rng, -9, 9)]
        for _ in range(rng.integers(1, 6))
    ]
    z, root, room = cp.Variable(4), cp.Variable(), cp.Variable()
    p, q, r, tau = (z[k] for k in range(4))
    met = [np.array(rows, dtype=float) @ z + room <= 0, cp.abs(z) <= 1, cp.min(cp.hstack([p, q, tau])) >= room]
    broken = [cp.norm(cp.hstack([root, p - q])) <= p + q, r + room <= p + q + root]
    cp.Problem(cp.Maximize(room), met + broken + [r >= room] * (verb == "excludes")).solve("CLARABEL")
    return rows, False if room.value > 1e-6 else None if room.value > 1e-8 else True


@pytest.mark.parametrize("count", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_random_families_get_the_right_verdict_with_its_evidence(count, tmp_path):
    verdicts = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        verb = list(GRAPHS)[rng.integers(2)]
        delta = Fraction(int(rng.integers(4)), 3)
        rows, is_sound = [near_the_boundary, at_random, near_the_boundary, degenerate][seed % 4](rng, verb)
        result = prove(written(verb, rows, delta), GRAPHS[verb])
        assert is_sound in (None, bool(result)), (seed, result)
        assert_backed(result, verb, rows, delta, tmp_path / "proof.json")
        verdicts.append(is_sound)
    assert min(verdicts.count(True), verdicts.count(False)) > count / 4
    assert verdicts.count(None) <= count / 100


@given(st.floats(1e-4, 2e4), st.floats(0, 100))
def test_the_built_in_families_are_proved_at_their_own_beta(slope, margin):
    nested, apart = prove(PaperConstraints(alpha=slope, margin=margin), PETS).proofs
    assert (nested.beta, nested.multipliers) == (2 / Fraction(slope), (1, 2 / Fraction(slope)))
    assert (apart.beta, apart.multipliers) == (1, (2,))
    assert [proof.beta for proof in prove(TangentConstraints(beta=slope, margin=margin), PETS).proofs] == [slope] * 2


def test_each_rule_is_decided_with_its_own_rows_and_margins():
    margins = Margins(true=[0.1, 2, 0], false=[0.5, 0, 0.3])
    result = prove(TangentConstraints(beta=(0.3, 7), margin=margins), PETS)
    assert {proof.rule: proof.beta for proof in result.proofs} == {
        ("siamese", "implies", "cat"): 0.3,
        ("cat", "excludes", "dog"): 7,
    }
    (example,) = prove(family(implies(D=[2, 1.99, 2], gamma_i=2, gamma_j=-1)), chain(4)).counterexamples
    assert example.rule == (2, "implies", 1)


def test_a_proof_reads_as_mathematics():
    text = str(prove(Midpoint(margin=1), PETS))
    assert "'cat' excludes 'dog'. With a = γ_i + 1 and b = γ_j + 1,\n    1/2 × [4 a − D < 0]   inequality 2\n" in text
    assert text.endswith("sums to 2 a + 2 b − D < 0, the tangent row at β = 1.")


@pytest.mark.parametrize(
    "rows",
    [
        [implies(gamma_i=1, constant=-9), implies(D=2, gamma_i=1, gamma_j=-1, constant=8.991)],
        [implies(D=2 - 1e-13, gamma_i=2, gamma_j=-1)],
        [implies(D=1, gamma_i=1e7, gamma_j=-1)],
    ],
)
def test_a_thin_miss_has_a_model_and_a_point_in_floats(rows):
    (example,) = prove(family(*rows)).counterexamples
    child, parent = example.model.scores([[example.point]])[0]
    assert child >= 0 > parent
    assert not example.by_rounding
    assert repr(example.point) in str(example)


def test_a_gross_miss_is_shown_by_scores_that_plainly_break_the_rule():
    (example,) = prove(family(implies(D=1, gamma_i=3, gamma_j=-1))).counterexamples
    assert example.model.scores([[example.point]])[0, 1] < -1e-6


@pytest.mark.parametrize(
    ("beta", "less", "proved", "by_rounding"),
    [(0.2, 0, False, True), (Fraction(1, 5), 0, True, False), (Fraction(1, 5), Fraction(1, 10**30), False, False)],
)
def test_a_miss_by_rounding_is_told_from_a_real_one(beta, less, proved, by_rounding):
    result = prove(family(implies(gamma_i=1 + beta, D=1 + 1 / beta - less, gamma_j=-1)))
    assert bool(result) == proved
    assert any(example.by_rounding for example in result.counterexamples) == ("Fractions" in str(result)) == by_rounding


def test_the_rows_that_a_subclass_hands_to_the_solvers_are_the_ones_decided():
    class Weakened(PaperConstraints):
        def rows(self, graph):
            rows = super().rows(graph)
            return rows[~rows.named("row (12)")]

    assert [example.rule[1] for example in prove(Weakened()).counterexamples] == ["implies"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper"], "PaperConstraints"),
        ([PaperConstraints(), "graph.hex"], "LabelGraph"),
        ([family(implies(D=np.nan))], "inequality 1 .* finite"),
        ([TangentConstraints(beta=(1, 2))], "pass it as graph"),
        ([family(margin=-1)], "margin"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        prove(*arguments)


def test_a_file_is_checked_by_the_standard_library_alone_and_by_the_command(tmp_path):
    prove(PaperConstraints(alpha=0.3)).write(path := tmp_path / "proof.json")
    alone = subprocess.run(
        [sys.executable, "-I", "-S", checker.__file__, path], capture_output=True, text=True, check=True
    )
    assert alone.stdout == CliRunner().invoke(main, ["check", str(path)]).stdout
    assert "implications: 1, exclusions: 1" in alone.stdout
    with pytest.raises(InputError, match="no proof"):
        prove(Midpoint(nesting=1)).write(path)
    assert checker.claim(path.read_text())


@given(st.sampled_from(list(GRAPHS)), st.integers(0, 1), st.integers(1, 2), st.data())
def test_the_checker_accepts_no_multipliers_for_rows_that_are_not_sufficient(verb, delta, n_sums, data):
    rows = data.draw(st.lists(st.lists(st.integers(-2, 2), min_size=4, max_size=4), min_size=2, max_size=2))
    ys = data.draw(st.lists(st.lists(st.integers(-1, 2), min_size=2, max_size=2), min_size=n_sums, max_size=n_sums))
    rule = {"rule": verb, "labels": [0, 1], "margins": [delta, delta], "rows": rows, "multipliers": ys}
    given_rows = (Inequality(verb, D=D, gamma_i=g_i, gamma_j=g_j, constant=h) for D, g_i, g_j, h in rows)
    if not prove(family(*given_rows, margin=delta), GRAPHS[verb]):
        with pytest.raises(checker.NotProvedError):
            checker.claim(json.dumps({"format": checker.CONSTRAINTS_FORMAT, "rules": [rule]}))


@pytest.mark.parametrize("constraints", [PaperConstraints(), family(implies(D=1), implies(gamma_i=1, gamma_j=-1))])
def test_a_file_with_any_used_coefficient_a_little_weaker_is_refused(constraints, tmp_path):
    prove(constraints, chain(2)).write(path := tmp_path / "proof.json")
    for row, column in [(0, 1), (0, 3), (1, 1), (1, 3)]:
        file = json.loads(path.read_text())
        weakened = file["rules"][0]["rows"][row]
        weakened[column] = str(Fraction(weakened[column]) - Fraction(1, 10**40))
        with pytest.raises(checker.NotProvedError):
            checker.claim(json.dumps(file))
