"""Random rows with awkward cells and distracting columns come back the same, or are refused."""

import csv
import io
import json
import random
import warnings

import openpyxl
import pytest

from hexembed import InputError, LabelGraph, read_dataset

ROUNDS = 100
NAMES = [
    "oak",
    "elm",
    "Hand tools",
    "Seeds, bulbs and tubers",
    "Food, dry",
    "Home & Garden",
    "C#",
    "Men's",
    "café",
    "茶",
]
NAMES += ['12" pots', "TCP/IP", "3D", "label", "text", "(misc)", "a+b", "E. coli", "#1 Hits"]
NOTES = ["bark peels off", "one, two, three", "a; b", "two\nlines", 'say "hi"', "tab\tbed", "oak,elm\nelm,oak", "# 1"]
NOTES += ["a|b", "NA", "007", "=1+1", "note,size,labels", '"', "a\n\nb", "Größe"]
DISTRACTIONS = {
    "id": lambda rng, row: str(row),
    "category": lambda rng, row: rng.choice(NAMES),
    "parent": lambda rng, row: rng.choice(["", "0", "oak"]),
    "remark": lambda rng, row: rng.choice(NOTES),
    "price": lambda rng, row: rng.choice(["1,50", "2.5", "n/a"]),
}


def as_delimited(rng, rows):
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows([rows[0], *map(dict.values, rows)])
    return text.getvalue()


def as_json_lines(rng, rows):
    return "".join(json.dumps(row, ensure_ascii=rng.random() < 0.5) + "\n" for row in rows)


def as_workbook(rng, rows):
    book = openpyxl.Workbook()
    for number, cells in enumerate([rows[0], *map(dict.values, rows)], start=1):
        for column, value in enumerate(cells, start=1):
            book.active.cell(number, column, value).data_type = "s" if isinstance(value, str) else "n"
    book.save(data := io.BytesIO())
    return data.getvalue()


def one_name(rng, names):
    name = rng.choice(names)
    return {"labels": name}, {name}


def joined_names(rng, names):
    chosen = rng.sample(names, rng.randint(1, 3))
    return {"labels": "|".join(chosen)}, set(chosen)


def printed_list(rng, names):
    chosen = rng.sample(names, rng.randint(0, 3))
    return {"labels": rng.choice([repr, json.dumps])(chosen)}, set(chosen)


def arrow_path(rng, names):
    top, below = rng.choice(names[:2]), rng.choice(names[2:])
    return {"labels": f"{top} > {below}"}, {top, f"{top} > {below}"}


def two_levels(rng, names):
    k = rng.randrange(2, len(names))
    return {"top": names[k % 2], "sub": names[k]}, {names[k % 2], f"{names[k % 2]} > {names[k]}"}


@pytest.mark.parametrize(
    "saved", [as_delimited, *(pytest.param(f, marks=pytest.mark.slow) for f in (as_json_lines, as_workbook))]
)
@pytest.mark.parametrize("labelled", [one_name, joined_names, printed_list, arrow_path, two_levels])
def test_the_same_rows_or_a_refusal(write, names, saved, labelled):
    n_read = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        pool = rng.sample(NAMES, 5)
        others = rng.sample(list(DISTRACTIONS), rng.randint(0, 3))
        cells, truth = zip(*(labelled(rng, pool) for _ in range(rng.randint(8, 20))), strict=True)
        rows = [
            {"note": rng.choice(NOTES), "size": k + rng.randrange(8) / 8, **own}
            | {name: DISTRACTIONS[name](rng, k) for name in others}
            for k, own in enumerate(cells)
        ]
        order = rng.sample(list(rows[0]), len(rows[0]))
        content = saved(rng, [{name: row[name] for name in order} for row in rows])
        try:
            with warnings.catch_warnings(action="ignore"):
                data = read_dataset(write(content), text="note", features="size", labels=list(cells[0]))
        except InputError:
            continue
        assert data.X[["note", "size"]].to_numpy().tolist() == [[row["note"], row["size"]] for row in rows], content
        assert names(data) == list(truth), content
        n_read += 1
    assert n_read > 0.5 * ROUNDS


