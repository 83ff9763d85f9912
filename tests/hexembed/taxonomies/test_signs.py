import pytest

from hexembed import read_graph


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        ("rec.autos\nsci.med\n", "No rule is found", {"graph_format": "list"}),
        ("Category\na > b\n", "line 1: 'Category' is read as a label", {"graph_header": True}),
        ("Our shop\n\na\n  b\n", "line 1: 'Our shop' is read as a label", {"graph_header": True}),
        ("Rayon,Gondole\na,b\na,c\nd,e\n", "line 1: 'Rayon,Gondole' is read as labels", {"graph_header": False}),
        ("Steel Drums\nHand Drums\nHorns\n", "Spaces are read as standing between labels", {"graph_format": "list"}),
        ("1\tDrums\n1\tHorns\n2\tPoems\n", "Names imply numbers", {"order": "parent-child"}),
        ("x\ta\nx\tb\nx\ta or b\n", "line 3: 'a or b' is read as one label", {"graph_format": "edges"}),
        ("child,parent\n1,0\n2,1\n", "'0' is read as a label.*root='0'", {"root": "0"}),
        ("NULL,a\na,b\na,c\n", "line 1: 'NULL' is read as a label", {"root": "NULL"}),
        ('[{"id": 1, "name": "a", "children": [{"id": 2, "name": "a"}, "b"]}]', "different ids", {"id_column": "id"}),
    ],
)
def test_a_sign_and_the_option_that_answers_it(write, text, message, remedy):
    with pytest.warns(UserWarning, match=message):
        read_graph(write(text))
    read_graph(write(text), **remedy)  # A warning would be an error here.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t- b\na\t- c\n", "line 1: '- b' is read as a label"),
        ('{"tea": {"other": {}}, "cocoa": {"other": {}}}', "'other' is read as one label, which implies both"),
        ("parent,child\na,b\n#1 Hits,c\n", "line 3: '#1 Hits,c' is skipped as a comment"),
        ("id,parent\n1,\n2,9\n3,1\n", "line 3: The parent '9' has no row"),
        ("code,name,parent\nMU,Music,TOP\nDR,Drums,MU\n", "line 2: The parent 'TOP' has no row"),
        ("Level 1,Level 2\na,b\nc,NULL\n", "line 3: 'c > NULL' is read as a label"),
        ("Music|Drums|Snares\nBooks|Poems\n", "read as a parent and all its children"),
        ("Drums,Horns,Books\nsnare,tuba,ode\ntom,bugle,\n", "read as a parent and all its children"),
        ('{"snare": ["drum"], "tom": ["drum"]}', "'drum' is read as the child of each key"),
        ("source,target,type\na,b,is_a\na,c,disjoint\n", "Column 'type' is not read"),
        ("id,name,parent\n1,a,\n2,b,1\n2,c,1\n", "line 4: 'b' and 'c' have one id"),
        ("id,parent\n1.0,\n2.0,1\n", "Ids such as '1.0' stay as written"),
        ("parent,child\na,b\n,c\n", "line 3: 'c' is read as having no parent"),
        ("child,relation,parent\na,is_a,b\nc,excludes,b\n", "Column 'relation' is not read"),
        ("name,path\nPans,Music > Drums\nTubas,Music > Horns\n", "do not end in their rows' names"),
    ],
)
def test_other_signs(write, text, message):
    with pytest.warns(UserWarning, match=message):
        read_graph(write(text))


@pytest.mark.parametrize(
    "name", ["wireless & audio", "a and b", "a OR b", "a | b", "not a", "!a", "~Dog", "Red AND Dry", "(a & !b)"]
)
def test_a_formula_in_our_own_form_is_pointed_out(write, name):
    with pytest.warns(UserWarning, match="line 1: .* is read as the name of one label"):
        read_graph(write(f"{name} => c\n"))
    assert read_graph(write(f'"{name}" => c\n')).labels == (name, "c")


@pytest.mark.parametrize("text", ["Home & Garden => Shop\n", "food, drink => food & drink\n", "wow! => mail\n"])
def test_an_ordinary_name_is_no_formula(write, text):
    assert read_graph(write(text)).implies
