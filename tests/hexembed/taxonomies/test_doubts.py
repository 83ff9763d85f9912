"""A reading that is in doubt is refused, and the refusal offers the options that give the one that was meant."""

import pytest

from hexembed import InputError, read_graph

HEADED, HEADLESS = {"graph_header": True}, {"graph_header": False}
BY_NAME = {"id_column": "child", "parent_column": "parent"}


@pytest.mark.parametrize(
    ("text", "cause", "options", "rules"),
    [
        ("rec.autos\nsci.med\n", "names with no rules, or paths", {"graph_format": "list"}, ""),
        ("a.b\nc.d\n", "names with no rules, or paths", {"graph_format": "paths"}, "a > b:a, c > d:c"),
        ("a b\nb c\n", "either way", {"order": "parent-child"}, "b:a, c:b"),
        ("a b\nb c\n", "either way", {"order": "child-parent"}, "a:b, b:c"),
        ("Category\na > b\n", "line 1: 'Category' may be labels, or a header", HEADED, "a > b:a"),
        ("Our shop\n\na\n  b\n", "line 1: 'Our shop' may be labels", HEADED, "b:a"),
        ("Our pets\na\tb\na\tc\n", "line 1: 'Our pets' may be labels", HEADED, "b:a, c:a"),
        ("Rayon,Gondole\na,b\na,c\nd,e\n", "line 1", HEADED, "b:a, c:a, e:d"),
        ("parent child\nchild a\nchild b\n", "line 1", HEADLESS, "child:parent, a:child, b:child"),
        ("Steel Drums\nHand Drums\nHorns\n", "between labels, or within names", {"graph_format": "list"}, ""),
        ("1\ta\n1\tb\n2\tc\n", "ids and their names", {"graph_format": "edges"}, "a:1, b:1, c:2"),
        ("child,parent\n1,0\n2,1\n", "'0' may be a label, or mean no parent", {"root": "0"}, "2:1"),
        ("child,parent\n1,0\n2,1\n", "'0' may be a label", {"root": False}, "1:0, 2:1"),
        ("NULL,a\na,b\na,c\n", "line 1: 'NULL'", {"id_column": "2", "parent_column": "1"} | HEADLESS, "b:a, c:a"),
        (
            '[{"id": 1, "name": "a", "children": [{"id": 2, "name": "a"}]}]',
            "several places",
            {"id_column": "id"},
            "2:1",
        ),
        ('{"a": {"other": {}}, "b": {"other": {}}}', "'other'", {"graph_format": "paths"}, "a > other:a, b > other:b"),
        ("a\t- b\na\t- c\n", "line 1: '- b' would be read as a label", {"graph_format": "edges"}, "- b:a, - c:a"),
        ("id,parent\n1,\n2,9\n3,1\n", "line 3: The parent '9' has no row", {"root": False}, "2:9, 3:1"),
        ("code,name,parent\nM,Music,TOP\nD,Drums,M\n", "line 2: The parent 'TOP'", {"root": "TOP"}, "D:M"),
        ("a|b|c\nd|e\n", "no known header", {"graph_format": "edges"}, "b:a, c:a, e:d"),
        ("x,y,z\na,b,c\nd,e,f\n", "no known header", {"graph_format": "levels"} | HEADED, "b:a, c:b, e:d, f:e"),
        ("source,target,type\na,b,is_a\na,c,disjoint\n", "Column 'type'", {"graph_format": "edges"}, "b:a, c:a"),
        ("child,relation,parent\na,is_a,b\nc,kind_of,b\n", "Column 'relation'", BY_NAME, "a:b, c:b"),
        ("grandparent,parent,child\na,b,c\na,b,d\n", "several ways", BY_NAME, "c:b, d:b"),
        (
            "name,path\nx,a > b\ny,a > c\n",
            "no paths",
            {"graph_format": "paths", "name_column": "path"},
            "a > b:a, a > c:a",
        ),
    ],
)
def test_a_doubt_and_the_options_that_settle_it(write, offered, text, cause, options, rules):
    path = write(text)
    assert options in offered(cause, read_graph, path)
    assert ", ".join(map(":".join, read_graph(path, **options).implies)) == rules


