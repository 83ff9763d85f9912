import pickle

import pytest

from hexembed import HexClassifier, LabelGraphError, load, read_dataset, read_graph, save


def terms(*stanzas):
    return "format-version: 1.4\n" + "".join(f"\n[Term]\nid: {stanza}\n" for stanza in stanzas)


@pytest.mark.parametrize(
    "statement",
    [
        "is_a: M:a  ! two spaces",
        "is_a: M:a! none",
        'is_a: M:a{source="x"}',
        'is_a: M:a {note="in {braces} ! and gci_relation"} ! {gci_relation="x"}',
        'def: "runs \\\non" []\nis_a: M:a',
        "is_a: \\\n M:a",
        "intersection_of: M:a\nintersection_of: part_of M:c",
        'is_a: M:a\nis_a: M:c {gci_relation="lives_in", gci_filler="M:pond"}',
        'is_a: M:a\nis_a: M:c {minCardinality="0"}',
        "is_a: M:a\nis_a: M:old",
        "is_a: M:former",
    ],
)
def test_one_implication_however_it_is_written(write, statement):
    graph = read_graph(write(terms("M:a\nalt_id: M:former", f"M:b\n{statement}", "M:c", "M:old\nis_obsolete: true")))
    assert (graph.labels, graph.implies) == (("M:a", "M:b", "M:c"), (("M:b", "M:a"),))


def test_the_stanzas_of_one_term_add_up(write):
    graph = read_graph(write(terms("a", "b", "c", "a\ndisjoint_from: b", "a\ndisjoint_from: c")))
    assert graph.excludes == (("a", "b"), ("a", "c"))


def test_part_of_on_request(write):
    path = write(terms("a", "b\nrelationship: part_of a ! x", "c\nrelationship: regulates a"))
    with pytest.warns(UserWarning, match="set part_of="):
        assert read_graph(path).implies == ()
    assert read_graph(path, part_of=True).implies == (("b", "a"),)


def test_data_may_use_an_alt_id(write):
    path = write(terms("M:a", "M:b\nalt_id: M:9\nis_a: M:a"), "terms.obo")
    graph = read_graph(path)
    for given in (path, graph, graph.sparsest(), pickle.loads(pickle.dumps(graph))):
        assert read_dataset(write("x,labels\n1,M:9\n2,M:a\n"), graph=given).Y.tolist() == [[1, 1], [1, 0]]


def test_an_obsolete_term_in_data_is_named_with_its_heir(write):
    path = write(terms("M:1", "M:2\nis_a: M:1", "M:3\nis_obsolete: true\nreplaced_by: M:2"), "terms.obo")
    with pytest.raises(LabelGraphError, match=r"'M:3' \(it is obsolete, replaced by 'M:2'\)"):
        read_dataset(write("x,labels\n1,M:3\n2,M:1\n"), graph=path)


@pytest.mark.parametrize("prune", [False, True])
def test_a_saved_model_keeps_former_names(write, tmp_path, prune):
    stanzas = ("M:a", "M:b\nalt_id: M:9\nis_a: M:a", "M:c", "M:3\nis_obsolete: true\nreplaced_by: M:b")
    train = read_dataset(write("x,labels\n1,M:b\n2,M:a\n"), graph=write(terms(*stanzas), "terms.obo"), prune=prune)
    save(HexClassifier(train.graph, regularization=1.0).fit(train.X, train.Y), tmp_path / "model")
    model = load(tmp_path / "model")
    assert read_dataset(write("x,labels\n1,M:9\n"), like=model).Y[0, :2].tolist() == [1, 1]
    with pytest.raises(LabelGraphError, match="obsolete, replaced by 'M:b'"):
        read_dataset(write("x,labels\n1,M:3\n"), like=model)


def test_a_part_that_may_be_absent_is_no_rule(write):
    assert not read_graph(write(terms("a", 'b\nrelationship: part_of a {minCardinality="0"}')), part_of=True).implies


def test_a_union_lies_above_its_operands_and_an_equivalence_is_said_to_be_left_out(write):
    assert read_graph(write(terms("a", "b", "c\nunion_of: a\nunion_of: b"))).implies == (("a", "c"), ("b", "c"))
    with pytest.warns(UserWarning, match="'equivalent_to' is left out"):
        assert not read_graph(write(terms("a", "b\nequivalent_to: a"))).implies
