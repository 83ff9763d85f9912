"""A header only proposes. The rows decide, also where the user has named the form."""

import json

import pytest

from hexembed import InputError, read_dataset, read_graph


def rules(graph):
    return ", ".join(map(":".join, graph.implies))


def test_the_ids_are_the_column_that_the_parents_name(write):
    text = (
        "section,shopcode,description,parent,level\n"
        "A,10,Garden goods,ALL,1\nA,1010,Hand tools,10,2\nA,101011,Rakes,1010,3\nA,101012,Hoes,1010,3\n"
        "B,20,Kitchen goods,ALL,1\nB,2010,Pans,20,2\nALL,ALL,Everything,ALL,0\n"
    )
    assert rules(read_graph(write(text))) == "10:ALL, 1010:10, 101011:1010, 101012:1010, 20:ALL, 2010:20"


def test_levels_that_would_lose_rows_give_way_to_the_parents(write):
    text = "Unique ID,Parent,Name,Tier 1,Tier 2\n1,,Garden,Garden,\n2,1,Tools,Garden,Tools\n"
    text += "4,,Hazards,Hazards,\n5,4,Blades,Hazards,\n6,4,Poisons,Hazards,\n"
    assert rules(read_graph(write(text))) == "2:1, 5:4, 6:4"
    assert rules(read_graph(write(text), name_column="Name")) == "Tools:Garden, Blades:Hazards, Poisons:Hazards"
    with pytest.raises(InputError, match="line 5: The row with 'Unique ID' '5' would get no label"):
        read_graph(write(text), graph_format="levels")


def test_a_count_of_the_rows_is_no_code(write, offered):
    codes = [41, 411, 4111, 4112, 412, 4121, 52, 521, 5211, 5212, 522, 5221]
    path = write("Seq. No.,Trade Code,Trade Title\n" + "".join(f"{k},{c},t{c}\n" for k, c in enumerate(codes, 1)))
    assert offered("This is a table", read_graph, path)[0] == {"graph_format": "codes", "id_column": "Trade Code"}
    assert set(read_graph(path, graph_format="codes").implies) == {(str(c), str(c // 10)) for c in codes if c > 99}
    with pytest.raises(InputError, match="only count the rows"):
        read_graph(path, graph_format="codes", id_column="Seq. No.")


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("41 411 52-53 521 5211 531", {"411:41", "521:52-53", "5211:521", "531:52-53"}),
        ("A00-B99 A00-A09 A01 A01.1 B10", {"A00-A09:A00-B99", "A01:A00-A09", "A01.1:A01", "B10:A00-B99"}),
        ("A 01 01.1 01.11 B 05", {"01:A", "01.1:01", "01.11:01.1", "05:B"}),
        ("A00-A09 A00 A00.0 B20-B20 B20", {"A00:A00-A09", "A00.0:A00", "B20:B20-B20"}),
        ("I A00-A09 A00 A000 IX I00-I02 I00", {"A00-A09:I", "A00:A00-A09", "A000:A00", "I00-I02:IX", "I00:I00-I02"}),
        ("I 01 0101 0101.21 II 06", {"01:I", "0101:01", "0101.21:0101", "06:II"}),
        ("A A01 A01A C C01", {"A01:A", "A01A:A01", "C01:C"}),
        ("1 1.1 1.2 1.10 2 10", {"1.1:1", "1.2:1", "1.10:1"}),
        ("1 1.1 1.2 1.3 1.4 1.5 1.6 1.7 1.8 1.10 1.11", {f"1.{k}:1" for k in {*range(1, 12)} - {9}}),
        ("01 " + " ".join(f"01.{k}" for k in range(1, 13)), {f"01.{k}:01" for k in range(1, 13)}),
        ("S72 S72.0 S72.00 S72.00A", {"S72.0:S72", "S72.00:S72.0", "S72.00A:S72.00"}),
        ("10 10.1 10.11 10.12 10.2", {"10.1:10", "10.11:10.1", "10.12:10.1", "10.2:10"}),
    ],
)
def test_official_codes_with_ranges_and_sections(write, codes, expected):
    path = write("Trade Code,Trade\n" + "".join(f"{code},about {code}\n" for code in codes.split()))
    assert set(rules(read_graph(path, graph_format="codes")).split(", ")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Code,Title\nA,a\nB,b\n01,c\n05,d\n01.1,e\n", "line 2: No code follows the section 'A'"),
        ("Code,Title\n01,a\n01.1,b\nSource: the office 2020,\n", "line 4: .* is no code"),
        ("id,parent\n1,\n2,1\nSource: the office,\n", "line 4: .* is no id"),
    ],
)
def test_sections_out_of_order_and_notes_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(text))


