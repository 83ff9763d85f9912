"""The figures of `evaluate` as scorers for scikit-learn's searches."""

import re
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.metadata_routing import MetadataRequest

from hexembed.metrics.evaluation import evaluate
from hexembed.metrics.report import LINES, Figures
from hexmodel.errors import InputError, counted, did_you_mean

_LEVEL = re.compile(r"level_([1-9][0-9]*)_accuracy")
_NEED_PROBABILITIES = ("average_precision", "brier_score")
_LOSSES = ("hamming_loss", "brier_score", "blank_share", "inconsistent_rows")


@dataclass(eq=False)
class Scorer:
    """One figure as a `scoring`, which tells scikit-learn that it takes the rows' weights."""

    name: str
    #: What metadata routing is asked for: True for ``sample_weight``, another name for the weights, or False for none.
    weight_request: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return score(self.name, estimator, X, y, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Choose the weights that metadata routing passes, as for scikit-learn's own scorers."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, a weighted search asks this of each of several scorers."""
        return True


def scorer(name: str = "micro_f1") -> Scorer:
    """Return a `scoring` for GridSearchCV and `cross_val_score` that takes NaN and every form of Y.

    Under metadata routing it asks for ``sample_weight``, unless its ``set_score_request`` says otherwise.

    Parameters
    ----------
    name : str
        A field of `Figures`, or for one level "level_1_accuracy", "level_2_accuracy" and so on. The Hamming loss, the
        Brier score, the blank share and inconsistent rows are negated, so that higher is always better.
    """
    if not isinstance(name, str) or not (name in LINES or _LEVEL.fullmatch(name)):
        names = [*LINES, "level_1_accuracy", "level_2_accuracy"]
        raise InputError(f"Unknown measure {name!r}{did_you_mean(name, names)}. Choose from {', '.join(names)}, ...")
    return Scorer(name)


def score(name: str, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Return one figure of a fitted classifier, pipeline or search, or NaN if the known labels do not define it."""
    last = estimator
    while hasattr(last, "steps") or hasattr(last, "best_estimator_"):
        last = last.steps[-1][1] if hasattr(last, "steps") else last.best_estimator_
    if not getattr(last, "multilabel_", False):
        raise InputError("This scorer needs one of hexembed's classifiers, fitted to multilabel targets.")
    probabilities = estimator.predict_proba(X) if name in _NEED_PROBABILITIES else None
    predicted = estimator.predict(X) if probabilities is None else probabilities > 0.5
    report = evaluate(y, predicted, last.graph_, probabilities=probabilities, sample_weight=sample_weight)
    figure = _figure(report.model, name)
    if figure is None:
        return float("nan")
    return float(-figure if name in _LOSSES else figure)


def _figure(figures: Figures, name: str) -> float | None:
    if not (level := _LEVEL.fullmatch(name)):
        return getattr(figures, name)
    n_levels = len(figures.level_accuracy)
    if int(level[1]) > n_levels:
        raise InputError(f"There is no {name}: the graph has {counted(n_levels, 'level')}. Choose one of those.")
    return figures.level_accuracy[int(level[1]) - 1]
