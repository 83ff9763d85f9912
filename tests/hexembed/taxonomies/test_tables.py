import json

import openpyxl
import pytest

from hexembed import InputError, read_graph

IDS = {("2", "1"), ("3", "2")}
ROWS = "1,Music,{}\n2,Drums,1\n3,Snares,2\n4,Books,{}\n"


@pytest.mark.parametrize(
    "header",
    [
        "category_id,category_name,parent_id",
        "category_id,name,parent_id",
        "term_id,name,parent",
        "Unique ID,Title,Parent ID (optional)",
        "nodeId,label,parentNodeId",
        "code,description,parent_code",
        "tid,name,pid",
        "uri,prefLabel,broader",
        "External ID,Name,Parent Category/External ID",
        "id,name,belongs_to",
    ],
)
def test_any_usual_header(write, header):
    graph = read_graph(write(f"{header}\n{ROWS.format('', '')}"))
    assert (graph.labels, set(graph.implies)) == (("1", "2", "3", "4"), IDS)


@pytest.mark.parametrize(
    "tops",
    [
        ("(none)", "No parent"),
        ("#", "—"),
        ("000", "Top Level"),
        ("0", "0"),
        ("-1", "-1"),
        ("1", "4"),
        ("NULL", "NA"),
        ("0.0", ""),
    ],
)
def test_a_top_may_have_any_usual_parent(write, tops):
    graph = read_graph(write("id,name,parent_id\n" + ROWS.format(*tops)))
    assert (graph.labels, set(graph.implies)) == (("1", "2", "3", "4"), IDS)


@pytest.mark.parametrize(
    "text",
    [
        "id,name,parent_id\n1,Music,\n2,Drums,1.0\n3,Snares,2.0\n",
        ",id,parent_id\n0,1,\n1,2,1.0\n2,3,2.0\n",
        "term_id,name,slug,parent\n1,Music,music,0\n2,Drums,drums,1\n3,Snares,snares,2\n",
        "Keys;;Autumn edition\n;;\nparent;depth;id\n;1;1\n1;2;2\n2;3;3\n",
        "| id | parent |\n|----|--------|\n| 1 | |\n| 2 | 1 |\n| 3 | 2 |\n",
        " id | parent\n----+-------\n  1 |\n  2 | 1\n  3 | 2\n(3 rows)\n",
        "ancestor,descendant\n1,2\n2,3\n",
        "fine_label,coarse_label\n2,1\n3,2\n",
        '{"id": [1, 2, 3], "parent_id": [0, 1, 2]}',
        '{"id": {"0": 1, "1": 2, "2": 3}, "parent": {"0": null, "1": 1.0, "2": 2.0}}',
        '{"columns": ["id", "parent"], "index": [0, 1, 2], "data": [[1, null], [2, 1], [3, 2]]}',
        '{"1": {"parents": []}, "2": {"parents": [1]}, "3": {"parents": [2]}}',
        "id,name,parent_id,parent_name\n1,Music,,\n2,Drums,1,Music\n3,Snares,2,Drums\n",
        '[{"id": 1, "parent_id": null, "title": "Music"}, {"id": 2, "parent_id": 1}, {"id": 3, "parent_id": 2}]',
        '{"shop": [{"id": 1, "parent": 0}, {"id": 2, "parent": 1}, {"id": 3, "parent": 2}]}',
        '{"1": {"parent": null}, "2": {"parent": "1"}, "3": {"parent": "2"}}',
        '{"id": 1}\n{"id": 2, "parents": [1]}\n{"id": 3, "parents": [2]}\n',
        '[{"id": 1, "name": "M", "children": [2]}, {"id": 2, "name": "D", "children": [3]}, {"id": 3, "name": "S"}]',
    ],
)
def test_tables_of_ids_as_they_are_saved(write, text):
    graph = read_graph(write(text))
    assert (sorted(graph.labels), set(graph.implies)) == (["1", "2", "3"], IDS)


