import ast
import re
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexembed.data.tables.labels.literals import listed_names

pytestmark = pytest.mark.filterwarnings("error")

PIECES = [*"\\\\\\'\"qnNxu47 ,#\né", "777", "u00e9", "x41", "1in", "if", "'''"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
STRINGS = st.builds(
    "{0}{1}{2}{1}".format, st.sampled_from(["", "", "r", "b", "u", "f"]), st.sampled_from(["'", '"', '"""']), TEXTS
)


def as_python_reads(cell):
    with warnings.catch_warnings(action="ignore"):
        try:
            items = ast.literal_eval(re.sub(r"'\s+'", "','", cell))
        except (ValueError, SyntaxError):
            return cell[1:-1].split(",")
    return list(map(str, items))


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        (r"['AC\DC', 'caf\u00e9']", [r"AC\DC", "café"]),
        (r'["TCP\/IP"]', [r"TCP\/IP"]),
        ("['a' 'b']", ["a", "b"]),
        ("[['a', 'b'], 3]", ["a > b", "3"]),
        ("[12in,2or3]", ["12in", "2or3"]),
        ("(12in)", None),
    ],
)
def test_lists(cell, names):
    assert listed_names(cell) == names


@settings(max_examples=500)
@given(st.lists(STRINGS | TEXTS, max_size=3))
def test_a_list_is_read_as_python_reads_it_but_with_no_warning(items):
    cell = f"[{', '.join(items)}]"
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert listed_names(cell) == as_python_reads(cell)
    assert not caught
