"""`sweep`, its LaTeX and its plot."""

import matplotlib.pyplot as plt
import pytest

import hexembed as hx
from validation import exclusive_group, sweep

DATA = hx.make_dataset(exclusive_group(3), n_samples=24, n_features=3)
PROBLEM = hx.Problem(DATA.X, DATA.Y, DATA.graph, loss="smooth_hinge", constraints=hx.TangentConstraints())


@pytest.fixture(scope="module")
def table():
    return sweep(PROBLEM, regularization=[0.2, 1], rank=[1, 4, None], seeds=range(2))


def test_each_solve_is_a_row_beside_the_optimum(table):
    assert len(table.drop_duplicates(["regularization", "rank", "seed"])) == len(table) == 12
    assert table["optimum"].iloc[-1] == pytest.approx(hx.exact.solve(PROBLEM).objective)
    assert table["objective"].iloc[-1] == hx.scalable.solve(PROBLEM, tol=1e-5, random_state=1).objective
    is_low = table["rank"].fillna(4) == 1
    assert set(table["status"][is_low]) == {"rank limit"}
    assert table["excess"][is_low].min() > 0.01 > 1e-5 > table["excess"][~is_low].max()


def test_the_latex_has_no_character_that_needs_escaping(table):
    assert not set("_%#$^") & set(table.to_latex(index=False))


def test_the_plot_has_each_gap_at_its_rank(table):
    ax = hx.plot_sweep(table)
    assert [text.get_text() for text in ax.get_legend().texts] == ["λ = 0.2", "λ = 1"]
    assert list(ax.lines[1].get_ydata()) == list(table["gap"][:6])
    assert list(ax.lines[1].get_xdata()) == [1, 1, 4, 4, *table["found rank"][4:6]]
    plt.close(ax.figure)
    with pytest.raises(hx.InputError, match="sweep"):
        hx.plot_sweep(PROBLEM)


def test_a_solve_that_runs_out_of_time_warns():
    data = hx.make_dataset(exclusive_group(3), n_samples=24, n_features=300)  # too large for exact
    with pytest.warns(hx.ConvergenceWarning, match="time_limit"):
        table = sweep(hx.Problem(data.X, data.Y, data.graph), time_limit=1e-4)
    assert list(table["status"]) == ["time limit"]
    assert table[["optimum", "optimal rank", "excess"]].isna().all(axis=None)


@pytest.mark.parametrize("options", [{"rank": [0]}, {"rank": []}, {"regularization": "auto"}, {"seeds": 5}])
def test_bad_settings_are_refused(options):
    with pytest.raises(hx.InputError, match=next(iter(options))):
        sweep(PROBLEM, **options)
