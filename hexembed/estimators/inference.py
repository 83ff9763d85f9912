"""The classifier that decodes another's scores."""

from functools import partial
from typing import Any, Self

from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.calibration import Distribution, warn_if_partial
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.decision import Trained
from hexembed.estimators.fitted.record import FittedAttribute
from hexembed.estimators.held_out import Folds
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.kinds import default_logistic_regression
from hexembed.estimators.wrapping.fitting import Wrapping
from hexmodel.arrays import as_generator
from hexmodel.graph import LabelGraph


class InferenceClassifier(GraphClassifier):
    """Any classifier's scores, calibrated and made to obey a label graph by exact inference.

    It takes the same inputs as `HexClassifier`. The scores are the classifier's log-odds, or its decision function
    if it has no probabilities. `decision_function` returns them undecoded, so their signs may break a rule.
    The decision "map" is the legal set whose scores have the highest sum, by `map_inference`. Under clauses they are
    calibrated before they are summed, so that is the likeliest set.

    Parameters
    ----------
    graph : LabelGraph, optional
        None means no rules.
    estimator : scikit-learn classifier, optional
        Binary or natively multilabel. By default logistic regression with C = 10, which suits rows of about unit
        length. A `FrozenEstimator` is used as it is, and may also be a classifier of leaves, paths or levels.
    multiclass : bool, default False
        Whether to fit `estimator` to one class a row, its deepest label, and not to every label.
    by_family : "auto" or bool, default "auto"
        Whether to fit a linear `estimator` to each family of a taxonomy, as for `CRFClassifier`.
    decision, precision, exactly_one
        As for `CRFClassifier`.
    on_conflict : {"raise", "drop"}
        What to do with training rows that break an exclusion or a clause.
    n_jobs : int, optional
        How many labels to fit at once.
    random_state : int, default 0
        Picks the rows that calibrate the classifier. It does not seed that classifier.

    Attributes
    ----------
    graph_, threshold_
        As for `CRFClassifier`.
    back_off_, classes_, multilabel_, label_frequencies_, estimator_, by_family_, link_
        As for `HexClassifier`.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> InferenceClassifier(graph).fit([[0], [2], [5]], ["siamese", "cat", "dog"]).predict_labels([[0], [5]])
    [['siamese', 'cat'], ['dog']]
    """

    _distribution = FittedAttribute[Distribution | None]("predictor.distribution")

    #: For pickles of release 0.1.0, which has no such setting.
    multiclass = False

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        estimator: Any = None,
        multiclass: bool = False,
        by_family: bool | str = "auto",
        decision: Any = "auto",
        precision: float | None = None,
        exactly_one: bool = True,
        on_conflict: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.estimator = estimator
        self.multiclass = multiclass
        self.by_family = by_family
        self.decision = decision
        self.precision = precision
        self.exactly_one = exactly_one
        self.on_conflict = on_conflict
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classifier to every label. See `HexClassifier.fit` for the forms of X and y."""
        self._fit(X, y, sample_weight, self._train)
        warn_if_partial(self._distribution, self.graph_)
        return self

    def _train(self, data: TrainingSet) -> Trained:
        estimator = default_logistic_regression() if self.estimator is None else self.estimator
        folds = Folds(data.rows, as_generator(self.random_state), Deadline())
        wrapping = Wrapping(estimator, data, folds, self.multiclass, self.n_jobs)
        predictor = wrapping.fit()
        return Trained(predictor, folds, partial(wrapping.trial, predictor))
