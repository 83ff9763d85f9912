from pathlib import Path

ROWS = "1,Music,0\n2,Drums,1\n3,Horns,1\n"


def test_graph_says_how_the_file_was_read(run, report):
    Path("g.csv").write_text("category_id,category_name,parent_id\n" + ROWS)
    shown = run("graph g.csv").stdout
    assert "labels in 'category_id' and their parents in 'parent_id'" in shown
    assert "'2' => '1' (Drums => Music)" in shown
    assert report("graph g.csv --name-column category_name")["sample_rule"] == "'Drums' => 'Music'"


def test_a_refusal_names_the_flags_that_settle_it(run, report):
    Path("g.csv").write_text(ROWS)
    message = run("graph g.csv", code=2).stderr
    assert all(flag in message for flag in ("--id-column", "--parent-column", "--no-graph-header"))
    found = report("graph g.csv --id-column 1 --parent-column 3 --no-graph-header")
    assert (found["graph_format"], found["n_labels"], found["n_implications"]) == ("table", 3, 2)


def test_fit_says_how_the_graph_was_read(run):
    Path("g.md").write_text("- Music\n  - Drums\n  - Horns\n")
    Path("d.csv").write_text("x,labels\n" + "0,Drums\n1,Horns\n" * 4)
    shown = run("fit d.csv --graph g.md --regularization 1").stdout
    assert "an outline" in shown
    assert "'Drums' => 'Music'" in shown
    assert "Give that file too" in run("fit d.csv --graph-format outline", code=2).stderr
