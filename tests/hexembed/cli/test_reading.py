import re

from click.testing import CliRunner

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
