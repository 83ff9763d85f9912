"""The benchmarks' own logic. Nothing here judges a time."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

from benchmarks import paper_table, peers
from benchmarks.datasets import Split
from benchmarks.generated import documents, hierarchy
from hexmodel.graph import rules_of


def write_sparse_arff(path, X, Y, graph):
    """Write rows as WIPO's files have them: sparse Clus ARFF, numbered from 1, with each row's deepest label."""
    ancestors = rules_of(graph).ancestors.toarray()
    paths = ["/".join(f"c{k}" for k in np.flatnonzero(row)) for row in ancestors]
    lines = ["@RELATION generated", *(f"@ATTRIBUTE w{k} numeric" for k in range(X.shape[1]))]
    lines += [f"@ATTRIBUTE class hierarchical {','.join(paths)}", "@DATA"]
    for row, labels in zip(X.toarray(), Y, strict=True):
        cells = [f"{k + 1} {row[k]:.4f}" for k in np.flatnonzero(row)]
        lines.append(f"{{{','.join(cells)},{X.shape[1] + 1} {paths[np.flatnonzero(labels)[-1]]}}}")
    path.write_text("\n".join(lines))
    return str(path)


def test_generated_documents_obey_their_hierarchy():
    graph = hierarchy(50)
    X, Y = documents(200, 1000, graph)
    assert not graph.violations(Y).any()
    assert Y.sum(axis=1).max() == 3
    np.testing.assert_allclose((X * X).sum(axis=1), 1)


@pytest.mark.slow
def test_table_2_runs_on_files_of_wipos_form(tmp_path, capsys):
    graph = hierarchy(6, branching=2)
    X, Y = documents(200, 600, graph)
    files = [write_sparse_arff(tmp_path / f"{k}.sparse.arff", X[k::2], Y[k::2], graph) for k in (0, 1)]
    paper_table.main(["wipo", "--wipo", *files, "--figure", str(tmp_path / "figure.png")])
    *_, unscaled, unit, causes, _ = capsys.readouterr().out.split("\n\n")
    assert unscaled != unit
    for table in unscaled, unit:
        rows = {name: cells for name, *cells in map(str.split, table.splitlines()[2:6])}
        assert [rows[name][1] for name in paper_table.MODELS] == ["21.0", "2.6", "2.7"]
        assert rows["constrained"][3] == rows["inference"][3] == "0"
        assert all(float(rows[name][0]) < float(rows["constant"][0]) for name in paper_table.MODELS)
    assert "exclusions alone" in causes
    assert plt.imread(tmp_path / "figure.png").std() > 0.05


def test_table_2_marks_a_solve_that_is_not_certified():
    graph = hierarchy(6, branching=2)
    X, Y = documents(100, 600, graph)
    experiment = paper_table.Experiment(Split(X, Y, X, Y, graph), tol=1e-9, time_limit=1e-3)
    assert all(row[-3].endswith("*") for row in list(paper_table.table("wipo", experiment, {}))[:3])


def test_table_2_says_when_wipo_is_not_measured(capsys):
    paper_table.main(["wipo"])
    assert "not measured" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("ours", "place"), [([1, 1, 1, 1], 0), ([1, 4, 4, 4], 2), ([3, 1, 9, 9], 3), ([3, 4, 9, np.inf], None)]
)
def test_we_overtake_the_peers_after_the_last_size_at_which_one_is_faster(ours, place):
    assert peers.overtaken_at({peers.OURS: ours, "a": [2, 5, 8, np.inf], "b": [4, 3, np.inf, np.inf]}) == place


def test_a_solver_that_misses_the_gap_has_given_up_from_that_size_on():
    def solve(problem, gap, limit):
        return 2.0, 1.0 if len(problem.Y) == peers.SIZES[1].n_rows else gap

    assert peers.times_by_size(solve, peers.SIZES[:3], 1e-3, 10) == [2.0, np.inf, np.inf]
