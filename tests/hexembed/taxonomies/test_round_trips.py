"""A random taxonomy with awkward names, written in any form, comes back the same or is refused."""

import csv
import io
import json
import random
import warnings
from xml.sax.saxutils import quoteattr

import pytest

from hexembed import InputError, LabelGraph, read_graph, write_graph

ROUNDS = 150
PLAIN = ["Garden", "tools", "Seeds", "kites", "Pans", "oak", "Birds", "lamps"]
AWKWARD = [
    *("Hand Tools", "Power Tools", "Garden Tools", "Home & Garden", "Toys and Games", "Not for Sale", "Food, dry"),
    *("Other", "name", "id", "parent", "Children", "Category", "Level 1", "Source Code", "Dress Code", "path", "data"),
    *("NA", "None", "0", "7", "2.5", "3D Printers", "10 Downing St", "E. coli", "TCP/IP", "C#", "C++", "a|b", "x;y"),
    *('12" Records', "Men's", "Re: mail", "(misc)", "[new]", "{x}", "$5-$10", "café", "茶", "a.b", "x--y", "1,000"),
    *("age>65", "a => b", "up -> down", "#1 Hits", "- none", "two\nlines", "tab\there", "a\\b", "wow!", "GO:1"),
]


def random_tree(rng, unfit):
    """Paths from the top down, with parents before children, and at least one rule. A name comes once."""
    pool = [name for name in AWKWARD if not any(sign in name for sign in unfit)]
    names = rng.sample(pool, rng.randint(1, 6)) + rng.sample(PLAIN, rng.randint(1, 5))
    rng.shuffle(names)
    paths = [(names[0],), (names[0], names[1])]
    for name in names[2:]:
        paths.append((*rng.choice([(), *paths]), name))
    place = {name: k for k, name in enumerate(names)}
    return sorted(paths, key=lambda path: [place[name] for name in path])


def delimited(rng, rows):
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if any(str(row[0]).startswith("#") for row in rows) else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows(rows)
    return text.getvalue()


def distracted(rng, rows):
    """Add columns that a header's words would take for the ids, the parents or the levels, but that are none."""
    cells = {
        "section": lambda k: rng.choice("AB"),
        "Seq. No.": lambda k: k + 1,
        "level": lambda k: rng.randint(1, 3),
        "product count": lambda k: rng.choice([0, 101, 102]),
        "notes": lambda k: rng.choice(["", "see 101, 102", "two\n  lines", "a > b"]),
        "updated": lambda k: f"2020/01/{k + 1:02}",
    }
    for name in rng.sample(list(cells), rng.randint(0, 3)):
        at = rng.randint(0, len(rows[0]))
        rows = [[*row[:at], cells[name](k) if k >= 0 else name, *row[at:]] for k, row in enumerate(rows, start=-1)]
    return rows


def ids_of(paths):
    return {path: str(101 + k) for k, path in enumerate(paths)}


def codes_of(paths):
    codes = {(): ""}
    for path in paths:
        number = 1 + sum(other[:-1] == path[:-1] for other in codes if other)
        codes[path] = f"{codes[path[:-1]]}.{number}".lstrip(".")
    return codes


def children(paths, parent):
    return [path for path in paths if path[:-1] == parent]


def parent_table(rng, paths):
    ids = ids_of(paths)
    header = rng.choice([("id", "name", "parent_id"), ("Term ID", "Title", "Parent"), ("catId", "label", "parentId")])
    top = rng.choice(["", "0", "-1", "NULL", None])
    rows = [(ids[path], path[-1], ids.get(path[:-1], ids[path] if top is None else top)) for path in paths]
    rng.shuffle(rows)
    order = rng.sample(range(3), 3)
    table = distracted(rng, [[row[k] for k in order] for row in [header, *rows]])
    banner = rng.choice([[], [["Our shop"]], [["Our shop", "", "spring"], [""]]])
    return delimited(rng, banner + table), {"name_column": header[1]}


def named_parents(rng, paths):
    rows = [("name", "parent"), *((path[-1], "".join(path[-2:-1])) for path in paths)]
    return delimited(rng, distracted(rng, rows)), {}


def levels(rng, paths):
    depth = max(map(len, paths))
    header = [rng.choice(["Tier {}", "level_{}"]).format(k + 1) for k in range(depth)]
    return delimited(rng, distracted(rng, [header, *(path + ("",) * (depth - len(path)) for path in paths)])), {}


def code_table(rng, paths):
    rows = [("Code", "Title"), *((codes_of(paths)[path], path[-1]) for path in paths)]
    return delimited(rng, distracted(rng, rows)), {"graph_format": "codes", "name_column": "Title"}


def edges(rng, paths):
    return delimited(rng, [path[-2:] for path in paths]), {"order": "parent-child"}


def families(rng, paths):
    rows = [["Root"] + [path[0] for path in children(paths, ())]]
    rows += [[path[-1]] + [child[-1] for child in children(paths, path)] for path in paths]
    return delimited(rng, rows), {}


