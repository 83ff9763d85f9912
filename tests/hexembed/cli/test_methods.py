import signal
from pathlib import Path

import pytest

from hexembed import CRFClassifier, HexClassifier, InferenceClassifier, load

SHOP = "fit shop.csv --text review --labels department,aisle"
ONE_PATH = f"{SHOP} --exactly-one"
N_PAIRS = 7
N_CLAUSES = 3


@pytest.mark.parametrize(
    ("more", "kind", "wrapped"),
    [
        ("--method balls --regularization 0.1", HexClassifier, None),
        ("--method crf", CRFClassifier, None),
        ("--method inference", InferenceClassifier, "LogisticRegression"),
        ("--method inference --wrap svm", InferenceClassifier, "LinearSVC"),
    ],
)
def test_every_command_takes_every_method(run, report, more, kind, wrapped):
    fitted = report(f"{ONE_PATH} {more} --test shop.csv -o m")
    has_balls = kind is HexClassifier
    assert type(load("m")[-1]) is kind
    assert fitted["method"] == ("balls" if has_balls else more.split()[1])
    assert fitted["settings"]["estimator"] == wrapped
    assert fitted["test"]["model"]["leaf_accuracy"] > 0.9
    assert report("evaluate m shop.csv") == {key: fitted[key] for key in fitted.keys() - {"data", "output"}}

    proof = report("verify m")["proof"]
    assert len(proof["decoded"]) == N_CLAUSES
    assert proof["proved"] is (True if has_balls else None)
    assert proof["n_decoded"] == (N_CLAUSES if has_balls else N_PAIRS + N_CLAUSES)
    decoder = run("verify m").stdout
    assert ("keeps 3 clauses" if has_balls else "keeps every rule, 10 in all") in decoder

    Path("new.csv").write_text("review\nwords never seen\n")
    assert " > " in run("predict m new.csv").stdout
    assert " > " not in run("predict m new.csv --back-off 0.9").stdout
    assert "--back-off" in run("predict m new.csv --threshold 0.9").stderr
    assert run("explain m --label pets").stdout.startswith("pets ")
    for options in "", "--kind graph", "--data shop.csv", "--data new.csv", "--label pets":
        assert "Error" not in run(f"plot m {options}").stderr
    run("plot m --kind coverage --data shop.csv")
    run("plot m --kind convergence", code=2 if kind is InferenceClassifier else 0)
    run("plot m --kind spectrum", code=0 if has_balls else 2)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("crf", "--wrap svm"),
        ("crf", "--loss smooth_hinge"),
        ("crf", "--constraints none"),
        ("inference", "--regularization auto"),
        ("inference", "--tol 0.1"),
        ("inference", "--time-limit 5"),
    ],
)
def test_another_methods_option_is_refused(run, method, option):
    error = run(f"fit absent.csv --method {method} {option}", code=2).stderr
    assert f"{option.split()[0]} does not apply to --method {method}" in error


def test_settings_reach_the_crf(run):
    run(f"{ONE_PATH} --method crf --regularization 2 --tol 0.05 --time-limit 500 --seed 7 -o m")
    wanted = {"regularization": 2, "tol": 0.05, "time_limit": 500, "random_state": 7, "callback": None}
    assert load("m")[-1].get_params().items() >= wanted.items()


def test_a_crf_that_stops_short_is_kept(run):
    assert "Raise --time-limit." in run(f"{ONE_PATH} --method crf --time-limit 1e-9 -o m", code=3).stderr
    assert "time_limit" in run("verify m").stdout


def test_unknown_labels_leave_a_crf_finished_with_no_bound(run, report):
    Path("t.csv").write_text("x,cat,dog\n0,1,0\n1,1,\n5,0,1\n6,,1\n")
    assert "no bound" in run("fit t.csv --labels cat,dog --method crf --regularization 1 -o m").stdout
    assert report("evaluate m t.csv")["solution"]["gap"] is None


@pytest.mark.parametrize(("method", "kind"), [("crf", CRFClassifier), ("inference", InferenceClassifier)])
@pytest.mark.usefixtures("usual_sigint")
def test_ctrl_c_keeps_a_crf_and_aborts_inference(run, monkeypatch, method, kind):
    fit = kind.fit

    def disturbed(*arguments):
        signal.raise_signal(signal.SIGINT)
        return fit(*arguments)

    monkeypatch.setattr(kind, "fit", disturbed)
    result = run(f"{ONE_PATH} --method {method} -o m", code=130)
    assert Path("m").exists() == ("interrupted" in result.stdout) == (method == "crf")


@pytest.mark.parametrize("rules", ["--no-exactly-one", ""])
def test_a_leaf_that_training_never_saw_is_wrong(run, report, rules):
    run(f"{SHOP} {rules} --method crf --regularization 0.01 -o m")
    rows = ["puppy bone,pets,dogs", "puppy bone,pets,fish", "puppy bone,books,novels", "puppy bone,pets,dogs"]
    Path("t.csv").write_text("\n".join(["review,department,aisle", *rows]))
    found = report("evaluate m t.csv")["test"]
    assert found["model"]["leaf_accuracy"] == 0.5
    assert found["model"]["level_accuracy"] == [0.75, 0.5]
    assert found["conflicting_rows"] == (0 if rules else 2)
