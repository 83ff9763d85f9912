"""Seeded data of any size that resembles text under a hierarchy."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from hexembed import LabelGraph
from hexmodel.arrays import Ints, Matrix
from hexmodel.graph import rules_of


def hierarchy(n_labels: int, branching: int = 6) -> LabelGraph:
    """Return a tree, filled level by level, in which siblings exclude each other."""
    implies = [(k, k // branching - 1) for k in range(branching, n_labels)]
    return LabelGraph(range(n_labels), implies=implies).with_sibling_exclusions(np.zeros((0, n_labels)))


def texts(
    n_rows: int, graph: LabelGraph, *, n_words: int = 50_000, words: int = 30, seed: int = 0
) -> tuple[list[str], Ints]:
    """Return texts that are drawn as `documents` are, each under one leaf, and those leaves."""
    rng = np.random.default_rng(seed)
    rules = rules_of(graph)
    leaves = rng.choice(np.setdiff1d(np.arange(len(graph)), rules.implications[:, 1]), size=n_rows)
    drawn = _words(rules.ancestors[leaves], n_words, words, rng)
    return [" ".join(f"w{word}" for word in row) for row in drawn.tolist()], leaves


def _words(Y: Matrix, n_words: int, words: int, rng: np.random.Generator) -> Ints:
    vocabulary = rng.integers(n_words, size=(Y.shape[1], 30), dtype=np.int32)
    topics = Y.indices[Y.indptr[:-1, None] + rng.integers(np.diff(Y.indptr)[:, None], size=(Y.shape[0], words))]
    common = (n_words ** rng.random(topics.shape)).astype(np.int32) - 1
    return np.where(rng.random(topics.shape) < 0.3, vocabulary[topics, rng.integers(30, size=topics.shape)], common)


def documents(
    n_rows: int, n_features: int, graph: LabelGraph, *, words: int = 60, seed: int = 0
) -> tuple[Matrix, Ints]:
    """Return TF-IDF rows of unit length, each under one label and its ancestors.

    Words follow Zipf's law. About a third of a row's are drawn instead from thirty that mark one of its labels.
    """
    rng, n_labels = np.random.default_rng(seed), len(graph)
    Y = rules_of(graph).ancestors[rng.integers(n_labels, size=n_rows)]
    drawn = _words(Y, n_features, words, rng)
    starts = words * np.arange(n_rows + 1, dtype=np.int32)
    X = sparse.csr_array((np.ones(drawn.size), drawn.ravel(), starts), shape=(n_rows, n_features))
    X.sum_duplicates()
    X.data = (1 + np.log(X.data)) * np.log(1 + n_rows / np.bincount(X.indices)[X.indices])
    return normalize(X), Y.toarray().astype(np.int8)
