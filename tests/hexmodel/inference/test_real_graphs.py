"""Public hierarchies, with an exclusion between siblings that never meet in training."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hexembed.data.dataset import read_dataset
from hexmodel.inference import map_inference

TRAINING_FILES = {
    "enron": "Enron_corr_trainvalid.arff",
    "rcv1": "rcv1subset1_train.svm",
    "diatoms": "Diatoms_train.arff",
    "eisen_FUN": "eisen_FUN.train.arff",
    "eisen_GO": "eisen_GO.train.arff",
}


def graph_and_targets(folder):
    beside = {"graph": folder / "hierarchy_edges.tsv", "label_names": folder / "labels.txt"}
    train = read_dataset(folder / TRAINING_FILES[folder.name], **(beside if folder.name == "rcv1" else {}))
    return train.graph.with_sibling_exclusions(train.Y), train.Y


@pytest.mark.parametrize("name", ["enron", "rcv1", "diatoms", "eisen_FUN"])
def test_the_junction_tree_fits_and_agrees_with_the_program(real_data, name):
    graph, Y = graph_and_targets(real_data / name)
    noise = np.random.default_rng(0).normal(size=Y.shape)
    for scores in (2 * Y - 1 + noise / 2, noise, np.abs(noise)):
        best = map_inference(scores, graph, method="junction_tree")
        assert graph.violations(scores > 0).any()
        assert not graph.violations(best).any()
        assert (((best - Y) * scores).sum(axis=1) >= 0).all()
        assert_array_equal(best[:5], map_inference(scores[:5], graph, method="milp"))


@pytest.mark.slow
def test_the_gene_ontology_is_solved_by_the_fallback(real_data):
    graph, Y = graph_and_targets(real_data / "eisen_GO")
    scores = 2 * Y[:3] - 1 + np.random.default_rng(0).normal(size=(3, len(graph))) * 0.7
    best = map_inference(scores, graph)
    assert graph.violations(scores > 0).all()
    assert not graph.violations(best).any()
    assert (((best - Y[:3]) * scores).sum(axis=1) > 0).all()
    assert_array_equal(best, map_inference(scores, graph, method="milp"))
