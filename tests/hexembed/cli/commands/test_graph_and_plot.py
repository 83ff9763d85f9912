from pathlib import Path

import pytest

from hexembed.plots import balls


def test_graph_counts_and_draws(run, report):
    Path("g.hex").write_text("siamese => cat, pet, animal\ncat, dog => animal\nexclusive: cat, dog\n")
    assert report("graph g.hex -o g.pdf") == {
        "n_labels": 5,
        "n_implications": 5,
        "n_exclusions": 1,
        "shape": "DAG",
        "depth": 3,
        "n_top_level": 2,
        "n_leaves": 2,
        "n_redundant": 1,
        "contradiction": None,
    }
    assert Path("g.pdf").read_bytes().startswith(b"%PDF")
    assert "5 labels, 5 implications, 1 exclusion" in run("graph g.hex").stdout


@pytest.mark.parametrize(
    ("more", "n_labels", "shape"),
    [("", 2, "flat"), ("--keep-root", 3, "tree"), ("--keep-root --order child-parent", 3, "DAG")],
)
def test_graph_options(report, more, n_labels, shape):
    Path("g.txt").write_text("root a\nroot b\n")
    found = report(f"graph g.txt {more}")
    assert (found["n_labels"], found["shape"]) == (n_labels, shape)


def test_a_large_graph_is_counted_whole_and_drawn_from_the_top(run):
    Path("g.txt").write_text("".join(f"top > middle > leaf{k}\n" for k in range(300)))
    result = run("graph g.txt -o g.svg")
    assert "302 labels" in result.stdout
    assert "top 2 of 3 levels" in result.stderr
    assert "middle" in Path("g.svg").read_text()


def test_the_graph_of_an_arff_file(report):
    Path("d.arff").write_text("@relation d\n@attribute x numeric\n@attribute c hierarchical a,a/b\n@data\n1,a/b\n")
    assert report("graph d.arff")["depth"] == 2


@pytest.mark.parametrize(
    ("rules", "message"), [("a => b\nb => a", "cycle"), ("a => b, c\nexclusive: b, c", "'a' can never be true")]
)
def test_a_contradiction_is_a_finding(report, rules, message):
    Path("g.hex").write_text(rules)
    found = report("graph g.hex", code=1)["contradiction"]
    assert found.startswith("g.hex, line 2")
    assert message in found


@pytest.mark.parametrize("more", ["--data shop.csv", "--kind graph", "--kind convergence", "--kind spectrum"])
def test_each_kind_of_plot_is_written(run, more):
    assert "text.model.png" in run(f"plot text.model {more}").stderr
    assert Path("text.model.png").read_bytes().startswith(b"\x89PNG")


def test_rows_are_drawn_as_a_wrapped_model_sees_them(run):
    Path("new.csv").write_text("x,y\n0,-1\n1.4,0.2\n")
    run("plot wrapped.model --data new.csv --label dog --label bird -o m.svg")
    assert "bird" in Path("m.svg").read_text()


def test_too_many_balls_are_cut_from_the_bottom(run, monkeypatch):
    monkeypatch.setattr(balls, "MAX_BALLS", 2)
    assert "Only 2 of 6 balls" in run("plot text.model -o m.svg").stderr
    assert "pets" in Path("m.svg").read_text()
    assert "cats" not in Path("m.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plot text.model -o m.doc", "End it in .png"),
        ("plot text.model --label pest", "did you mean 'pets'"),
        ("plot text.model --kind graph --data shop.csv", "goes with --kind balls"),
        ("graph text.model", "This is a saved model"),
        ("graph g.hex", "g.hex, line 1"),
        ("graph g.hex -o g.hex", "would destroy the input"),
        ("graph g.hex --root a --keep-root", "Give one of them"),
        ("validate --graph g.hex", "g.hex, line 1"),
    ],
)
def test_bad_input_is_explained(run, line, message):
    Path("g.hex").write_text("a => \n")
    assert message in run(line, code=2).stderr


def test_graph_options_are_not_ignored_beside_an_arff_file(run):
    assert "declares its own order and root" in run("graph data.arff --keep-root", code=2).stderr


def test_a_name_cannot_pass_for_a_contradiction(run):
    Path("g.hex").write_text("labels: a\na => form a cycle\n")
    assert "Unknown label" in run("graph g.hex", code=2).stderr