def test_zero_is_a_label_if_it_has_a_row_or_is_asked_for(write):
    assert read_graph(write("id,parent\n0,\n1,0\n")).implies == (("1", "0"),)
    path = write("id,parent\n1,0\n2,1\n")
    assert read_graph(path, root="0") == read_graph(path)
    assert "0" in read_graph(path, root=False).labels


def test_several_parents_in_a_cell(write):
    assert read_graph(write("id,parents\na,\nb,\nc,a|b\n")).implies == (("c", "a"), ("c", "b"))


def test_order_overrides_a_header(write):
    assert read_graph(write("parent,child\na,b\n"), order="child-parent").implies == (("a", "b"),)


def test_a_name_may_hold_a_line_break(write):
    graph = read_graph(write('parent,child\nmusic,"steel\ndrums"\nmusic,horns\n'))
    assert graph.labels == ("music", "steel\ndrums", "horns")


def test_columns_can_be_named_or_numbered(write):
    path = write("Nr;Titel;Ober\n1;Musik;\n2;Trommeln;1\n3;Pauken;2\n")
    with pytest.raises(InputError, match="id_column='1', parent_column='3', graph_header=True"):
        read_graph(path)
    assert set(read_graph(path, id_column="nr", parent_column="Ober").implies) == IDS
    assert set(read_graph(path, id_column=1, parent_column=3, graph_header=True).implies) == IDS
    assert read_graph(path, id_column="Nr", parent_column="Ober", name_column="Titel").labels[1] == "Trommeln"
    with pytest.raises(InputError, match=r"no column 'Obr' \(did you mean 'Ober'"):
        read_graph(path, id_column="Nr", parent_column="Obr")


def test_a_first_row_is_not_taken_for_a_header(write):
    path = write(ROWS.format("", ""))
    for options in ({}, {"id_column": 1, "parent_column": 3}):
        with pytest.raises(InputError, match="graph_header=False"):
            read_graph(path, **options)
    graph = read_graph(path, id_column=1, parent_column=3, graph_header=False)
    assert (len(graph), set(graph.implies)) == (4, IDS)


def test_labels_with_one_name_are_called_by_their_paths(write):
    path = write("id,name,parent\n1,Tea,\n2,Other,1\n3,Coffee,\n4,Other,3\n")
    assert read_graph(path, name_column="name").labels == ("Tea", "Tea > Other", "Coffee", "Coffee > Other")
    with pytest.raises(InputError, match="line 3: Two labels in one place are called 'Tea'"):
        read_graph(write("id,name,parent\n1,Tea,\n2,Tea,\n"), name_column="name")


@pytest.mark.parametrize(
    "text",
    [
        "Keys\t\t\tAutumn\nUnique ID\tParent\tName\tTier 1\tTier 2\n7\t\tMusic\tMusic\t\n8\t7\tDrums\tMusic\tDrums\n",
        "Tier 1\tTier 2\t\nMusic\t\t\nMusic\tDrums\tnew\n",
        "category_level_2,category_level_1\nDrums,Music\n",
    ],
)
def test_numbered_levels(write, text):
    graph = read_graph(write(text))
    assert (graph.labels, graph.implies) == (("Music", "Music > Drums"), (("Music > Drums", "Music"),))


def test_a_row_of_levels_may_start_with_a_hash(write):
    assert "#1 Hits > Pop" in read_graph(write("L1,L2\nMusic,Drums\n#1 Hits,Pop\n")).labels


@pytest.mark.parametrize("header", ["Category,Subcategory", "main_category,sub_category", "Department,Aisle"])
def test_a_header_of_kinds_is_no_rule(write, header):
    graph = read_graph(write(f"{header}\nMusic,Drums\nMusic,Horns\nBooks,Poems\n"))
    assert set(graph.implies) == {("Drums", "Music"), ("Horns", "Music"), ("Poems", "Books")}
    assert len(graph) == 5