def test_a_code_may_end_in_zero_where_its_parent_has_a_line(write):
    assert rules(read_graph(write("A00-A09 Gut\nA00 Cholera\nA00.0 Classic\n"))) == "Cholera:Gut, Classic:Cholera"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Category,Subcategory,Subcategory Description", "Food,{},About {}"),
        ("Category,Subcategory,Sort Order,Status", "Food,{},1,active"),
        ("Level 1,Level 2,Level 2 Name FR", "Food,{},Le {}"),
        ("Level 1 Code,Level 1 Term,Level 2 Code,Level 2 Term,Level 2 Description", "1,Food,1{1},{0},About {0}"),
        ("L1 ID,L1,L2 ID,L2", "1,Food,1{1},{0}"),
    ],
)
def test_a_level_is_called_by_its_term(write, header, row):
    graph = read_graph(write("\n".join([header, row.format("Veg", 1), row.format("Fruit", 2)])))
    assert [label.removeprefix("Food > ") for label in graph.labels] == ["Food", "Veg", "Fruit"]


def test_a_label_that_is_its_own_supercategory_asks_no_row_of_the_others(write):
    text = "supercategory,id,name\nperson,1,person\nvehicle,2,bicycle\nvehicle,3,car\n"
    assert rules(read_graph(write(text))) == "bicycle:vehicle, car:vehicle"


def test_codes_beside_several_names(write):
    path = write("Code,Description_EN,Description_FR,Note\n01,Garden,Jardin,\n01.1,Tools,Outils,x\n02,Pans,Poêles,\n")
    assert rules(read_graph(path, graph_format="codes")) == "01.1:01"
    assert rules(read_graph(path, graph_format="codes", name_column="Description_FR")) == "Outils:Jardin"


def test_codes_in_json(write):
    items = [{"code": 41, "title": "a"}, {"code": 411, "see_also": [{"code": "52"}]}, {"code": 52, "title": "c"}]
    graph = read_graph(write(json.dumps({"name": "Trades", "items": items}, indent=1)), graph_format="codes")
    assert (graph.labels, rules(graph)) == (("41", "411", "52"), "411:41")


def test_a_named_column_of_codes_names_the_labels(write):
    path = write('P10,"Leaf trouble"\nP101,"Leaf rust"\nP20,"Root trouble"\nP201,"Root rot"\n', "codes.csv")
    graph = read_graph(path, graph_format="codes", id_column=1, graph_header=False)
    data = read_dataset(write("text,label\norange spots,P101\nsoft roots,P201\n"), graph=graph)
    assert graph.decode(data.Y) == [["P10", "P101"], ["P20", "P201"]]


def test_levels_as_pairs_of_code_and_term(write):
    text = "Level 0 URI,Level 0 preferred term,Level 1 URI,Level 1 preferred term,Description\n"
    text += "urn:G,garden,,,\nurn:G,garden,urn:G1,tools,To dig with\nurn:G,garden,urn:G2,seeds,To sow\n"
    assert read_graph(write(text)).labels == ("garden", "garden > tools", "garden > seeds")


def test_an_index_after_each_path_is_no_part_of_it(write):
    graph = read_graph(write("/garden/shed 0\n/garden/pond 1\n/garden/pond/edge 2\n/kitchen/larder 3\n"))
    assert graph.labels == ("garden", "garden/shed", "garden/pond", "garden/pond/edge", "kitchen", "kitchen/larder")


@pytest.mark.parametrize("form", [None, "outline", "list", "paths"])
def test_a_table_with_line_breaks_in_its_cells_is_never_read_by_its_lines(write, form):
    text = (
        'job,alt names,remark\nhedge layer,"hedger\nhedge cutter",\npruner,"lopper","Out of doors.\n Not in winter."\n'
    )
    with pytest.raises(InputError, match=r"[Tt]his (is|may be) a table"):
        read_graph(write(text), graph_format=form)


def test_the_options_of_a_graph_that_comes_with_data_go_to_read_graph(write):
    with pytest.raises(InputError, match=r"with graph=read_graph\(path, \.\.\.\):\n  order='parent-child'"):
        read_dataset(write("x,label\n1,a\n"), graph=write("a b\nb c\n", "graph.txt"))
