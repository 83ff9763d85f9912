import pytest

from hexembed.io import limits
from hexembed.taxonomies.graph_file import read_graph
from hexmodel.errors import InputError

EDGES = {("cat", "animal"), ("dog", "animal"), ("siamese", "cat")}
OBO = (
    "format-version: 1.2\n[Term]\nid: animal\n[Term]\nid: cat\nis_a: animal ! a beast\n\n"
    "[Term]\nid: dog\n\nis_a: animal\nrelationship: part_of pack\n[Term]\nid: siamese\nIS_A: cat\n"
    "[Term]\nid: dodo\nis_obsolete: true\n[Typedef]\nid: part_of\nis_a: overlaps\n"
)
FORMS = {
    "parent first": "animal cat\nanimal dog\ncat siamese\n",
    "child first": "cat\tanimal\ndog\tanimal\nsiamese\tcat\n",
    "arrows": "cat -> animal\ndog -> animal\nsiamese -> cat\n",
    "arrows with semicolons": "cat -> animal;\ndog -> animal;\nsiamese -> cat;\n",
    "null parent": "id,parent_id\nanimal,NULL\ncat,animal\ndog,animal\nsiamese,cat\n",
    "header": 'Our pets\n\nChild;Parent\n"cat" ; animal\ndog;animal\n;\nsiamese;cat\n',
    "parent column": "name,parent\nanimal,\ncat,animal\ndog,animal\nsiamese,cat\n",
    "other columns": "id\tname\tparent_id\nanimal\tA\t\ncat\tC\tanimal\ndog\tD\tanimal\nsiamese\tS\tcat\n",
    "neutral header": "source,target\nanimal,cat\nanimal,dog\ncat,siamese\n",
    "parent and children": "parent children\nanimal cat dog\ncat siamese\n",
    "root": "animal,ROOT\ncat,animal\ndog,animal\nsiamese,cat\n",
    "taxonomy": "# pets\nRoot animal\nanimal cat dog\ncat siamese\ndog\n",
    "objects": '{"animal": {"cat": {"siamese": {}}, "dog": null}}',
    "repeated key": '{"animal": ["cat"], "cat": ["siamese"], "animal": ["dog"]}',
    "records": '{"name": "root", "children": [{"Name": "animal", "children": '
    '[{"name": "cat", "size": 3, "children": ["siamese"]}, {"name": "dog"}]}]}',
    "audioset": '[{"id": "animal", "name": "A", "child_ids": ["cat", "dog"]}, {"id": "dog"},'
    '{"id": "cat", "child_ids": ["siamese"]}, {"id": "siamese", "child_ids": []}]',
    "mulan": '<labels xmlns="urn:x"><label name="animal"><label name="cat"><label name="siamese"/></label>'
    '<label name="dog"/></label></labels>',
    "obo": OBO,
    "ours": "siamese => cat\ncat, dog => animal\n",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_graph(write, text):
    graph = read_graph(write(text))
    assert sorted(graph.labels) == ["animal", "cat", "dog", "siamese"]
    assert set(graph.implies) == EDGES


def test_disjoint_terms_exclude_each_other(write):
    assert read_graph(write(OBO.replace("id: dog", "id: dog\ndisjoint_from: cat"))).excludes == (("cat", "dog"),)


@pytest.mark.parametrize(
    "text",
    [
        "# v1\nPets > Food, dry\nHome>Food, dry\n",
        "7 - Pets > Food, dry\n8 - Home > Food, dry\n",
        '"root > Pets > Food, dry"\n"root > Home > Food, dry"\n',
    ],
)
def test_a_path_is_named_by_its_whole_path(write, text):
    assert read_graph(write(text)).implies == (("Pets > Food, dry", "Pets"), ("Home > Food, dry", "Home"))


def test_slashes_make_paths_only_where_most_lines_have_them(write):
    assert read_graph(write("01/01\n01/02\n")).labels == ("01", "01/01", "01/02")
    assert read_graph(write("TCP/IP\nUDP\nNA\n")).labels == ("TCP/IP", "UDP", "NA")
    assert read_graph(write("/m/1 /m/2\n/m/1 /m/3\n")).implies == (("/m/2", "/m/1"), ("/m/3", "/m/1"))


def test_a_root_can_be_named_or_kept(write):
    assert read_graph(write("0 1\n0 2\n"), root="0").labels == ("1", "2")
    assert read_graph(write("Root 1\nRoot 2\n"), root=False).labels == ("Root", "1", "2")
    assert read_graph(write("root a\nleaf b\n")).labels == ("root", "a", "leaf", "b")
    with pytest.raises(InputError, match="The top holds: '0'"):
        read_graph(write("0 1\n0 2\n"), root="1")


def test_lookalikes_are_pointed_out(write):
    with pytest.warns(UserWarning, match="line 3: 'Cat' and 'cat' are read as two labels"):
        read_graph(write("pet,cat\npet,dog\nCat,siamese\n"))


def test_names_that_look_like_syntax(write):
    assert read_graph(write("age,under 5\nage,age>65\n")).labels == ("age", "under 5", "age>65")
    assert read_graph(write('{"Children": ["Toys"]}')).implies == (("Toys", "Children"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parent child\na b\nb c\nc a\n", "line 4: The implications form a cycle"),
        ("a,b,1\nb,c,1\nc,d,1\n", "line 1: This line has 3 names"),
        ("pets,dogs,food\npets,cats,toys\n", "line 1: This line has 3 names"),
        ("animal\n    cat\n  dog\n", "line 3: 'dog' lines up with no item"),
        ("a > b\na > > c\n", "line 2: .*empty step"),
        ('{"a": {\n"b": }}', "line 2: This is not valid JSON"),
        ('{"cat": "animal"}', "parent or the child"),
        ('[{"name": "cat", "parent": "animal", "children": [{"name": "lynx"}]}]', "'parent' of 'cat' is not read"),
        ('{"name": "a", "kids": [{"name": "b"}]}', "'kids' of 'a' is not read"),
        ('{"children": [{"name": "b"}]}', "children but no name"),
        ('[{"id": "a", "child_ids": ["b"]}]', "'b' of 'a' has no record"),
        ("<labels>\n<label/></labels>", "line 2: Expected Mulan's"),
        ('<labels>\n<label name="a"></labels>', "line 2: This is not valid XML"),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><labels/>', "entities"),
        ("[Term]\nname: a\n", "line 1: .*'id:'"),
        ("[Term]\nid: a\nis_a b\n", "line 3: Expected 'tag: value'"),
    ],
)
def test_mistakes_are_placed(write, text, message):
    with pytest.raises(InputError, match=rf"file\.txt.*{message}"):
        read_graph(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{k + 1} => {k}\n" for k in range(10_001)),
        " > ".join("a" * 10_000),
        '{"a":' * 10_000 + "{}" + "}" * 10_000,
        '{"a":' * 300 + "{}" + "}" * 300,
        "<labels>" + '<label name="a">' * 10_000,
        "".join(f"exclusive: {', '.join(map(str, range(start, start + 6000)))}\n" for start in (0, 3000)),
    ],
    ids=["depth", "path", "recursion", "json", "xml", "exclusions"],
)
def test_limits(write, text):
    with pytest.raises(InputError, match="limit"):
        read_graph(write(text))