def test_levels_without_a_header(write):
    assert len(read_graph(write("5,Music,,\n9,Music,Drums,\n2,Music,Drums,Snares\n")).implies) == 2
    path = write("Music,Drums,Snares\nMusic,Horns,Tubas\n")
    with pytest.raises(InputError, match="graph_format='levels'"):
        read_graph(path)
    with pytest.raises(InputError, match=r"(?s)graph_header=True gives.*graph_header=False gives"):
        read_graph(path, graph_format="levels")
    assert len(read_graph(path, graph_format="levels", graph_header=False)) == 5


def test_codes_that_hold_their_parents(write):
    path = write("Store Code\tTier\tStore Category\nM1\tTier 1\tMusic\nM1-1\tTier 2\tDrums\nM2\tTier 1\tBooks\n")
    assert read_graph(path).implies == (("M1-1", "M1"),)
    assert read_graph(path, name_column="Store Category").implies == (("Drums", "Music"),)
    path = write("code,title\n11,Farming\n111,Crops\n21,Mining\n")
    with pytest.raises(InputError, match="graph_format='codes'"):
        read_graph(path)
    assert read_graph(path, graph_format="codes").implies == (("111", "11"),)


@pytest.mark.parametrize("wrap", [list, lambda rows: {"images": [{"id": 1}], "categories": rows}])
def test_records_with_a_supercategory(write, wrap):
    rows = [{"id": 1, "name": "tuba", "supercategory": "horn"}, {"id": 2, "name": "bugle", "supercategory": "horn"}]
    assert set(read_graph(write(json.dumps(wrap(rows)))).implies) == {("tuba", "horn"), ("bugle", "horn")}


@pytest.mark.parametrize(
    ("rows", "edge"),
    [
        ([["Autumn edition"], [], ["id", "name", "parent_id"], [1, "Music, live", 0], [2, "Drums", 1.0]], ("2", "1")),
        ([["Music"], [None, "Steel drums"], ["Books"]], ("Steel drums", "Music")),
        ([["Music > Drums"]], ("Music > Drums", "Music")),
    ],
)
def test_a_workbook(tmp_path, rows, edge):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "shop.xlsx")
    assert read_graph(tmp_path / "shop.xlsx").implies == (edge,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name\n1,Music\n2,Drums\n", "line 1: This is a table, but none of 'id', 'name'"),
        ("parent,child\nMusic,Drums, steel\n", "line 2: This row has 3 cells"),
        ("id,name,parent\n1,Music,\n,Drums,1\n", "line 3: This row has a parent but no 'id'"),
        ("old_id,new_id,parent\n1,2,\n2,1,1\n", "(?s)several ways.*id_column='old_id'"),
        ("Category,Subcategory\nMusic,Drums\nDrums,Snares\n", "'Drums' stands in two places"),
        ('parent,children\nMusic,"Drums, Horns"\n', "would be read as one label"),
        ('parent,child\na,"b\na,c"\n', "line 2: The quotation marks"),
        ("id,name,parent_id\n", "a header with no rows"),
        ("Music,Drums\n,Horns\nBooks,Poems\n", "line 2: The first cell is empty"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(text))


@pytest.mark.parametrize(
    "header", ["Category,Level 2,Level 3", "Category,Subcategory 1,Subcategory 2", "Main Type,Sub Type 1,Sub Type 2"]
)
def test_a_worded_top_above_numbered_levels(write, header):
    graph = read_graph(write(f"{header}\nMusic,Drums,Snares\nBooks,Poems,\n"))
    assert graph == read_graph(write("Music > Drums > Snares\nBooks > Poems\n"))
    backwards = ",".join(reversed(header.split(",")))
    assert read_graph(write(f"{backwards}\nSnares,Drums,Music\n,Poems,Books\n")) == graph


def test_a_cell_of_several_children_is_no_label(write):
    with pytest.raises(InputError, match="'Drums, Horns' would be read as one label"):
        read_graph(write('Category,Subcategories\nMusic,"Drums, Horns"\n'))
    assert read_graph(write('name,parent,children\na,,"b,c"\nb,a,\nc,a,\n')).implies == (("b", "a"), ("c", "a"))
