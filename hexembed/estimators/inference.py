"""Any classifier's scores, decoded by exact inference."""

from typing import Any, Self

from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.fitted.inference import InferencePredictor
from hexembed.estimators.inputs.training_set import TrainingSet
from hexembed.estimators.wrapping.fitting import fit_wrapped
from hexembed.estimators.wrapping.kinds import default_logistic_regression
from hexmodel.arrays import as_generator
from hexmodel.graph import LabelGraph


class InferenceClassifier(GraphClassifier):
    """Predict the legal label set whose scores have the highest sum, by `map_inference` on every row.

    It takes the same inputs as `HexClassifier`. The scores are the classifier's log-odds, or its decision function
    if it has no probabilities. `decision_function` returns them undecoded, so their signs may break a rule.

    Parameters
    ----------
    graph : LabelGraph, optional
        None means no rules.
    estimator : scikit-learn classifier, optional
        Binary or natively multilabel. By default logistic regression with C = 10, which suits rows of about unit
        length.
    on_conflict : {"raise", "drop"}
        What to do with training rows that break an exclusion or a clause.
    n_jobs : int, optional
        How many labels to fit at once.
    random_state : int, default 0
        Picks the rows that calibrate a classifier with no probabilities. It does not seed that classifier.

    Attributes
    ----------
    graph_, classes_, multilabel_, label_frequencies_, estimator_, link_
        As for `HexClassifier`.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> InferenceClassifier(graph).fit([[0], [2], [5]], ["siamese", "cat", "dog"]).predict_labels([[0], [5]])
    [['siamese', 'cat'], ['dog']]
    """

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        estimator: Any = None,
        on_conflict: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.graph = graph
        self.estimator = estimator
        self.on_conflict = on_conflict
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classifier to every label. See `HexClassifier.fit` for the forms of X and y."""
        self._fit(X, y, sample_weight, self._train)
        return self

    def _train(self, data: TrainingSet) -> InferencePredictor:
        estimator = default_logistic_regression() if self.estimator is None else self.estimator
        scorer, link = fit_wrapped(estimator, data, self.n_jobs, as_generator(self.random_state))
        return InferencePredictor(scorer, link)
