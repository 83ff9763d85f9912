"""How many planted errors does the manual's recipe with cleanlab find on Amazon?

    python -m benchmarks.mislabelled [--data FOLDER]

One review in twenty gets a wrong path: half of those any other, and half one that has the same parent.
"""

import argparse

import numpy as np
import pandas as pd
from cleanlab.multilabel_classification.filter import find_label_issues
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import AMAZON, LEVELS, TEXTS, add_data_option
from hexembed import CRFClassifier, FeatureEncoder, LabelGraph

SHARE = 0.05


def main(arguments: list[str] | None = None) -> None:
    """Print what is flagged."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_data_option(parser)
    reviews = pd.read_csv(parser.parse_args(arguments).data / "amazon_reviews" / AMAZON).fillna("")
    paths = reviews[LEVELS].to_numpy(copy=True)
    known = reviews[LEVELS].drop_duplicates().to_numpy()
    rng = np.random.default_rng(0)
    has_sibling = reviews.groupby(LEVELS[:2])[LEVELS[2]].transform("nunique") > 1
    planted = rng.choice(np.flatnonzero(has_sibling), round(SHARE * len(paths)), replace=False)
    kinds = {"any other path": planted[::2], "a sibling": planted[1::2]}
    for n_kept, rows in zip((0, 2), kinds.values(), strict=True):
        for row in rows:
            same = known == paths[row]
            paths[row] = rng.choice(known[same[:, :n_kept].all(axis=1) & ~same.all(axis=1)])

    tree = LabelGraph.from_paths(paths)
    Y = tree.close(tree.encode([" > ".join(path) for path in paths]))
    model = make_pipeline(FeatureEncoder(), CRFClassifier(tree.with_exactly_one(Y)))
    folds = {"cv": GroupKFold(5), "groups": reviews["Title"]}
    probabilities = cross_val_predict(model, reviews[TEXTS], Y, method="predict_proba", **folds)
    given = [np.flatnonzero(y).tolist() for y in Y]
    suspects = find_label_issues(given, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1)
    print(f"{len(suspects):,} of {len(Y):,} rows are flagged.")
    for kind, rows in kinds.items():
        found, early = (np.isin(rows, part).sum() for part in (suspects, suspects[: len(planted)]))
        print(f"Of {len(rows)} with {kind}, {found} are flagged, and {early} are among the first {len(planted)}.")


if __name__ == "__main__":
    main()
