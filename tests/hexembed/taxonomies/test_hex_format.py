import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed.taxonomies.graph_file import read_graph, write_graph
from hexmodel.errors import InputError, LabelGraphError
from hexmodel.graph import LabelGraph
from hexmodel.graph.hex_format import format_graph, parse_graph
from hexmodel.graph.toy_graphs import animal_graph

AWKWARD = ["=>", "=", ">", ",", "#", '"', "'", "\\", " ", "\n", "\r", "labels:", "a", "é", "\ud800", "[Term]"]
NAMES = st.text(max_size=4) | st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)


@st.composite
def graphs(draw):
    """Forests with exclusions between leaves, which can never contradict each other."""
    names = draw(st.lists(NAMES, min_size=1, max_size=10, unique=True))
    implies = [(names[k], draw(st.sampled_from(names[:k]))) for k in range(1, len(names)) if draw(st.booleans())]
    leaves = [name for name in names if name not in {parent for _, parent in implies}]
    groups = draw(st.lists(st.lists(st.sampled_from(leaves), unique=True), max_size=4))
    excludes = [group for group in groups if len(group) > 1]
    return LabelGraph(draw(st.permutations(names)), implies=implies, excludes=excludes)


@given(graphs())
def test_any_graph_survives_a_round_trip(write, graph):
    assert parse_graph(format_graph(graph)) == graph
    write_graph(graph, path := write("", "graph.any"))
    assert read_graph(path) == graph


def test_lists_chains_groups_and_comments():
    graph = parse_graph('siamese, lynx => cat => animal # wild too\n\nEXCLUSIVE : cat, "a, b", GO:1,\n')
    assert graph.labels == ("siamese", "lynx", "cat", "animal", "a, b", "GO:1")
    assert graph.implies == (("siamese", "cat"), ("lynx", "cat"), ("cat", "animal"))
    assert graph.excludes == (("cat", "a, b"), ("cat", "GO:1"), ("a, b", "GO:1"))


def test_a_group_is_written_on_one_line():
    assert "exclusive: cat, dog, bird\n" in format_graph(animal_graph())


def test_a_label_called_root_is_kept(write):
    assert read_graph(write("a => root")).labels == ("a", "root")


def test_integer_labels_come_back_as_strings():
    assert parse_graph(format_graph(LabelGraph([2, 1]))).labels == ("2", "1")
    with pytest.raises(LabelGraphError, match="written alike"):
        format_graph(LabelGraph([1, "1"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labels: cat, animal\ncat => aminal", "line 2: Unknown label 'aminal' .did you mean 'animal'"),
        ("labels: a\nlabels: a", "line 2: Label 'a' is repeated"),
        ("a => b\nb => a\nc => a", "line 2: The implications form a cycle"),
        ("a => b\nexclusive: a, b\nc => d", "line 2: Label 'a' can never be true"),
        ("a => b\ncat", "line 2: This is not a rule"),
        ("a -> b", "line 1: Cannot read 'a -> b'"),
        ("exclusve: a, b", "line 1: Cannot read"),
        ("exclusive: a b", "line 1: .*two or more"),
        ("exclusive: a => b", "line 1: .*between commas"),
        ("a =>", "line 1: A name is missing"),
        ("a,, b => c", "line 1: A name is missing"),
        ('"a => b', "line 1: A quotation mark"),
        ('"a" b => c', "line 1: Expected ','"),
        ('"a\\q" => c', "line 1: .*bad escape"),
        ("# nothing", "at least one label"),
    ],
)
def test_mistakes_are_placed(text, message):
    with pytest.raises(LabelGraphError, match=rf"^pets\.hex.*{message}"):
        parse_graph(text, "pets.hex")


def test_writing_to_a_missing_folder(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        write_graph(animal_graph(), tmp_path / "absent" / "graph.hex")
