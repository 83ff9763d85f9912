import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed.taxonomies.graph_file import read_graph, write_graph
from hexmodel.errors import InputError, LabelGraphError
from hexmodel.graph import LabelGraph
from hexmodel.graph.hex_format import format_graph, parse_graph
from hexmodel.graph.toy_graphs import animal_graph, random_graph_with_clauses

AWKWARD = ["=>", "=", ">", ",", "#", '"', "'", "\\", " ", "\n", "\r", "labels:", "a", "é", "\ud800", "[Term]"]
AWKWARD += ["one of:", "not all of: ", "Any of", ":"]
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


@pytest.mark.slow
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


@given(st.lists(NAMES, min_size=6, max_size=6, unique=True), st.integers(0, 2**32))
def test_clauses_survive_a_round_trip(write, names, seed):
    drawn = random_graph_with_clauses(6, np.random.default_rng(seed), n_clauses=5)

    def named(groups):
        return [[names[k] for k in group] for group in groups]

    graph = LabelGraph(
        names, implies=named(drawn.implies), excludes=named(drawn.excludes), clauses=map(named, drawn.clauses)
    )
    write_graph(graph, path := write("", "graph.any"))
    assert read_graph(path) == graph


@pytest.mark.parametrize(
    ("text", "clauses", "is_exclusive"),
    [
        ("one of: a, b", [("", "ab")], True),
        ('ANY  Of :"a", b, # or both', [("", "ab")], False),
        ("one of: a", [("", "a")], False),
        ("p => one of: a, b", [("p", "ab")], True),
        ("c => p, q => any of: a, b", [("p", "ab"), ("q", "ab")], False),
        ("all of: a, b => c, d", [("ab", "c"), ("ab", "d")], False),
        ("all of: a, b => any of: c, d", [("ab", "cd")], False),
        ("not all of: a, b, c", [("abc", "")], False),
    ],
)
def test_each_form_of_clause(write, text, clauses, is_exclusive):
    graph = read_graph(write(text))
    assert graph.clauses == tuple((tuple(A), tuple(B)) for A, B in clauses)
    assert graph.excludes == ((("a", "b"),) if is_exclusive else ())


def test_exactly_one_is_written_on_one_line():
    assert format_graph(parse_graph("exclusive: a, b\nany of: a, b")) == "labels: a, b\n\none of: a, b\n"


def test_without_a_space_the_words_are_a_name_and_need_quotes(write):
    with pytest.raises(LabelGraphError, match="line 1: 'one of:a' could be a clause or a label"):
        read_graph(write("p => one of:a, b"))
    graph = read_graph(write('p => "one of:a", b'))
    assert (graph.implies, graph.clauses) == ((("p", "one of:a"), ("p", "b")), ())


def test_an_edge_list_may_have_a_name_that_starts_like_a_clause(write):
    assert read_graph(write("One of: a kind\tvase\nhome\tlamp\nhome\trug")).labels[0] == "One of: a kind"


@pytest.mark.parametrize("edges", ["", "a, b => root\n"])
def test_a_dropped_root_is_true_in_every_row(write, edges):
    text = f"{edges}root => one of: a, b\nc => a\nall of: root, a => c\nb => any of: root, c"
    assert read_graph(write(text), root="root").clauses == (((), ("a", "b")), (("a",), ("c",)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("one of:", "line 1: A name is missing"),
        ("one of: a, a", "line 1: Label 'a' is repeated"),
        ("all of: a, b", "line 1: .*needs something that follows"),
        ("any of: a, b => c", "line 1: 'any of:' cannot stand before"),
        ("p => all of: a, b", "line 1: 'all of:' cannot stand after"),
        ("exclusive: one of: a, b", "line 1: .*between commas"),
        ("p => a, one of: b, c", "line 1: Cannot read"),
        ("p => on of: a, b", "line 1: Cannot read .*'one of: a, b'"),
        ("labels: a, b\nany of: a, c", "line 2: Unknown label 'c'"),
        ("x => y\np => any of: q, p\nq => p", "line 2: .*'p' on both sides"),
        ("one of: a, b\nexclusive: b, c\nexclusive: a, c\nc => d\nexclusive: a, c", "line 3: Label 'c' can never"),
        ("any of: a\nany of: b\na => c\nnot all of: a, b\nb => c", "line 4: No label set"),
    ],
)
def test_mistakes_in_clauses_are_placed(text, message):
    with pytest.raises(LabelGraphError, match=rf"^pets\.hex.*{message}"):
        parse_graph(text, "pets.hex")
