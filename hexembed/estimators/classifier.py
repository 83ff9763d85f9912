"""The classifier whose predictions obey a label graph for every input."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from hexembed.estimators.training import as_constraints, train
from hexmodel.arrays import Floats, Ints, as_count, as_number
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference
from hexmodel.problem import Problem
from hexmodel.solution import Progress


class HexClassifier(ClassifierMixin, BaseEstimator):
    """Multilabel classification under implications and exclusions, by thresholding each label alone.

    Parameters
    ----------
    graph : LabelGraph
    loss : {"smooth_hinge", "hinge", "logistic", "separation_ranking", "structured_hinge"}
    constraints : "tangent", "paper", TangentConstraints, PaperConstraints or None
        None makes no promise. With the structured hinge, such a model predicts by inference.
    regularization : float, default 1
    fit_intercept : bool, default True
    solver : {"scalable", "exact"}
    tol : float, default 1e-2
        The gap to certify.
    tighten : int, default 3
        At most this many further solves, each with the tangent constraints moved to fit the last.
    max_iter : int
        A limit for each solve.
    time_limit : float, optional
        Seconds, for all the solves together.
    random_state : int, default 0
    callback : callable, optional
        Called with the solver's progress after each round. Return True to stop with the best model so far.
    verbose : bool, default False
        Whether to show progress on standard error.

    Attributes
    ----------
    graph_ : LabelGraph
    solution_ : Solution
        The last solve's model and certificate.
    classes_ : ndarray of shape (n_labels,)
    """

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        loss: str = "smooth_hinge",
        constraints: Any = "tangent",
        regularization: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "scalable",
        tol: float = 1e-2,
        tighten: int = 3,
        max_iter: int = 20_000,
        time_limit: float | None = None,
        random_state: Any = 0,
        callback: Callable[[Progress], bool | None] | None = None,
        verbose: bool = False,
    ) -> None:
        self.graph = graph
        self.loss = loss
        self.constraints = constraints
        self.regularization = regularization
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.tighten = tighten
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on features X and an indicator matrix y, to which the implied labels are added."""
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False)
        graph = LabelGraph(range(np.shape(y)[1])) if self.graph is None else self.graph
        problem = Problem(
            X,
            graph.close(y),
            graph,
            loss=self.loss,
            constraints=as_constraints(self.constraints),
            regularization=self.regularization,
            fit_intercept=self.fit_intercept,
            sample_weight=sample_weight,
        )
        solution = train(
            problem,
            solver=self.solver,
            tol=self.tol,
            rounds=as_count(self.tighten, "tighten", least=0),
            random_state=self.random_state,
            max_iter=self.max_iter,
            time_limit=None if self.time_limit is None else as_number(self.time_limit, "time_limit"),
            callback=self.callback,
            progress=self.verbose,
        )
        self.graph_, self.classes_ = graph, np.arange(len(graph))
        self.solution_ = replace(solution, _multipliers=None)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, with shape (n_samples, n_labels)."""
        check_is_fitted(self)
        return self.solution_.model.scores(
            validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        )

    def predict(self, X: Any) -> Ints:
        """Return 0 and 1, with shape (n_samples, n_labels)."""
        scores = self.decision_function(X)
        if self.loss == "structured_hinge" and not self.solution_.constrained:
            return map_inference(scores, self.graph_)
        return (scores > 0).astype(np.int64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags
