import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexembed.data.literals import listed_names

pytestmark = pytest.mark.filterwarnings("error")

NAMES = st.lists(st.text("ab 1,'\"\\/[]{}\né😀", min_size=1, max_size=5), max_size=4)


def as_postgres_prints(names):
    def item(name):
        return name if name.isalpha() else '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + ",".join(map(item, names)) + "}"


PRINTERS = {
    "list": repr,
    "tuple": lambda names: repr(tuple(names)),
    "json": json.dumps,
    "array": lambda names: str(np.array(names)),
    "array's repr": lambda names: repr(np.array(names, dtype=object)),
    "scalars": lambda names: repr(list(np.array(names))),
    "postgres": as_postgres_prints,
}


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        (r"['AC\DC', 'caf\u00e9']", [r"AC\DC", "café"]),
        (r'["TCP\/IP"]', ["TCP/IP"]),
        ("['a' 'b']", ["a", "b"]),
        ("[['a', 'b'], 3]", ["a > b", "3"]),
        ("[12in,2or3]", ["12in", "2or3"]),
        ("(12in)", None),
        ("[ 3 14]", ["3", "14"]),
        ("[3. 4.]", ["3", "4"]),
        ("[np.int64(3), np.int64(14)]", ["3", "14"]),
        ("[big dog, cat]", ["big dog", "cat"]),
        ("{oak,NULL}", ["oak"]),
        ("frozenset({'oak'})", ["oak"]),
        ("set()", []),
        ('c("oak", "elm")', ["oak", "elm"]),
        ("character(0)", []),
    ],
)
def test_lists(cell, names):
    assert listed_names(cell) == names


@pytest.mark.parametrize("printed", PRINTERS.values(), ids=PRINTERS)
@given(NAMES)
def test_what_a_program_prints_is_read_back(printed, names):
    assert listed_names(printed(names)) == names
