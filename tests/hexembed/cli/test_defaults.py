"""What a command with no options chooses, and what it says of that."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hexembed import load, read_dataset
from hexembed.decisions import beliefs
from tests.fixtures.make_models import shop_table

FIT = "fit t.csv --text review --labels department,aisle"
ROWS = shop_table(repeats=40, strays=7).splitlines()


def write(change=lambda cells: cells, name="t.csv"):
    """Write the table with a change to the two levels of every tenth row, which None drops."""
    lines = [ROWS[0]]
    for number, line in enumerate(ROWS[1:]):
        cells = line.split(",")
        levels = cells[-2:] if number % 10 else change(cells[-2:])
        lines += [] if levels is None else [",".join([*cells[:-2], *levels])]
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def facts(result):
    return dict(map(str.strip, line.split("  ", 1)) for line in result.stdout.split("\n\n")[0].splitlines())


def probabilities(path):
    model = load(path)
    return model.predict_proba(read_dataset("shop.csv", like=model).X)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("", "crf, chosen since"),
        ("--regularization 1 --tol 0.1", "crf, chosen since"),
        ("--wrap svm", "balls, chosen since --wrap"),
        ("--loss smooth_hinge --regularization 1", "balls, chosen since --loss"),
        ("--constraints tangent --regularization 1", "balls, chosen since --constraints"),
        ("--method inference", "inference, as asked for"),
    ],
)
def test_the_method_is_chosen_and_one_path_rows_get_their_rules(run, options, said):
    found = facts(run(f"fit shop.csv --labels department,aisle {options}"))
    assert found["Method"].startswith(said)
    assert "3 clauses" in found["Data"]
    assert "--no-exactly-one" in found["Rules added"]


@pytest.mark.parametrize("options", ["--no-exactly-one", "--exclude-siblings"])
def test_no_rules_are_added_against_the_users_word(run, options):
    found = facts(run(f"fit shop.csv --labels department,aisle {options}"))
    assert "clause" not in found["Data"]
    assert "Rules added" not in found


def test_the_printed_regularization_gives_the_same_model(run):
    write()
    printed = facts(run(f"{FIT} -o chosen"))["Setting"].split()[-1]
    run(f"{FIT} --regularization {printed} -o given")
    assert_array_equal(probabilities("given"), probabilities("chosen"))


@pytest.mark.parametrize("blank", [["", ""], ["?", "?"], ["?", ""]])
def test_unlabelled_rows_are_as_if_they_were_not_there(run, blank):
    write(lambda _: None)
    run(f"{FIT} -o without")
    write(lambda _: blank)
    found = facts(run(f"{FIT} -o with"))
    assert found["Unlabelled"].startswith("16 rows, left out; --blanks none")
    assert_array_equal(probabilities("with"), probabilities("without"))


@pytest.mark.parametrize(
    ("change", "options", "line", "n_clauses"),
    [
        (lambda _: ["", ""], "--blanks none", "No label", 0),
        (lambda levels: [levels[0], "?"], "", "Partly known", 3),
        (lambda levels: [levels[0], ""], "", "Stop early", 1),
        (lambda levels: [levels[0], ""], "--blanks unknown", "Partly known", 3),
    ],
)
def test_each_kind_of_blank_is_counted_and_a_test_file_is_read_alike(run, change, options, line, n_clauses):
    write(change)
    found = facts(run(f"{FIT} {options} -o m"))
    assert found[line].startswith("16 rows")
    assert ("--blanks unknown" in found[line]) == (line != "Partly known")
    assert len(load("m")[-1].graph_.clauses) == n_clauses
    assert np.isnan(read_dataset("t.csv", like=load("m")).Y).any(axis=1).sum() == 16 * (line == "Partly known")


def test_several_paths_a_row_are_decided_by_a_threshold(run, report):
    rng = np.random.default_rng(0)
    rows = (f"{x:.2f},a > {'xy'[int(x > 0)]}|{rng.choice(['b', 'c', 'd'])}" for x in rng.normal(size=100))
    Path("t.csv").write_text("\n".join(["x,labels", *rows]))
    assert "best for micro-F1" in facts(run("fit t.csv -o m"))["Decision"]
    assert 0 < report("evaluate m t.csv")["decision"]["threshold"] == load("m")[-1].threshold_
    assert facts(run("fit t.csv --decision map"))["Decision"] == "the likeliest legal set"
    assert report("fit t.csv --decision 0.25")["decision"]["threshold"] == 0.25


def test_a_precision_is_saved_scored_by_level_and_drawn(run, report):
    write()
    back_off = report(f"{FIT} --precision 0.9 -o m")["decision"]["back_off"]
    found = report("evaluate m t.csv --plot curve.svg")["test"]["model"]
    assert found["inconsistent_rows"] == 0
    assert f"back-off {back_off:g}" in Path("curve.svg").read_text()

    written = [row["predicted"] for row in csv.DictReader(io.StringIO(run("predict m t.csv --deepest").stdout))]
    true = [" > ".join(line.split(",")[-2:]) for line in ROWS[1:]]
    leaves = [given == leaf for given, leaf in zip(written, true, strict=True) if " > " in given]
    assert 0 < len(leaves) < len(true)
    assert found["coverage"][1] == pytest.approx({"answered": len(leaves) / len(true), "right": np.mean(leaves)})
    assert f"{len(leaves) / len(true):.1%}" in run("evaluate m t.csv").stdout.splitlines()[-1]
    assert report("evaluate m t.csv --back-off 0")["test"]["model"]["coverage"][1]["answered"] == 1
    assert "would destroy" in run("evaluate m t.csv --plot t.csv", code=2).stderr


def test_the_deepest_labels_keep_the_features_of_their_whole_paths(run):
    run("fit shop.csv --labels department,aisle -o crf")
    whole, deepest = (
        list(csv.DictReader(io.StringIO(run(f"predict crf shop.csv --top-features 3 {option}").stdout)))
        for option in ("", "--deepest")
    )
    assert [row["predicted"] for row in deepest] == [row["predicted"].split("|")[-1] for row in whole]
    assert [row["top_features"] for row in deepest] == [row["top_features"] for row in whole]


def test_verify_tries_a_model_without_balls_and_can_fail(run, report, monkeypatch):
    run("fit shop.csv --labels department,aisle --decision 0.4 -o m")
    assert report("verify m")["proof"]["n_broken"] == 0
    monkeypatch.setattr(beliefs, "above_threshold", lambda probabilities, *_, **__: probabilities > 0.4)
    assert report("verify m", code=1)["proof"]["n_broken"] > 0
