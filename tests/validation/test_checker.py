import ast
import copy
import json
import math
import shutil
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hexembed as hx
from tests.problems import PETS, generators
from validation import checker

# Two rows, x = 1 with the label and x = −1 without. B = (½, ½) gives the scores γ and γ − 1, so the hinges cost 1 at
# γ = ½, and λ tr θ = 1. Duals of 1 are worth 2, and leave Z + 2I = [[2, −2], [−2, 2]], which is singular.
BY_HAND = {
    "format": "hexembed certificate 1",
    "lower_bound": "2",
    "objective": "2",
    "problem": {
        "labels": ["a"],
        "implies": [],
        "excludes": [],
        "constraints": None,
        "loss": "hinge",
        "loss_margin": 1,
        "regularization": 2,
        "fit_intercept": False,
        "label_features": None,
        "sample_weight": [1, 1],
        "X": [[1], [-1]],
        "Y": [[1], [0]],
    },
    "B": [["1/2"], [0.5]],
    "gamma": ["0.5"],
    "w": [[1], [1]],
    "z": [],
}


def altered(file, place, value):
    file = copy.deepcopy(file)
    reduce(getitem, place[:-1], file)[place[-1]] = value
    return file


def places(value, place=()):
    """Yield the place of everything in a file, with what is there."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*place, key), item
        yield from places(item, (*place, key))


def is_proved(file):
    with suppress(checker.NotProvedError):
        return bool(checker.check(json.dumps(file)))
    return False


def written(folder, **options):
    data = hx.make_dataset(PETS, n_samples=5, n_features=2)
    problem = hx.Problem(data.X, data.Y, PETS, regularization=0.3, sample_weight=[1, 2, 0.3, 1, 1], **options)
    solution = hx.exact.solve(problem)
    assert solution.rank > 0
    assert solution.certificate.z.max() > 0.01
    hx.write_certificate(problem, solution, folder / "file")
    return json.loads((folder / "file").read_text())


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return written(tmp_path_factory.mktemp("checker"), constraints=hx.TangentConstraints(beta=0.7, margin=0.1))


def optimum(stated):
    """Solve the problem that a file states."""
    family = dict(stated["constraints"])
    kind = {"paper": hx.PaperConstraints, "tangent": hx.TangentConstraints}[family.pop("family")]
    options = {name: stated[name] for name in ("loss", "regularization", "label_features", "sample_weight")}
    margin = stated["loss_margin"]
    options["loss_margin"] = hx.Margins(**margin) if isinstance(margin, dict) else margin
    return hx.exact.solve(hx.Problem(stated["X"], stated["Y"], PETS, constraints=kind(**family), **options))


def test_a_certificate_by_hand_with_no_gap():
    assert checker.check(json.dumps(BY_HAND)) == ("2", "2")


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (["lower_bound"], "2." + "0" * 99 + "1", "worth 2"),
        (["objective"], "1." + "9" * 100, "objective is 2"),
        (["problem", "loss_margin"], {"true": ["0." + "9" * 100], "false": [1]}, "worth 2"),
        (["problem", "loss_margin"], {"true": [1], "false": ["1." + "0" * 99 + "1"]}, "objective is 2"),
        (["problem", "regularization"], "1." + "9" * 100, "semidefinite"),
        (["w", 0, 0], "0." + "9" * 100, "balance"),
        (["w"], [[2], [2]], "between 0 and 1"),
        (["w"], [[-1], [-1]], "between 0 and 1"),
    ],
)
def test_the_least_falsehood_is_caught(place, value, reason):
    with pytest.raises(checker.NotProvedError, match=reason):
        checker.check(json.dumps(altered(BY_HAND, place, value)))


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "hinge", "constraints": hx.PaperConstraints(margin=0.2)},
        {
            "loss": "smooth_hinge",
            "loss_margin": hx.Margins(true=[2, 1, 0.5], false=0.8),
            "constraints": hx.TangentConstraints(margin=0.3),
            "label_features": [[1, 0.5], [1, 0], [0, 2]],
        },
    ],
)
def test_no_change_to_one_number_proves_a_false_claim(options, tmp_path):
    file = written(tmp_path, **options)
    truth = optimum(file["problem"])
    n_refused = 0
    for place, value in places(file):
        if isinstance(value, float) or (isinstance(value, str) and checker.RATIONAL.fullmatch(value)):
            for step in (-0.01, 0.01):
                moved = float(Fraction(value)) + step
                changed = altered(file, place, str(moved) if isinstance(value, str) else moved)
                if not is_proved(changed):
                    n_refused += 1
                    continue
                assert place[0] not in ("w", "z")  # the balance is exact
                solution = optimum(changed["problem"]) if place[0] == "problem" else truth
                assert Fraction(changed["lower_bound"]) <= solution.objective, place
                assert Fraction(changed["objective"]) >= solution.lower_bound, place
    assert n_refused > 80


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (["gamma", 0], 1e3, "breaks constraint row 0"),
        (["problem", "implies", 0], [1, 0], "do not balance"),
        (["problem", "excludes"], [], "beta must have length 1"),
        (["problem", "implies", 0, 0], -3, "no label's column"),
        (["problem", "Y", 0, 0], 2, "Y must hold"),
        (["problem", "sample_weight", 0], -1, "negative"),
        (["problem", "regularization"], 0, "above 0"),
        (["problem", "constraints", "beta", 0], 0, "above 0"),
        (["problem", "constraints", "margin"], [0, 1], "finite numbers"),
        (["problem", "constraints", "margin"], {"true": [0, 1], "false": [0, 1]}, "length 3"),
        (["problem", "loss_margin"], -1, "0 or more"),
        (["problem", "constraints", "family"], "Paper", "paper or tangent"),
        (["problem", "implies", 0, 0], 0.5, "no label's column"),
        (["problem", "loss"], "crf", "loss must be"),
        (["problem", "X"], [[0] * 500] * 5, "limit is 150"),
        (["problem", "X", 1], [0], "length 2"),
        (["problem", "rows"], [], "just the keys"),
        (["format"], "hexembed certificate 2", "format must be"),
        (["objective"], 1e9, "must be strings"),
        (["z", 0], -1, "negative"),
        (["z"], [], "length 2"),
        (["w"], [[f"1/{10**1999 + k}" for k in (1, 3, 7)]] * 5, "bits"),
        *((["z", 0], bad, "finite numbers") for bad in (math.nan, math.inf, 10**400, True, None, "nan", "1/0")),
        *((["lower_bound"], bad, "finite numbers") for bad in ("1e999999999", "-1e-99999", "9" * 5000, "", "١")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_file_is_refused_with_its_reason(file, place, value, reason):
    with pytest.raises(checker.NotProvedError, match=reason):
        checker.check(json.dumps(altered(file, place, value)))


@pytest.mark.parametrize("entries", [["1e999"], ["1e-500", "1e500"]])
def test_long_numbers_in_a_large_problem_are_refused(entries):
    def filled(height, width):
        return [(entries * width)[:width]] * height

    problem = {"X": filled(100, 149), "Y": [[1]] * 100, "sample_weight": [1] * 100}
    file = BY_HAND | {"problem": BY_HAND["problem"] | problem, "B": filled(150, 150), "w": [[0]] * 100}
    with pytest.raises(checker.NotProvedError, match="too long for a problem of this size"):
        checker.check(json.dumps(file))


def test_a_file_saved_again_by_another_program(file):
    all_floats = json.loads(json.dumps(file), parse_int=float)
    text = json.dumps(all_floats, indent=2, sort_keys=True).replace("\n", "\r\n")
    assert checker.check(text.encode("utf-8-sig")) == (file["lower_bound"], file["objective"])


@pytest.mark.parametrize("text", ["", "[]", "[" * 100_000, "9" * 5000, b"\xff\xfe\xfd", '{"z": 1, "z": 2}'], ids=len)
def test_what_is_no_certificate(text):
    with pytest.raises(checker.NotProvedError):
        checker.check(text)


@settings(max_examples=300)
@given(st.data(), st.sampled_from([None, True, 0, -1, 1e308, 5e-324, "1e999", "x", [], [[]], [[]] * 5, {}, [None]]))
def test_anything_anywhere_ends_in_a_verdict(file, data, value):
    place, before = data.draw(st.sampled_from(list(places(file))))
    if is_proved(altered(file, place, value)):
        assert place[0] not in ("format", "w", "z") or value == before


@given(generators, st.integers(1, 6), st.integers(0, 6))
def test_semidefinite_against_matrices_of_known_signature(rng, side, rank):
    basis = np.tril(rng.integers(-3, 4, (side, side)), -1) + np.eye(side, dtype=int)
    scales = np.array([Fraction(2) ** int(k) for k in rng.integers(-200, 200, side)])
    basis = rng.permutation(basis).astype(object)
    pivots = [Fraction(int(k < rank)) for k in range(side)]
    assert checker.is_semidefinite(((basis * pivots) @ basis.T * np.outer(scales, scales)).tolist())
    pivots[rng.integers(side)] = Fraction(-1, 3 ** int(rng.integers(100)))
    assert not checker.is_semidefinite(((basis * pivots) @ basis.T * np.outer(scales, scales)).tolist())


def test_a_zero_pivot_with_a_nonzero_row_is_indefinite():
    assert not checker.is_semidefinite([[Fraction(0), Fraction(1)], [Fraction(1), Fraction(5)]])


def test_logarithms_are_rounded_to_the_safe_side():
    log_2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
    assert 0 < checker.softplus_above([Fraction(0)]) - log_2 < 1e-29
    assert 0 < log_2 - checker.entropy_below([Fraction(1, 2)]) < 1e-29
    assert 0 < checker.softplus_above([Fraction(10**50), Fraction(-(10**50))]) - 10**50 < 1e-29
    with pytest.raises(checker.NotProvedError, match="more than 1"):
        checker.entropy_below([Fraction(2, 3)] * 2)


def test_it_runs_alone_on_the_standard_library(file, tmp_path):
    tree = ast.parse(Path(checker.__file__).read_text(encoding="utf-8"))
    imported = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names

    shutil.copy(checker.__file__, tmp_path)
    (tmp_path / "true").write_text(json.dumps(file))
    (tmp_path / "false").write_text(json.dumps(file | {"lower_bound": file["objective"]}))
    for arguments, code in [(["true"], 0), (["false"], 1), (["absent"], 1), ([], 1)]:
        command = [sys.executable, "-I", "-S", "checker.py", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (result.returncode, result.stderr) == (code, "")
        assert result.stdout.startswith("not proved: " if code else "proved: ")
