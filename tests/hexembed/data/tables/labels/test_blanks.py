"""What a blank or a question mark among a table's labels means."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hexembed import InputError, read_dataset
from hexembed.data import labels

U = np.nan
#: The columns are a, a > x, a > y and b.
WHOLE = [[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1]]
LEVELS = "n,top,next\n1,a,x\n2,a,y\n3,b,\n4,a,\n5,a,?\n6,,\n7,?,x\n"
PATHS = "n,labels\n1,a > x\n2,a > y\n3,b\n4,a\n5,a > ?\n6,\n7,?\n"


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    return read_dataset(tmp_path / "t.csv", labels=text.partition("\n")[0].split(",")[1:], **options)


@pytest.mark.parametrize("text", [LEVELS, PATHS], ids=["levels", "paths"])
@pytest.mark.parametrize(
    ("blanks", "early", "blank"),
    [(None, [1, 0, 0, 0], [U] * 4), ("unknown", [1, U, U, 0], [U] * 4), ("none", [1, 0, 0, 0], [0] * 4)],
)
def test_levels_and_paths_read_alike(tmp_path, text, blanks, early, blank):
    data = read(tmp_path, text, blanks=blanks)
    assert data.graph.labels == ("a", "a > x", "a > y", "b")
    assert_array_equal(data.Y, [*WHOLE, early, [1, U, U, 0], blank, [U] * 4])
    assert_array_equal(read(tmp_path, text, like=data).Y, data.Y)


@pytest.mark.parametrize(
    ("cells", "is_unlabelled"),
    [
        (["cat", "dog", "cat"], True),
        (["cat|dog", "dog", "cat"], False),
        (["a > x|b", "b", "b"], False),
        (["['cat']", "['dog']", "[]"], False),
        (["spam", "spam", "spam"], False),
        (["dent", "scratch", "", ""], False),
    ],
    ids=["classes", "lists", "lists of paths", "brackets", "one name", "mostly blank"],
)
def test_a_blank_in_a_list_is_no_label_and_among_classes_it_is_unlabelled(tmp_path, cells, is_unlabelled):
    text = "n,labels\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate([cells[0], "", *cells[1:]]))
    assert np.isnan(read(tmp_path, text).Y[1]).all() == is_unlabelled
    assert np.isnan(read(tmp_path, text, blanks="unknown").Y[1]).all()


def test_a_gap_above_a_named_level_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 3: Level 'top' is missing.*write \?"):
        read(tmp_path, "n,top,next\n1,a,x\n2,,x\n")


def test_unlabelled_rows_leave_a_large_table_sparse(tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "MANY_ENTRIES", 0)
    Y = read(tmp_path, "n,top,next\n1,a,x\n2,,\n3,a,y\n4,b,\n", sparse_labels=True).Y
    assert sparse.issparse(Y)
    assert_array_equal(Y.toarray(), [WHOLE[0], [U] * 4, *WHOLE[1:]])


def test_the_option_is_refused_for_indicators(tmp_path):
    with pytest.raises(InputError, match="blanks= is for labels that are named"):
        read(tmp_path, "n,cat,dog\n1,1,0\n2,0,\n", blanks="none")
