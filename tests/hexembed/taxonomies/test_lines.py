"""Paths, outlines and their like in JSON; and what is refused by name."""

import pytest

from hexembed import InputError, read_graph

OUTLINES = {
    "spaces": "Music\n  Steel Drums\n    Pans\n  Horns\nBooks\n",
    "tabs": "Music\n\tSteel Drums\n\t\tPans\n\tHorns\nBooks\n",
    "bullets": "# Shop\n- Music\n  * Steel Drums\n    - Pans\n  * Horns\n- Books\n",
    "dashes": "Music\n— Steel Drums\n— — Pans\n— Horns\nBooks\n",
    "headings": "# Shop\n## Music\n- Steel Drums\n  - Pans\n- Horns\n## Books\n",
    "letters": "I. Music\n  A. Steel Drums\n    1. Pans\n  B. Horns\nII. Books\n",
    "tree": "Music\n├── Steel Drums\n│   └── Pans\n└── Horns\nBooks\n",
    "tree with its count": ".\n├── Music\n│   ├── Steel Drums\n│   │   └── Pans\n│   └── Horns\n└── Books\n\n"
    "5 directories, 0 files\n",
    "Word": "• Music\n  o Steel Drums\n    \uf0a7 Pans\n  o Horns\n• Books\n",
    "bullets without indents": "• Music\n◦ Steel Drums\n▪ Pans\n◦ Horns\n• Books\n",
    "tabs after numbers": "1.\tMusic\n\ta.\tSteel Drums\n\t\ti.\tPans\n\tb.\tHorns\n2.\tBooks\n",
    "some numbers": "Music\n  1. Steel Drums\n    Pans  # tuned\n  2. Horns\nBooks\n",
    "links": "- [Music](m.md)\n  - [Steel Drums](s.md)\n    - `Pans`\n  - Horns\n- Books\n",
    "keys of children": '{"Music": {"children": {"Steel Drums": {"children": ["Pans"]}, "Horns": {}}}, '
    '"Books": {"children": []}}',
    "a longer wrapper": '{"shop_categories": [{"category": "Music", "subcategories": [{"category": "Steel Drums", '
    '"subcategories": ["Pans"]}, "Horns"]}, {"category": "Books"}]}',
    "cells": "Music,,\n,Steel Drums,\n,,Pans\n,Horns,\nBooks,,\n",
    "numbers": "1 Music\n1.1 Steel Drums\n1.1.1 Pans\n1.2 Horns\n2 Books\n",
    "numbers with stops": "1. Music\n  1.1. Steel Drums\n    1.1.1. Pans\n  1.2. Horns\n2. Books\n",
    "tree numbers": "Music;K01\nSteel Drums;K01.300\nPans;K01.300.050\nHorns;K01.400\nBooks;L01\n",
    "wrapped": '{"categories": [{"name": "Music", "children": [{"name": "Steel Drums", "children": ["Pans"]}, '
    '{"name": "Horns"}]}, {"name": "Books"}]}',
    "groups that list themselves": '{"Music": ["Music", "Steel Drums", "Horns"], "Steel Drums": ["Pans"], "Books": []}',
}


@pytest.mark.parametrize("text", OUTLINES.values(), ids=OUTLINES)
def test_outlines(write, text):
    graph = read_graph(write(text))
    assert set(graph.implies) == {("Steel Drums", "Music"), ("Pans", "Steel Drums"), ("Horns", "Music")}
    assert len(graph) == 5


def test_an_outline_keeps_a_repeated_name_apart(write):
    assert read_graph(write("Tea\n  Other\nCoffee\n  Other\n")).labels[1::2] == ("Tea > Other", "Coffee > Other")


@pytest.mark.parametrize(
    "text",
    [
        "# id : path\n\ngid://s/mu   : Music\ngid://s/mu-1 : Music > Steel Drums\ngid://s/mu-2 : Music > Horns\n",
        "id,path\n1,Music\n2,Music > Steel Drums\n3,Music > Horns\n",
        "nr;pfad\n1;Music\n2;Music > Steel Drums\n3;Music > Horns\n",
        "Music\t1\nMusic > Steel Drums\t2\nMusic > Horns\t3\n",
        "2,Music > Steel Drums\n3,Music > Horns\n",
        "path\nMusic > Steel Drums\nMusic > Horns\n",
        "Music\nMusic--Steel Drums\nMusic--Horns\n",
        "Music &gt; Steel Drums\nMusic &gt; Horns\n",
        "[1] Music\n[2] Music > Steel Drums\n[3] Music > Horns\n",
        "Music (1)\nMusic > Steel Drums (2)\nMusic > Horns (3)\n",
        "2 = Music > Steel Drums\n3 = Music > Horns\n",
        "Music::Steel Drums\nMusic::Horns\n",
        '["Music > Steel Drums", "Music > Horns"]',
        '[{"id": 2, "path": ["Music", "Steel Drums"]}, {"id": 3, "path": ["Music", "Horns"]}]',
    ],
)
def test_paths(write, text):
    assert read_graph(write(text)) == read_graph(write("Music > Steel Drums\nMusic > Horns\n"))


