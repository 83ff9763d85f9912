import pickle

import pytest

from hexmodel.graph.hex_format import parse_graph
from hexmodel.graph.violations import ContradictionError


@pytest.mark.parametrize(
    ("text", "labels", "line"),
    [
        ("a => b\nb => c\nc => a\nd => a", "abc", 3),
        ("a => a\nb => a", "a", 1),
        ("a => b, c\nexclusive: b, c\nd => a", "abc", 2),
        ("exclusive: a, b\na => b\nc => b", "ab", 2),
        ("exclusive: a, b, a\nc => a", "a", 1),
        # The message holds ' => ' between two names, which is also how the last line's label is quoted.
        ('a => b\nb => a\na => " => "', "ab", 2),
    ],
)
def test_a_contradiction_carries_its_labels_and_blames_the_last_rule_between_them(text, labels, line):
    with pytest.raises(ContradictionError, match=f"^g.hex, line {line}: ") as caught:
        parse_graph(text, "g.hex")
    assert caught.value.labels == set(labels)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.labels) == (str(caught.value), set(labels))
