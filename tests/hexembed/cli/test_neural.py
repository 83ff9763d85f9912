"""``--method neural``, and what the other commands make of its models."""

from pathlib import Path

import pytest

from hexembed.estimators.neural import classifier, search

NEURAL = "fit shop.csv --text review --labels department,aisle --exactly-one --method neural"


@pytest.mark.torch
@pytest.mark.parametrize("head", ["crf", "balls"])
def test_every_command_takes_the_model_or_says_why_not(run, report, monkeypatch, head):
    monkeypatch.setattr(search, "_WIDTH", 32)
    monkeypatch.setattr(search, "_MOST_EPOCHS", 60)
    monkeypatch.setattr(classifier, "MAX_NETWORKS", 1)
    has_balls = head == "balls"
    fitted = report(f"{NEURAL} --head {head} --test shop.csv -o m")
    assert (fitted["method"], fitted["settings"]["head"], fitted["solution"]) == ("neural", head, None)
    assert fitted["test"]["model"]["leaf_accuracy"] > 0.9
    assert report("evaluate m shop.csv") == {key: fitted[key] for key in fitted.keys() - {"data", "output"}}

    verified = run("verify m").stdout
    assert "no gap is certified" in verified
    assert ("keeps 3 clauses" if has_balls else "keeps every rule, 10 in all") in verified
    assert ("proved: 7 rules" in verified) is has_balls
    if has_balls:
        assert len(report("verify m --slack")["proof"]["slack"]) == 7
        run("verify m --margin 1e9", code=1)
    assert " > " in run("predict m shop.csv").stdout
    assert "Only a linear model" in run("explain m", code=2).stderr
    run("plot m --data shop.csv")
    run("plot m --kind spectrum", code=0 if has_balls else 2)
    run("plot m --kind graph")


@pytest.mark.torch
def test_a_fit_that_runs_out_of_time_is_saved_and_says_so(run):
    result = run(f"{NEURAL} --time-limit 1e-6 -o m", code=3)
    assert "Raise --time-limit" in result.stderr
    assert "stopped short (time_limit)" in run("evaluate m shop.csv").stdout


def test_options_of_other_methods_are_refused(run):
    assert "--tol does not apply to --method neural" in run(f"{NEURAL} --tol 0.1", code=2).stderr
    assert "or use --method neural" in run("fit shop.csv --head balls", code=2).stderr


def test_without_pytorch_the_error_names_the_extra(start):
    Path("torch.py").write_text("raise ImportError('absent')")
    process = start(NEURAL)
    assert "Error: Training a network needs an extra: pip install 'hexembed[torch]'" in process.communicate()[1]
    assert process.returncode == 2
