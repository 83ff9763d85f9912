import numpy as np
import pandas as pd
import pytest

from hexembed import HexClassifier, InputError, LabelGraph


def learnt(graph, y):
    X = np.eye(len(y))
    return list(map(set, HexClassifier(graph, regularization=0.01).fit(X, y).predict_labels(X)))


@pytest.mark.parametrize("container", [list, np.array, pd.DataFrame])
def test_paths_of_integers(container):
    y = container([[0, 1], [1, 0], [0, 0]])
    assert learnt(LabelGraph.from_paths(y), y) == [{"0", "0 > 1"}, {"1", "1 > 0"}, {"0", "0 > 0"}]


@pytest.mark.parametrize("container", [list, lambda rows: pd.DataFrame(rows, columns=["top", "sub"])])
def test_paths_of_integers_that_stop_short(container):
    y = container([[3, 30], [4, None]])
    assert learnt(LabelGraph.from_paths(y), y) == [{"3", "3 > 30"}, {"4"}]


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_several_paths_a_row(container):
    y = [[["tree", "oak"], ["site", "park"]], [["tree", "elm"], ["", ""]]]
    graph = LabelGraph.from_paths([path for row in y for path in row])
    assert learnt(graph, container(y)) == [{"tree", "tree > oak", "site", "site > park"}, {"tree", "tree > elm"}]


def test_indicators_stay_indicators_when_labels_are_numbers():
    graph = LabelGraph(["0", "1"])
    assert learnt(graph, [[1, 0], [0, 1]]) == [{"0"}, {"1"}]
    with pytest.raises(InputError, match="one column per label"):
        learnt(graph, [[1, 0, 0], [0, 1, 0]])
