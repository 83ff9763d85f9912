import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import scalable
from hexembed import CRFClassifier, Dataset, FeatureEncoder, HexClassifier, LabelGraph, load, read_dataset
from hexembed.cli.training import hold_out
from hexembed.data.schema import Schema

SHOP = "fit shop.csv --labels department,aisle"
BALLS = f"{SHOP} --method balls"
QUICK = f"{BALLS} --regularization 0.1"


@pytest.mark.parametrize(
    ("line", "classifier", "verdict"),
    [
        (SHOP, CRFClassifier(), "keeps every rule, 10 in all"),
        (BALLS, HexClassifier(regularization="auto", exactly_one=True), "proved: 7 rules hold for every input"),
        (f"{BALLS} --no-exactly-one", HexClassifier(regularization="auto"), "proved: 4 rules hold for every input"),
    ],
)
def test_the_command_is_the_python_pipeline(run, line, classifier, verdict):
    result = run(f"{line} -o m")
    data = read_dataset("shop.csv", labels=["department", "aisle"])
    pipeline = make_pipeline(FeatureEncoder(), classifier.set_params(graph=data.graph)).fit(data.X, data.Y)
    assert repr(load("m")) == repr(pipeline)
    assert_array_equal(load("m").decision_function(data.X), pipeline.decision_function(data.X))
    assert verdict in result.stdout
    assert "gap" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize("wrap", ["", "--wrap svm", "--wrap logistic"])
def test_evaluate_repeats_the_report_of_fit(report, wrap):
    fitted = report(f"{QUICK} {wrap} --text review --exclude-siblings --test shop.csv -o m")
    scores = fitted["test"]
    sizes = {"n_samples": 24, "n_features": 1, "n_labels": 6, "n_implications": 4, "n_exclusions": 3}
    assert {name: count for name, count in fitted["data"].items() if count} == sizes
    assert fitted["proof"]["proved"]
    assert (fitted["settings"]["estimator"] is None) == (not wrap)
    assert scores["model"]["hamming_loss"] < scores["baseline"]["hamming_loss"] / 2
    assert scores["model"]["inconsistent_rows"] == 0
    assert report("evaluate m shop.csv") == {key: fitted[key] for key in fitted.keys() - {"data", "output"}}


def test_settings_reach_the_classifier(run):
    run(f"{SHOP} --loss hinge --constraints paper --regularization 2 --tol 0.05 --time-limit 500 --seed 7 -o m")
    wanted = {"loss": "hinge", "constraints": "paper", "regularization": 2, "tol": 0.05, "time_limit": 500}
    assert load("m")[-1].get_params().items() >= {**wanted, "random_state": 7, "callback": None}.items()


def test_columns_may_be_listed_repeated_quoted_and_matched(run):
    Path("t.csv").write_text('x1,x2,"a, b",id,labels\n1,2,3,7,cat\n2,1,5,8,dog\n')
    run("""fit t.csv --features 'x*' --features '"a, b", x1' --regularization 1 -o m""")
    assert load("m").schema_.features == ("x1", "x2", "a, b")


def test_svmlight_with_names_and_a_pruned_graph(report):
    Path("train.svm").write_text("0 1:1\n1 2:1\n" * 3)
    Path("test.svm").write_text("0 1:1\n2 1:1\n")
    Path("names.txt").write_text("cat\ndog\nlynx\n")
    Path("rules.txt").write_text("cat all\ndog all\nlynx cat\n")
    graph = "--graph rules.txt --order child-parent --root all"
    fitted = report(f"fit train.svm --label-names names.txt {graph} --prune --regularization 0.1 --test test.svm -o m")
    assert load("m")[-1].graph_.labels == ("cat", "dog")
    assert fitted["test"]["model"]["exact_match"] == 1
    assert report(f"evaluate m test.svm {graph}")["test"] == fitted["test"]


def test_sibling_exclusions_come_from_the_training_part_only(report):
    Path("t.csv").write_text("x,who,labels\n" + "0,ann,a\n1,ann,b\n" * 2 + "2,bob,a|b\n" * 4)
    line = "fit t.csv --holdout 0.5 --group who --exclude-siblings --regularization 1 --seed"
    found = [report(line, seed) for seed in range(4)]
    assert {(one["data"]["n_exclusions"], one["test"]["conflicting_rows"]) for one in found} == {(1, 4), (0, 0)}