@pytest.mark.parametrize(
    "text",
    [
        "Music\nMusic/Steel Drums\nMusic/Steel Drums/Tenor Pans\nBooks\nBooks/Poems\n",
        "Music/Steel Drums/Tenor Pans\nBooks/Poems\n",
        "/Music\n/Music/Steel Drums/Tenor Pans\n/Books\n/Books/Poems\n",
        "/Music\n/Music/Steel Drums\n/Music/Steel Drums/Tenor Pans\n/Books\n/Books/Poems\n",
    ],
)
def test_slash_paths_with_spaces(write, text):
    expected = ("Music", "Music/Steel Drums", "Music/Steel Drums/Tenor Pans", "Books", "Books/Poems")
    graph = read_graph(write(text))
    assert (graph.labels, len(graph.implies)) == (expected, 3)


def test_an_outline_may_be_read_otherwise(write):
    path = write("Steel Drums\n  Hand Drums\n  Bass Drums\n")
    assert read_graph(path).implies[0] == ("Hand Drums", "Steel Drums")
    assert read_graph(path, graph_format="edges").implies[0] == ("Steel", "Drums")
    assert read_graph(path, graph_format="list").labels == ("Steel Drums", "Hand Drums", "Bass Drums")


def test_a_named_form_needs_no_evidence(write):
    assert read_graph(write("rec.autos\nsci.med\n"), graph_format="paths").labels[:2] == ("rec", "rec > autos")
    pairs = write('[["a", "b"], ["a", "c"]]')
    assert read_graph(pairs, graph_format="edges").labels == ("a", "b", "c")
    assert read_graph(pairs, graph_format="paths").labels == ("a", "a > b", "a > c")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("@prefix skos: <urn:skos#> .\n<b> skos:broader <a> .\n", "SKOS"),
        ('<?xml version="1.0"?>\n<rdf:RDF xmlns:rdf="urn:rdf"></rdf:RDF>', "RDF"),
        ("<urn:b> <urn:broader> <urn:a> .\n", "RDF"),
        ('{"@context": {}, "@graph": []}', "RDF"),
        ("SubClassOf(:b :a)\n", "OWL"),
        ('{"labels": ["a", "b"], "excludes": [["a", "b"]]}', "The pairs under 'excludes' are not read"),
        ("a <=> b\n", "Cannot read 'a <'"),
        ("Music - Drums\nMusic - Horns\n", "graph_format='paths'"),
        ("*NEWRECORD\nMH = Music\n", "MeSH"),
        ("y_2 or not y_0\nnot y_0 or not y_1\n", "logical clauses"),
        ("a | ~b\n~a | c\n", "logical clauses"),
        ("0.0 y_1 :- y_2\n", "logical clauses"),
        ("1 -2 0\n-1 3 0\n", "logical clauses"),
        ("c two rules\np cnf 2 1\n1 -2 0\n", "DIMACS"),
        ("flowchart TD\na --> b\n", "Mermaid"),
        ("Arts and Crafts\nToys\n", "(?s)'and' would be read as a label.*graph_format='list'"),
        ("Our shop\n- Music\n- Books\n", "title or the top label"),
        ("1 Music\n1.1 Drums\n1.2 Horns\n2.1 Poems\n", "line 4: '2.1' lies under a code that is missing"),
        ("Music > Drums,5\nMusic > Horns,5\n", "line 1: 'Music > Drums' would be read as a label"),
    ],
)
def test_refusals_name_the_form(write, text, name):
    with pytest.raises(InputError, match=name):
        read_graph(write(text))


@pytest.mark.parametrize("options", [{"part_of": True}, {"id_column": "id"}])
def test_an_option_that_does_not_apply_is_refused(write, options):
    with pytest.raises(InputError, match="does not apply"):
        read_graph(write("a => b\n"), **options)


def test_what_only_looks_like_markup_stays_in_a_name(write):
    assert read_graph(write("Plants\n  A. thaliana\n  Z. mays\nFungi\n")).labels[1] == "A. thaliana"
    assert ("children", "books") in read_graph(write('{"books": {"children": ["tales"]}}')).implies
    edges = write("a\tb\tc\nb\t- none\td\n- none\nc\nd\n")
    assert ("- none", "b") in read_graph(edges, graph_format="edges").implies
