import re
from dataclasses import replace
from pathlib import Path

import pytest

import exact
import validation

SHOP = "compare shop.csv --labels department,aisle --exclude-siblings"


@pytest.fixture
def comparisons(monkeypatch):
    """The reports behind the command's output."""
    found, compare = [], validation.compare

    def recorded(problem, **options):
        found.append(compare(problem, **options))
        return found[-1]

    monkeypatch.setattr(validation, "compare", recorded, raising=False)
    return found


@pytest.mark.slow
def test_the_built_in_problem_is_not_trivial(run, comparisons):
    text = run("compare").stdout
    assert "150 random rows of 1,080; 20 principal components of 64 features" in text
    assert text.endswith("The solvers agree.\n")
    assert comparisons[0].exact.rank > 1
    assert (comparisons[0].exact.model.gamma > 0).all()


def test_a_file_is_cut_down_as_asked(report):
    found = report(f"{SHOP} --rows 12 --components 3 --loss hinge --constraints paper --regularization 0.5")
    assert (found["data"]["n_samples"], found["data"]["n_features"]) == (12, 3)
    assert found["settings"] == {"loss": "hinge", "constraints": "paper", "regularization": 0.5}
    assert found["agree"] is found["exact"]["proved"] is found["scalable"]["proved"] is True


def test_more_components_than_rows_and_no_constraints(run):
    text = run(f"{SHOP} --text review --rows 4 --components 5 --prune --constraints none").stdout
    assert "4 principal components" in text
    assert "no promise" in text


def test_sparse_features_that_are_all_zero(report):
    Path("zero.svm").write_text("0 1:0\n1 3:0\n")
    assert report("compare zero.svm --components 2")["exact"]["rank"] == 0


def test_disagreement_is_the_exit_code(run, monkeypatch):
    solve = exact.solve
    monkeypatch.setattr(exact, "solve", lambda *a, **k: replace(solve(*a, **k), objective=1e9, lower_bound=1e9))
    assert "DO NOT AGREE" in run(f"{SHOP} --components 2", code=1).stdout


def test_the_solvers_take_their_settings(report, comparisons):
    found = report(f"{SHOP} --components 3 --constraints paper --alpha 1 --margin 0.5 --tol 1e-3 --rank 6")
    assert (found["tol"], found["verdict"], found["exact"]["solver"]) == (1e-3, "agree", "clarabel")
    assert comparisons[0].scalable.model.rank == 6
    assert comparisons[0].exact_proof.margin == 0.5
    other_alpha = report(f"{SHOP} --components 3 --constraints paper --alpha 8 --margin 0.5")
    assert other_alpha["exact"]["objective"] != pytest.approx(found["exact"]["objective"], rel=1e-2)


def test_too_low_a_rank_says_how_far_above_the_optimum_it_ends(run):
    result = run(f"{SHOP} --components 3 --rank 1", code=3)
    assert re.search(r"Rank 1 ends [\d.]+% above the optimum", result.stdout)
    assert "Raise --rank" in result.stderr


@pytest.mark.parametrize("options", ["--alpha 1", "--constraints none --margin 1", "--margin -1", "--margin nan"])
def test_a_setting_that_cannot_apply_is_refused(run, options):
    assert options.split("--")[-1].split()[0] in run(f"compare {options}", code=2).stderr


def test_a_large_problem_is_refused_before_any_solve(run, monkeypatch):
    monkeypatch.setattr(exact, "solve", pytest.fail)
    Path("wide.svm").write_text("0 1:1\n1 5000:1\n")
    message = run("compare wide.svm", code=2).stderr
    assert "the limit is 200" in message
    assert "--components" in message


def test_reading_options_need_a_file(run):
    assert "need DATA" in run("compare --text review", code=2).stderr


def test_one_flag_shows_the_papers_own_constraints(run, report):
    small = f"{SHOP} --rows 12 --components 3 --paper"
    found = report(small)
    assert found["settings"] == {"loss": "hinge", "constraints": "paper", "regularization": 0.1}
    assert {line.partition(",")[0] for line in found["inequalities"]} == {"row (11)", "row (12)", "row (16)"}
    text = run(f"{small} --loss logistic").stdout
    assert "logistic loss, paper constraints" in text
    assert found["inequalities"][0] in text
    assert "--paper" in run(f"{small} --constraints tangent", code=2).stderr
