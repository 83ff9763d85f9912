from pathlib import Path

RULES = "cats, dogs => pets\none of: pets, home\npets => any of: cats, dogs\nall of: cats, dogs => zoo\n"
ROWS = "x,label\n" + "".join(f"{k % 3 + k / 50},{('cats', 'dogs', 'home')[k % 3]}\n" for k in range(12))


def test_graph_lists_clauses(run, report):
    Path("g.hex").write_text(RULES)
    found = report("graph g.hex -o g.png")
    assert found["n_clauses"] == 3
    assert found["clauses"][0] == {"kind": "exactly one", "all_of": [], "any_of": ["pets", "home"]}
    assert "1 'exactly one', 1 'together imply', 1 'at least one'" in run("graph g.hex").stdout


def test_unsatisfiable_rules_are_a_finding(report):
    Path("g.hex").write_text("any of: a\nany of: b\nexclusive: a, b\n")
    assert report("graph g.hex", code=1)["contradiction"].startswith("g.hex, line 3: No label set")


def test_exactly_one_adds_clauses_for_fit_and_compare(report):
    Path("g.hex").write_text("cats, dogs => pets\nlabels: cats, dogs, pets, home")
    Path("d.csv").write_text(ROWS)
    for command in "fit", "compare":
        data = report(f"{command} d.csv --graph g.hex --exactly-one --regularization 0.1")["data"]
        assert (data["n_exclusions"], data["n_clauses"]) == (2, 2)


def test_exactly_one_warns_if_it_finds_no_clause(run):
    Path("d.csv").write_text(ROWS + "5,cats|dogs\n")
    assert "--exactly-one added no clause" in run("fit d.csv --exactly-one --regularization 0.1").stderr


def test_a_row_that_breaks_a_clause_is_placed(run):
    Path("g.hex").write_text(RULES)
    Path("d.csv").write_text(ROWS + "5,pets\n")
    error = run("fit d.csv --graph g.hex", code=2).stderr
    assert all(words in error for words in ("d.csv, line 14", "any of: 'cats', 'dogs'", "--drop-conflicts"))
