import pickle

import numpy as np
import pytest
from scipy import optimize

from hexembed import LabelGraph
from hexmodel.graph.hex_format import parse_graph
from hexmodel.graph.violations import ContradictionError


@pytest.mark.parametrize(
    ("text", "labels", "line"),
    [
        ("a => b\nb => c\nc => a\nd => a", "abc", 3),
        ("a => a\nb => a", "a", 1),
        ("a => b, c\nexclusive: b, c\nd => a", "abc", 2),
        ("exclusive: a, b\na => b\nc => b", "ab", 2),
        ("exclusive: a, b, a\nc => a", "ab", 1),
        ("exclusive: a, b\nexclusive: a, c, a", "ac", 2),
        ("exclusive: b, c, e\na => b\na => d\nd => c\nf => e", "abcd", 4),
        # The message holds ' => ' between two names, which is also how the last line's label is quoted.
        ('a => b\nb => a\na => " => "', "ab", 2),
    ],
)
def test_a_contradiction_carries_its_rules_and_blames_the_last_of_them(text, labels, line):
    with pytest.raises(ContradictionError, match=f"^g.hex, line {line}: ") as caught:
        parse_graph(text, "g.hex")
    blamed = caught.value.rules
    assert {label for rule in blamed.implies + blamed.excludes for label in rule} == set(labels)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.rules) == (str(caught.value), blamed)


def random_clauses(n_labels, n_clauses, seed=0):
    """Three labels each, on either side. Past 4.3 clauses a label they tend to contradict, and are hard to decide."""
    rng = np.random.default_rng(seed)
    triples = [(rng.choice(n_labels, 3, replace=False).tolist(), rng.binomial(3, 0.5)) for _ in range(n_clauses)]
    return [(labels[:n_premises], labels[n_premises:]) for labels, n_premises in triples]


def refusal(n_labels, **rules):
    with pytest.raises(ContradictionError) as caught:
        LabelGraph(range(n_labels), **rules)
    return caught.value


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "fault"), [(0, "No label set"), (1, "can never be true")])
def test_a_long_and_hard_contradiction_takes_few_integer_programs_to_name(monkeypatch, seed, fault):
    calls = []
    solve = optimize.milp
    monkeypatch.setattr(optimize, "milp", lambda *args, **options: calls.append(1) or solve(*args, **options))
    blamed = refusal(50, clauses=random_clauses(50, 260, seed)).rules.clauses
    assert 0 < len(calls) < 40
    assert fault in str(refusal(50, clauses=blamed))


def test_a_short_contradiction_among_hard_clauses_is_named_alone():
    short = (((), (50, 51)), ((50,), ()), ((51,), ()))
    assert refusal(52, clauses=[*random_clauses(50, 180), *short]).rules.clauses == short


@pytest.mark.parametrize("n_labels", [100, 1200])
def test_a_contradiction_along_a_chain_names_the_chain(n_labels):
    chain = [(k, k - 1) for k in range(1, n_labels)]
    blamed = refusal(n_labels + 1, implies=[*chain, (n_labels, 0)], clauses=[([0, n_labels - 1], [])]).rules
    assert blamed.implies == tuple(chain)


def test_of_labels_that_clauses_rule_out_the_most_general_is_named():
    error = refusal(4, implies=[(0, 1), (1, 2), (2, 3)], clauses=[([2], [])])
    assert str(error).startswith("Label 2 can never be true under these rules: [not all of: 2].")