def arrow_paths(rng, paths):
    ids = ids_of(paths)
    line = rng.choice(["{path}", "{id} - {path}", "gid://shop/{id} : {path}", "{id}\t{path}"])
    return "\n".join(line.format(id=ids[path], path=" > ".join(path)) for path in paths), {}


def leaf_paths(rng, paths):
    return "\n".join(" > ".join(path) for path in paths if not children(paths, path)), {}


def slash_paths(rng, paths):
    return "\n".join(map("/".join, paths)), {}


def path_table(rng, paths):
    rows = [("id", "path"), *((key, " > ".join(path)) for path, key in ids_of(paths).items())]
    return delimited(rng, distracted(rng, rows)), {}


def indented(rng, paths):
    indent = rng.choice(["  ", "    ", "\t"])
    return "\n".join(indent * (len(path) - 1) + path[-1] for path in paths), {}


def bulleted(rng, paths):
    return "\n".join("  " * (len(path) - 1) + f"{rng.choice('-*•')} {path[-1]}" for path in paths), {}


def numbered(rng, paths):
    line = rng.choice(["{code} {name}", "{code}. {name}", "{code}\t{name}", "{name};A0{code}"])
    return "\n".join(line.format(code=codes_of(paths)[path], name=path[-1]) for path in paths), {}


def json_paths(rng, paths):
    return json.dumps([" > ".join(path) for path in paths]), {}


def json_rows(rng, paths):
    ids = ids_of(paths)
    rows = [{"id": int(ids[path]), "name": path[-1], "parent_id": ids.get(path[:-1])} for path in paths]
    return json.dumps(rng.choice([rows, {"version": 2, "categories": rows}])), {"name_column": "name"}


def json_objects(rng, paths):
    def under(parent):
        return {path[-1]: under(path) for path in children(paths, parent)}

    return json.dumps(under(()), indent=rng.choice([None, 1])), {}


def json_records(rng, paths):
    def under(parent):
        return [{"name": path[-1], "children": under(path)} for path in children(paths, parent)]

    return json.dumps(under(())), {}


def mulan(rng, paths):
    def under(parent):
        return "".join(f"<label name={quoteattr(path[-1])}>{under(path)}</label>" for path in children(paths, parent))

    return f"<labels>{under(())}</labels>", {}


def obo(rng, paths):
    escapes = str.maketrans({"\n": r"\n", "\t": r"\t", " ": r"\W"} | {sign: "\\" + sign for sign in '\\!{}"'})
    names = [[name.translate(escapes) for name in path] for path in paths]
    return "".join(f"[Term]\nid: {n[-1]}\n" + "".join(f"is_a: {up} ! x\n" for up in n[-2:-1]) for n in names), {}


def rules(rng, paths):
    quoted = [[json.dumps(name) for name in path] for path in paths]
    labels = f"labels: {', '.join(path[-1] for path in quoted)}\n"
    return labels + "".join(f"{path[-1]} => {path[-2]}\n" for path in quoted if len(path) > 1), {}


#: What a name cannot hold in a form that has no quotes, since it is the form's own syntax.
IN_A_LINE = ("\n", "\t", "#1")
#: Each writer, and the signs that its names cannot hold.
WRITERS = {
    parent_table: (),
    named_parents: (),
    levels: (),
    code_table: (),
    edges: (),
    families: (),
    arrow_paths: (*IN_A_LINE, ">"),
    leaf_paths: (*IN_A_LINE, ">"),
    slash_paths: (*IN_A_LINE, ">", "/"),
    path_table: (">",),
    indented: (*IN_A_LINE, "- "),
    bulleted: (*IN_A_LINE, "- "),
    numbered: (*IN_A_LINE, "- ", ";"),
    json_paths: (">",),
    json_rows: (),
    json_objects: (),
    json_records: (),
    mulan: (),
    obo: (),
    rules: (),
}


def graphs_of(paths):
    """The tree with its labels called by their own names, and by their whole paths."""
    for name in (lambda path: path[-1], " > ".join, "/".join):
        yield set(map(name, paths)), {(name(path), name(path[:-1])) for path in paths if len(path) > 1}


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)
def test_the_same_graph_or_a_refusal(write, writer):
    n_read = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        paths = random_tree(rng, WRITERS[writer])
        text, options = writer(rng, paths)
        try:
            with warnings.catch_warnings(action="ignore"):
                graph = read_graph(write(text), **options)
        except InputError:
            continue
        assert (set(graph.labels), set(graph.implies)) in list(graphs_of(paths)), text
        n_read += 1
    assert n_read > 0.8 * ROUNDS


def test_a_long_chain_that_we_write_is_read_back(tmp_path):
    chain = LabelGraph([f"n{k}" for k in range(120)], implies=[(f"n{k + 1}", f"n{k}") for k in range(119)])
    write_graph(chain, tmp_path / "chain.hex")
    assert read_graph(tmp_path / "chain.hex") == chain