@pytest.mark.parametrize(
    "header",
    [
        "Category,Subcategory,Item",
        "masterCategory,subCategory,articleType",
        "Parent Category,Category,Subcategory",
        "grandparent,parent,child",
    ],
)
def test_a_level_is_not_left_out_in_silence(write, offered, header):
    path = write(f"{header}\nMusic,Drums,Snares\nMusic,Drums,Toms\nBooks,Poems,Odes\n")
    options = {"level_columns": header.split(",")}
    assert options in offered("several ways|may be a further level", read_graph, path)
    assert {("Snares", "Drums"), ("Drums", "Music")} < set(read_graph(path, **options).implies)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Level 1,Level 2\na,b\nc,NULL\n", "line 3: 'NULL' may be no label"),
        ('{"snare": ["drum"], "tom": ["drum"]}', "may be its child or its parent"),
        ("id,name,parent\n1,a,\n2,b,1\n2,c,1\n", "Different rows have the same 'id' and 'parent'"),
        ("id,name,parent_id\n1,a,\n2,b,1\n3,c,\n2,d,3\n", "different names have the same 'id'"),
        ("Category,Parent Category\na,\nb,\nOther,a\nOther,b\n", "'Other' has several parents"),
        ("Level 1,Level 2,Leaf\na,b,c\na,b,d\n", "'Leaf' may be a further level"),
        ("No.,Node,Parent\n1,3,\n2,1,3\n3,2,3\n4,4,1\n", "several ways"),
        ("Nr,Name des Fachs,Oberfach\n1,Root,0\n2,Essen,1\n3,Tee,1\n4,Obst,2\n", "no known header"),
        ("ref,up,sort\n1,,1\n2,1,1\n3,1,2\n4,2,1\n", "no known header"),
        ("A00 intestinal cholera\nA000 classical cholera\nA01 typhoid fever\n", "ids and their names"),
        ("Leafy greens\nRoot vegetables\nCitrus fruit\n", "or within names"),
        ("parent,child\na,b\n,c\n", "line 2: The parent 'a' has no row"),
    ],
)
def test_other_doubts(write, offered, text, cause):
    assert offered(cause, read_graph, write(text))


def test_a_row_that_is_taken_for_a_comment_is_pointed_out(write):
    with pytest.warns(UserWarning, match="line 3: '#1 Hits,c' is left out as a comment"):
        read_graph(write("parent,child\na,b\n#1 Hits,c\n"))


def test_ids_that_pandas_wrote_as_floats_are_found(write):
    assert read_graph(write("id,parent\n1.0,\n2.0,1\n")).implies == (("2.0", "1.0"),)


@pytest.mark.parametrize(
    "name", ["wireless & audio", "a and b", "a OR b", "a | b", "not a", "!a", "~Dog", "Red AND Dry", "(a & !b)"]
)
def test_a_formula_in_our_own_form_is_refused(write, name):
    with pytest.raises(InputError, match=r"line 1: .* could be a formula or one label.*quotes.*'all of:"):
        read_graph(write(f"{name} => c\n"))
    assert read_graph(write(f'"{name}" => c\n')).labels == (name, "c")


def test_a_formula_of_other_labels_is_refused(write):
    with pytest.raises(InputError, match=r"line 2: 'wet and cold' could be a formula"):
        read_graph(write("wet, cold => weather\nwet and cold => ice\n", "rules.hex"))


@pytest.mark.parametrize("text", ["Home & Garden => Shop\n", "food, drink => food & drink\n", "wow! => mail\n"])
def test_an_ordinary_name_is_no_formula(write, text):
    assert read_graph(write(text)).implies