@given(st.lists(st.integers(1, 6), min_size=2, max_size=12), st.floats(0.01, 0.99), st.integers(0, 99))
def test_a_split_keeps_groups_whole_and_comes_near_the_share(sizes, share, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.arange(len(groups))[:, None]
    kept, held = hold_out(Dataset(rows, np.ones_like(rows), LabelGraph(["a"]), Schema(), groups), share, seed)
    assert sorted([*kept.X.ravel(), *held.X.ravel()]) == rows.ravel().tolist()
    assert 0 < len(held.X) < len(rows)
    assert not set(kept.groups) & set(held.groups)
    assert abs(len(held.X) - share * len(rows)) <= max(sizes)


def test_a_conflicting_row_is_named_by_its_line_or_dropped(run):
    Path("t.csv").write_text("x,labels\n0,cat\n\n1,dog\n2,cat|dog\n")
    Path("rules.hex").write_text("exclusive: cat, dog\n")
    line = "fit t.csv --graph rules.hex --regularization 1"
    refused, dropped = run(line, code=2), run(line, "--drop-conflicts")
    assert refused.stderr.startswith("Error: t.csv, line 5: The row has both 'cat' and 'dog'")
    assert "--drop-conflicts" in refused.stderr
    assert "Left out 1 row" in dropped.stderr
    assert "2 rows" in dropped.stdout


def test_stopping_short_warns_and_keeps_a_proved_model(run):
    result = run(f"{QUICK} --time-limit 1e-9 --tol 1e-9 -o m", code=3)
    assert "Warning: Training stopped short" in result.stderr
    assert "Raise --time-limit." in result.stderr
    assert "time_limit" in run("verify m").stdout


def press_ctrl_c(monkeypatch, times):
    """Send the signals as the first solve begins."""
    solve, presses = scalable.solver.solve_quietly, [signal.SIGINT] * times

    def disturbed(*problem, **options):
        while presses:
            signal.raise_signal(presses.pop())
        return solve(*problem, **options)

    monkeypatch.setattr(scalable.solver, "solve_quietly", disturbed)


@pytest.mark.usefixtures("usual_sigint")
@pytest.mark.parametrize("line", [BALLS, QUICK, "fit tags.csv --labels tags --wrap svm"])
def test_ctrl_c_saves_the_best_model_so_far(report, monkeypatch, line):
    Path("tags.csv").write_text("x,tags\n" + "".join(f"{x},{tags}\n" for x, tags in enumerate(["a", "a;b", "b"] * 4)))
    press_ctrl_c(monkeypatch, 1)
    assert report(f"{line} --exclude-siblings --tol 1e-9 -o m", code=130)["solution"]["status"] == "interrupted"
    assert report("verify m")["proof"]["proved"]


@pytest.mark.usefixtures("usual_sigint")
def test_a_second_ctrl_c_aborts_and_leaves_the_old_model(run, monkeypatch):
    press_ctrl_c(monkeypatch, 2)
    old = Path("text.model").read_bytes()
    result = run(f"{QUICK} -o text.model", code=130)
    assert "Aborted" in result.stderr
    assert (result.stdout, Path("text.model").read_bytes()) == ("", old)


def test_an_unconstrained_model_says_so_everywhere(run, report):
    assert "makes no promise" in run(f"{QUICK} --constraints none -o m").stdout
    assert "makes no promise" in run("evaluate m shop.csv").stdout
    assert "makes no promise" in run("verify m", code=1).stdout
    assert "makes no promise" in run("predict m shop.csv").stderr
    assert "makes no promise" in run("plot m -o m.svg").stderr
    assert "makes no promise" in Path("m.svg").read_text()
    assert report("verify m", code=1)["proof"]["proved"] is None


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("-o shop.csv", "would destroy the input"),
        ("--test text.model -o ./text.model", "would destroy the input"),
        ("-o missing/m", "folder missing does not exist"),
        ("-o .", "is a folder"),
        ("-o ''", "is a folder"),
        ("-o shop.csv/m", "does not exist"),
        ("--test absent.csv", "absent.csv: Cannot read it"),
        ("--text reveiw", "did you mean 'review'?). Correct --text."),
        ("--text review,", "name is empty"),
        ("--test shop.csv --holdout 0.2", "Give one of them"),
        ("--group brand", "Add --holdout"),
        ("--holdout 20", "above 0 and below 1"),
        ("--regularization nan", "'auto' or a number above 0"),
        ("--precision 90", "above 0 and below 1"),
        ("--decision best", "'auto' or 'map' or a number"),
        ("--wrap svm --decision map", "--decision does not apply to --method balls"),
        ("--tol inf", "a number above 0"),
        ("--root top", "how to read --graph"),
    ],
)
def test_bad_input_is_refused_before_training(run, monkeypatch, folder, more, message):
    monkeypatch.setattr(CRFClassifier, "fit", pytest.fail)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(f"{SHOP} {more} --json", code=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.slow
def test_enron_is_certified_and_beats_the_constant_baseline(report, real_data):
    train, test = (real_data / "enron" / f"Enron_corr_{part}.arff" for part in ("trainvalid", "test"))
    found = report("fit --method balls --exclude-siblings", train, "--test", test)
    model, baseline = found["test"]["model"], found["test"]["baseline"]
    assert found["solution"]["gap"] <= 1e-2
    assert found["proof"]["proved"]
    assert model["inconsistent_rows"] == 0
    assert model["hamming_loss"] < baseline["hamming_loss"] == pytest.approx(0.0698, abs=5e-5)