def test_a_comma_stays_in_a_name_whose_parts_never_occur_apart(read):
    rows = 'a rake,Hand tools\ntulips,"Seeds, bulbs and tubers"\npotatoes,"Seeds, bulbs and tubers"\na hose,Watering\n'
    assert read(f"text,label\n{rows}").graph.labels == ("Hand tools", "Seeds, bulbs and tubers", "Watering")


def test_a_label_that_was_only_offered_is_not_taken_as_true(read):
    answers = ["accept", "reject"] * 2
    text = "".join(json.dumps({"text": f"t{k}", "label": "PESTS", "answer": a}) + "\n" for k, a in enumerate(answers))
    with pytest.raises(InputError, match="Column 'answer' may say whether each row's label is right"):
        read(text, text="text")


def test_a_mark_for_uncertain(read, offered):
    text, graph = (
        "size,tools,rakes\n3,1.0,0.0\n5,1.0,-1.0\n",
        LabelGraph(["tools", "rakes"], implies=[("rakes", "tools")]),
    )
    assert offered("line 3: '-1.0'", read, text, graph=graph) == [{"unknown": "-1"}, {"unknown": "?"}]
    assert str(read(text, graph=graph, unknown="-1").Y.tolist()) == "[[1.0, 0.0], [1.0, nan]]"
    assert read(text, graph=graph, unknown="?").Y.tolist() == [[1, 0], [1, 0]]


def test_an_empty_column_of_labels_is_named_as_the_fault(read):
    with pytest.raises(InputError, match="No row has a label"):
        read("brand,label\n" + "acme,\nbark,\n" * 2)


@pytest.mark.parametrize(
    "cells", [["Under 1,000", "Over 10,000"], ["Food &amp; Drink", "Toys"], ["Work @ Home", "Fun"]]
)
def test_a_mark_within_a_name_does_not_split_it(read, names, cells):
    assert names(read("x\tlabel\n" + "".join(f"{k}\t{cell}\n" for k, cell in enumerate(cells)))) == [{c} for c in cells]


def test_parts_that_never_stand_alone_or_change_places_are_in_doubt(read, offered):
    cells = [f"{kind}, {cause}" for kind in ("Pneumonia", "Meningitis") for cause in ("viral", "bacterial")]
    text = "x\tlabel\n" + "".join(f"{k}\t{cell}\n" for k, cell in enumerate(cells))
    assert offered("may be part of a name", read, text) == [{"separator": ","}, {"separator": "|"}]


def test_paths_with_arrows_or_a_leading_slash(read, write, names):
    assert names(read("x,label\n1,a -> b\n2,a\n")) == [{"a", "a > b"}, {"a"}]
    assert names(read("x,label\n1,/a/b\n2,/a\n", graph=write("/a\n/a/b\n", "graph.txt"))) == [{"a", "a/b"}, {"a"}]


@pytest.mark.parametrize("cells", [["1", "0", "2"], ["yes", "no", "unsure"], ["1", "", "-1"]])
def test_a_third_value_among_indicators_may_mean_uncertain(read, offered, cells):
    text = "x,a,b\n" + "".join(f"{k},{cells[k]},{cells[k - 1]}\n" for k in range(3))
    assert offered("unknown", read, text, labels=["a", "b"])[0] == {"unknown": cells[2]}
    assert str(read(text, labels=["a", "b"], unknown=cells[2]).Y.tolist()) == "[[1.0, nan], [0.0, 1.0], [nan, 0.0]]"


def test_labels_inside_an_object_are_not_lost(read):
    with pytest.raises(InputError, match=r"in 'label', and some in 'label\.choices'"):
        read('{"x": 1, "label": {"choices": ["dog", "cat"]}}\n{"x": 2, "label": "cat"}\n')


def test_a_long_table_is_noticed_by_any_of_its_ids_and_in_a_test_file(read, offered):
    text = "id,doc_id,text,label\n1,1,a b,A\n2,1,a b,B\n3,2,c d,A\n"
    assert offered("repeats line 2", read, text, text="text")[0] == {"row_id": "doc_id"}
    assert offered("repeats line 2", read, text, like=read(text, text="text", row_id="doc_id"))[0] == {
        "row_id": "doc_id"
    }
