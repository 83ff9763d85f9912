import re

import pytest
from click.testing import CliRunner

from hexembed import CRFClassifier, LabelGraph, read_dataset, save, write_graph
from hexembed.cli import main

QUICK = "--regularization 0.1"
ROWS = "t1\tbark peels off\toak\nt1\tbark peels off\told\nt2\tno leaves\telm\n"


def facts(result):
    return dict(re.findall(r"^(\w.*?)  +(.*)", result.stdout, re.MULTILINE))


def test_fit_says_how_each_file_was_read(run, folder):
    (folder / "test.jsonl").write_text('{"review": "bone", "brand": "acme", "price": 3, "department": "pets"}\n')
    line = f"fit shop.csv --labels department --text review --features brand,price --test test.jsonl {QUICK}"
    found = facts(run(line))
    assert found["Read as"] == (
        "CSV, header on line 1; labels as names in 'department'; text in 'review'; categories in 'brand'; "
        "numbers in 'price'"
    )
    review, brand, price, *_ = (folder / "shop.csv").read_text(encoding="utf-8").splitlines()[1].split(",")
    assert found["Sample row"] == f"review={review!r}, brand={brand!r}, price={price}; labels 'pets'"
    assert found["Test read as"].startswith("JSON Lines; labels as names in 'department'")
    assert found["Test row"] == "review='bone', brand='acme', price=3; labels 'pets'"


def test_a_sample_of_sparse_features_has_the_numbers_of_the_file(run, folder):
    (folder / "rows.svm").write_text("3 2:0.5 9:4\n4 1:1\n")
    assert facts(run(f"fit rows.svm {QUICK}"))["Sample row"] == "2=0.5, 9=4; labels '3'"


def test_a_long_table_with_no_header_and_lines_of_text_through_a_pipe(run, report, folder):
    (folder / "rows.txt").write_text(ROWS)
    assert "add --no-header" in run("fit rows.txt", code=2).stderr
    found = report(f"fit rows.txt --no-header --row-id 1 --text 2 --labels 3 -o model {QUICK}")
    assert found["data"]["n_samples"] == 2
    arguments = ["predict", "model", "-", "--no-header", "--input-format", "tsv"]
    result = CliRunner().invoke(main, arguments, input='no leaves, none\n""\nbark peels off\n')
    header, first, _, third = result.stdout.splitlines()
    assert (header, first, third) == ("row,predicted", "1,elm", "3,oak|old")
    assert "Standard input, line 2: This row is empty" in result.stderr


def test_decode_reads_the_json_lines_that_predict_writes(run, folder):
    (folder / "rows.csv").write_text("id,x,tag1,tag2\na,1,oak,old\nb,-1,elm,\n")
    (folder / "rules.hex").write_text("labels: oak, old, elm\nexclusive: oak, elm\n")
    run(f"fit rows.csv --features x --labels tag* --label-form tags -o model {QUICK}")
    run("predict model rows.csv --probabilities --keep id -o found.jsonl")
    assert run("decode found.jsonl --graph rules.hex").stdout.split() == ["row,id,predicted", "1,a,oak|old", "2,b,elm"]


@pytest.mark.parametrize("output", ["found.csv", "found.tsv", "found.jsonl"])
def test_names_that_a_spreadsheet_would_run_are_read_back_from_what_predict_writes(run, folder, output):
    names = ["=1+1", "-5", "@home", "'+quoted", "\ttab", "a, b", "plain"]
    X = [[float(j == k) for j in range(len(names))] for k in range(len(names))]
    model = CRFClassifier(LabelGraph(names), regularization=0.01).fit(X * 4, names * 4)
    save(model, "odd.model")
    write_graph(model.graph_, "odd.hex")
    (folder / "rows.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in X))
    run(f"predict odd.model rows.csv --no-header --probabilities -o {output}")
    data = read_dataset(output, labels="predicted", features="row", graph=model.graph_)
    assert data.graph.decode(data.Y) == [[name] for name in names]
    run(f"decode {output} --graph odd.hex -o again-{output}")
    assert (read_dataset(f"again-{output}", labels="predicted", features="row", graph=model.graph_).Y == data.Y).all()


def test_the_flags_that_a_refusal_advises_can_be_pasted(run, folder):
    (folder / "levels.csv").write_text("Parent Category,Category,Subcategory\nMusic,Drums,Toms\nBooks,Poems,Odes\n")
    offers = re.findall(r"\n  (.+) gives (\d+ labels)", run("graph levels.csv", code=2).stderr)
    assert len(offers) > 1
    for flags, size in offers:
        assert size in run(f"graph levels.csv {flags}").stdout
