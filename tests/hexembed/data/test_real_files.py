import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from hexembed.data.dataset import read_dataset
from hexembed.taxonomies.graph_file import read_graph


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "labels", "edges"),
    [
        ("rcv1.taxonomy", {"root": False}, 104, 103),
        ("amazon_tax.txt", {}, 30, 25),
        ("cifar100.parent-child.txt", {}, 163, 162),
        ("clef_cat_hier.txt", {"root": "0"}, 96, 88),
        ("nabirds.child-parent.txt", {}, 1011, 1010),
        ("wordnet.parent-child.txt", {"order": "parent-child"}, 74401, 75850),
        ("google_product_taxonomy.en-US.txt", {}, 5795, 5774),
        ("goslim_generic.obo", {}, 149, 148),
        ("audioset_ontology.json", {}, 632, 670),
        ("openimages_v2_bbox_hierarchy.json", {}, 612, 668),
        ("bgc_nested.json", {}, 152, 145),
    ],
)
def test_hierarchies(real_data, name, options, labels, edges):
    graph = read_graph(real_data / "hierarchies" / name, **options)
    assert (len(graph), len(graph.implies)) == (labels, edges)


@pytest.mark.parametrize(
    ("name", "options", "shape"),
    [
        ("enron/Enron_corr_test.arff", {}, (660, 1001, 56)),
        ("diatoms/Diatoms_test.arff", {}, (1054, 371, 398)),
        ("eisen_GO/eisen_GO.valid.arff", {}, (528, 79, 3573)),
        ("pheno_FUN/pheno_FUN.train.arff", {}, (656, 69, 455)),
        ("formats/mulan/hierarchical-train.arff", {}, (800, 82, 364)),
        ("formats/clus/testMLC.arff", {"labels": "tar*"}, (13, 7, 4)),
        ("formats/svmlight/yeast_test.txt", {}, (917, 103, 14)),
        ("amazon_reviews/amazon_reviews_9k.csv", {"labels": "Cat*", "text": "Text"}, (9046, 1, 385)),
    ],
)
def test_data_sets(real_data, name, options, shape):
    data = read_dataset(real_data / name, **options)
    assert (*data.X.shape, len(data.graph)) == shape
    assert not data.graph.violations(data.Y).any()


@pytest.mark.parametrize("graph", ["rcv1/hierarchy_edges.tsv", "hierarchies/rcv1.taxonomy"])
def test_rcv1_agrees_with_scikit_learn(real_data, graph):
    folder = real_data / "rcv1"
    train = read_dataset(folder / "rcv1subset1_train.svm", graph=real_data / graph, label_names=folder / "labels.txt")
    test = read_dataset(folder / "rcv1subset1_test.svm", like=train)
    X, numbers = load_svmlight_file(folder / "rcv1subset1_test.svm", multilabel=True, n_features=47236)
    names = (folder / "labels.txt").read_text().split()
    assert (test.X != X).nnz == 0
    assert np.array_equal(test.Y, test.graph.close(test.graph.encode([names[int(k)] for k in row] for row in numbers)))
