"""Whatever is done to a file, it is read soundly or refused with our own error, which names it."""

import random
import warnings

import numpy as np
import pytest

from hexembed.data.dataset import read_dataset
from hexembed.data.schema import Schema
from hexembed.taxonomies.graph_file import read_graph
from hexmodel.errors import InputError
from hexmodel.graph.hex_format import format_graph, parse_graph

pytestmark = pytest.mark.slow

HEAD = "@relation r\n@attribute x numeric\n@attribute 'k' {a,'b c'}\n"
DATA = {
    "tree": (HEAD + "@attribute c hierarchical 1,1/1,2\n@data\n1.5,a,1/1@2\n?,'b c',2\n", {}),
    "dag": (HEAD + "@attribute c hierarchical root/a,a/b\n@data\n{1 2,3 b}\n{2 'b c',3 a}\n", {}),
    "mulan": (HEAD + "@attribute y1 {0,1}\n@attribute y2 {0,1}\n@data\n{0 1,2 1}\n{3 ?}\n", {"labels": "y*"}),
    "svmlight": ("0,1 1:0.5 3:2\n 2:1\n1 1:1 # c\n", {}),
    "counts": ("2 4 2\n0,1 0:0.5 3:2\n1 2:1\n", {"label_names": ["a", "a > b"]}),
    "levels": ('t,x,a,b\n"one, two",1.5,p,q\nthree four,2,r,\n', {"labels": ["a", "b"], "group": "t"}),
    "lists": ("x;k;labels\n1,5;u;a > b|c\n2;v;['c', 'd']\n", {"prune": True}),
    "jsonl": ('{"t": "a b", "v": [0.5, 1], "labels": ["a"]}\n{"t": "c", "v": [1, 2], "labels": [["b", "c"]]}\n', {}),
    "fasttext": ("__label__a __label__b one two\n__label__b three\n", {}),
    "meka": ("@relation 'r: -C 2'\n@attribute a {u,v}\n@attribute b {0,1}\n@attribute d date y\n@data\nu,0,?\n", {}),
    "no header": ("1,x y,a\n1,x y,b\n2,z,a\n", {"header": False, "labels": "3", "row_id": "1"}),
    "vectors": ('x,labels\n1,"[1, 0, 1]"\n2,[0 0 1]\n', {}),
    "tags": ("x,tag1,tag2\n1,a,b\n2,b,a\n", {"labels": "tag*"}),
    "indicators": ("x\ta\tb\n1\t0\t1\n2\t1\t\n", {"labels": ["a", "b"]}),
}
GRAPHS = {
    "ours": 'labels: a, b, "c,\\n"\na => b # c\nexclusive: b, "c,\\n"\n',
    "edges": 'parent,child\nroot,a\na,"b"\na,c\n',
    "taxonomy": "root a b\na c d\n",
    "paths": "a > b\na > b > c\nd\n",
    "parents": "Shop\nid,name,parent_id\n1,a,0\n2,b,1\n3,c,1.0\n",
    "levels": "Category;Subcategory\na;b\na;c\n",
    "codes": "1 a\n1.1 b\n2 c\n",
    "code table": "code,name\nS1,a\nS1-1,b\n",
    "outline": "## a\n- b\n  1. c\n## d\n",
    "ids and paths": "id,path\n1,a\n2,a/b\n",
    "rows": '{"data": [{"id": 1, "parent": null}, {"id": 2, "parent": 1}]}',
    "lists": '[["a", "b", "c"], ["a"]]',
    "objects": '{"a": {"b": {}, "c": ["d", 1]}}',
    "records": '{"name": "a", "children": [{"name": "b"}]}',
    "audioset": '[{"id": "a", "child_ids": ["b"]}, {"id": "b"}]',
    "xml": '<?xml version="1.0"?><labels><label name="a"><label name="b"/></label></labels>',
    "obo": "[Term]\nid: a\n\n[Term]\nid: b\nis_a: a ! x\n\n[Term]\nid: c\ndisjoint_from: b\n",
}
PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t ,;:|/>@#%?!*\"'\\{}[]()<-.01\0\xff"),
    *(text.encode() for text in ("=>", "root", "9" * 30, "1e999", "nan", "null", "²", "\u2028", "\\ud800")),
]
ROUNDS = 200


def mutations(text):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        data = text.encode()
        for _ in range(rng.randint(1, 3)):
            start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
            piece = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), data[other : other + 8]])
            data = data[:start] + piece + data[start + rng.choice([0, 0, 1, 1, 3, 10, 999]) :]
        yield data


def outcome(reader, path, **options):
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return reader(path, **options)
    except InputError as error:
        message = str(error)
    assert message.startswith(str(path))
    return None


@pytest.mark.parametrize(("text", "options"), DATA.values(), ids=DATA)
def test_mutated_data(write, text, options):
    following = {name: options[name] for name in options.keys() & {"header", "row_id"}}
    train = read_dataset(write(text), **options)
    for content in mutations(text):
        path = write(content)
        for data in filter(
            None, [outcome(read_dataset, path, **options), outcome(read_dataset, path, like=train, **following)]
        ):
            assert data.Y.shape == (data.X.shape[0], len(data.graph))
            assert np.array_equal(data.graph.close(data.Y), data.Y, equal_nan=True)
            assert Schema.from_dict(data.schema.to_dict()) == data.schema


@pytest.mark.parametrize("text", GRAPHS.values(), ids=GRAPHS)
def test_mutated_graphs(write, text):
    assert len(read_graph(write(text))) > 1
    for content in mutations(text):
        if graph := outcome(read_graph, write(content)):
            assert parse_graph(format_graph(graph)) == graph
