import json
from pathlib import Path

import pytest

import exact

COMPARE = "compare shop.csv --labels department,aisle --exclude-siblings --rows 12 --components 3"


def test_compare_writes_what_check_proves(run, report):
    compared = report(f"{COMPARE} --certificate proof.json")
    found = report("check proof.json")
    assert found["proved"] is True
    for bound in "lower_bound", "objective":
        assert float(found[bound]) == pytest.approx(compared["exact"]["objective"], rel=1e-5)
    assert run("check proof.json").stdout == f"proved: {found['lower_bound']} <= optimum <= {found['objective']}\n"

    Path("proof.json").write_text(json.dumps(json.loads(Path("proof.json").read_text()) | {"lower_bound": "1000"}))
    assert run("check proof.json", code=1).stdout.endswith("below 1000\n")


def test_a_file_that_is_no_certificate(run, report):
    assert report("check shop.csv", code=1)["proved"] is False
    assert "absent.json" in run("check absent.json", code=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [("proof.json --loss crf", "not crf"), ("shop.csv", "destroy the input"), ("absent/proof.json", "does not exist")],
)
def test_compare_refuses_before_it_solves(run, monkeypatch, options, message):
    monkeypatch.setattr(exact, "solve", pytest.fail)
    assert message in run(f"{COMPARE} --certificate {options}", code=2).stderr