def test_limit_on_labels(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LABELS", 2)
    with pytest.raises(InputError, match="3 labels, and the limit is 2"):
        read_graph(write("a b c"))


@pytest.mark.parametrize(
    "options",
    [{"order": "up"}, {"root": 0}, {"graph_format": "csv"}, {"graph_header": 0}, {"id_column": 1.5}, {"part_of": "no"}],
)
def test_bad_options(write, options):
    with pytest.raises(InputError, match="must be"):
        read_graph(write("a b c"), **options)


@pytest.mark.parametrize(
    "text",
    [
        "Cat1,Cat2,Cat3\npets,dogs,food\nhome,,\n",
        'note;Level 2;Level 1;Level 3\n"two\nlines";dogs;pets;food\nx;;home;\n',
    ],
)
def test_a_table_of_levels_is_read_as_paths(write, text):
    assert read_graph(write(text)) == read_graph(write("pets > dogs > food\nhome\n"))


def test_labels_may_be_named_like_levels(write):
    assert set(read_graph(write("cat1,cat2\ncat1,cat3\n")).implies) == {("cat2", "cat1"), ("cat3", "cat1")}
    assert read_graph(write("root\tL1\tL2\nL1\ta\n")).implies == (("a", "L1"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("L1,L2\npets,dogs\n,cats\n", "line 3: A level is missing"),
        ("cat is_a animal\nrose is_a plant\n", "line 1: 'is_a' would be read as a label"),
        ("cat < animal\ndog < animal\n", "line 1: '<' would be read as a label"),
        ("animal: cat dog\ncat: siamese\n", "line 1: YAML and lines such as"),
        ("animal:\n  - cat\n  - dog\n", "line 1: YAML and lines such as"),
        ("digraph {\n a -> b;\n}\n", "line 1: Graphviz"),
        ('[["animal", "cat"], ["animal", "dog"]]', "list of lists"),
    ],
)
def test_forms_that_would_pass_for_others_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(text))


def test_quoted_names_of_our_own_form_lose_invisible_differences(write):
    graph = read_graph(write('labels: pet, "caf\u00e9, tame"\n"cafe\u0301,\u00a0tame" => pet\n'))
    assert graph.implies == (("caf\u00e9, tame", "pet"),)
