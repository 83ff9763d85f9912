"""The conditional random field of equation (2), with linear scores."""

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.by_family.crf import FamilyFit
from hexembed.estimators.crf.class_weights import class_factors
from hexembed.estimators.crf.fitting import WholeFit
from hexembed.estimators.crf.likelihood import Likelihood
from hexembed.estimators.crf.predictor import CRFPredictor
from hexembed.estimators.crf.solver import CRFSolution, Solver
from hexembed.estimators.deadline import TRAINING_SHARE, Deadline
from hexembed.estimators.fitted.record import FittedAttribute, fitted_of, set_record
from hexembed.estimators.held_out.decision import Trained
from hexembed.estimators.held_out.folds import Folds
from hexembed.estimators.inputs.training_set import Layout, TrainingSet, in_chunks
from hexembed.estimators.inputs.weights import in_units, in_weights, progress_in_weights, weight_unit
from hexembed.estimators.training import REMEDIES, FitWarning, as_regularization
from hexembed.estimators.unseen.weights import with_new_weights
from hexmodel.arrays import Floats, as_count, as_generator, as_number
from hexmodel.crf.tractable import part_with_warning
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.solution import Progress, Status


class CRFClassifier(GraphClassifier):
    """A linear conditional random field: P(y | x) ∝ exp(y·s(x)) over the legal label sets, equation (2).

    It minimises Σ weight · (log Z − y·s) + λ‖W‖²/2, which is convex, to a certified gap. Its probabilities are the
    exact marginals of scores that are calibrated on held-out training rows. With no rules it is logistic regression for
    each label, and with one class a row it is multinomial logistic regression.

    Parameters
    ----------
    graph : LabelGraph, optional
        None means no rules. If the graph is too tangled to sum over, the probabilities and the training use a part of
        it, with a warning. Predictions obey all of it.
    regularization : float or "auto", default "auto"
        λ, which is 1/C in scikit-learn's terms. "auto" chooses it on held-out training rows.
    decision : "auto", "map" or threshold, default "auto"
        "map" predicts the likeliest legal set, equation (1). A threshold, or one for each label, predicts the labels
        above it. "auto" is "map" where each training row has one path, and otherwise the threshold that is best for
        micro-F1 on held-out training rows; if no training row is blank, no prediction then is.
    precision : float, optional
        Back off just so far that on held-out training rows this share of the answers is right, at every level.
    exactly_one : bool, default True
        Whether to add the rules of `LabelGraph.with_exactly_one`, if each labelled row has one path and the graph has
        only implications.
    class_weight : "balanced" or dict, optional
        A row's weight is multiplied by those that the dict gives its true labels. "balanced" gives every label the
        same total weight over the rows in which it is a deepest true label.
    fit_intercept : bool, default True
        The intercept is a constant feature of 1, and is penalised like the others.
    tol : float, default 1e-2
        The gap to certify.
    on_conflict : {"raise", "drop"}
        What to do with training rows that break a rule. Dropping them warns.
    max_iter : int
        A limit for each solve, on passes over the rows.
    time_limit : float, optional
        Seconds for the whole of `fit`, calibration included.
    random_state : int, default 0
        Seeds the order of the rows and the choice of held-out ones.
    callback : callable, optional
        Called with the progress after each iteration. Return True to stop with the best model so far.
    verbose : bool, default False
        Whether to show progress on standard error.

    Attributes
    ----------
    coef_, intercept_ : ndarray of shape (n_labels, n_features) and (n_labels,)
        The linear scores, which `decision_function` gives calibrated. A large taxonomy is fitted a family at a time
        (docs/large-label-sets.md), and `coef_` is then sparse.
    solution_ : CRFSolution
        The last solve's `status`, `objective`, `lower_bound`, `gap` and `history`.
    regularization_ : float
        Its λ.
    graph_ : LabelGraph
        The rules that predictions obey, with those that `exactly_one` has added.
    threshold_ : float, ndarray or None
        That of the decision. None stands for the likeliest legal set.
    back_off_, classes_, multilabel_, label_frequencies_
        As for `HexClassifier`.

    Examples
    --------
    >>> paths = ["pets > cats", "pets > dogs", "home > garden"]
    >>> CRFClassifier(LabelGraph.from_paths(paths)).fit(np.eye(3), paths).predict_labels([[0, 1, 0]])
    [['pets', 'pets > dogs']]
    """

    estimator = None
    n_jobs = None

    solution_ = FittedAttribute[CRFSolution]("predictor.solution")
    regularization_ = FittedAttribute[float]("predictor.regularization")
    intercept_ = FittedAttribute[Floats]("predictor.scorer.intercept")

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        regularization: float | str = "auto",
        decision: Any = "auto",
        precision: float | None = None,
        exactly_one: bool = True,
        class_weight: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-2,
        on_conflict: str = "raise",
        max_iter: int = 5_000,
        time_limit: float | None = None,
        random_state: Any = 0,
        callback: Callable[[Progress], bool | None] | None = None,
        verbose: bool = False,
    ) -> None:
        self.graph = graph
        self.regularization = regularization
        self.decision = decision
        self.precision = precision
        self.exactly_one = exactly_one
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.on_conflict = on_conflict
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Maximise the penalised likelihood. See `HexClassifier.fit` for the forms of X and y.

        An unknown (NaN) target is summed out. The problem is then not convex, and no gap is certified.
        """
        self._fit(X, y, sample_weight, partial(self._train, Deadline.after(self.time_limit)))
        solution = self.solution_
        if solution.status not in (Status.OPTIMAL, Status.STATIONARY):
            gap = solution.history[-1].estimated_gap
            warnings.warn(FitWarning(solution.status, gap, self.tol, True, REMEDIES[solution.status]), stacklevel=2)
        return self

    def with_labels(self, graph: LabelGraph, label_features: Any) -> Self:
        """Return a fitted classifier that also scores labels unseen in training. This one stays as it is.

        A new label scores as its trained siblings do on average, and more where a row is nearer to its point ψ than to
        theirs. The trained labels keep their weights, and predictions obey the larger graph.

        Parameters
        ----------
        graph : LabelGraph
            The trained labels and the new ones, in any order, with all the rules.
        label_features : array, DataFrame or dict
            ψ for every label, old and new: a row of X that would be typical of it, or what
            `FeatureEncoder.embed_labels` makes of its name. An array's rows follow ``graph.labels``.

        Returns
        -------
        CRFClassifier
            Its ``solution_`` is that of the training, and says nothing of the new labels.
        """
        fitted = with_new_weights(fitted_of(self), graph, label_features)
        larger = copy(self).set_params(graph=graph, decision=fitted.settings.get("decision", self.decision))
        set_record(larger, fitted)
        return larger

    @property
    def coef_(self) -> Floats:
        return self.estimator_.coef.T

    @property
    def n_iter_(self) -> int:
        """The iterations of the last solve."""
        return self.solution_.history[-1].iteration

    def _train(self, deadline: Deadline, data: TrainingSet) -> Trained:
        regularization = as_regularization(self.regularization)
        tol = as_number(self.tol, "tol")
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {self.fit_intercept!r}.")
        rng = as_generator(self.random_state)
        graph = data.layout.graph
        summed = graph if data.is_by_family else _summed_graph(data.layout)
        rows = data.rows if data.is_by_family else data.rows.merged()
        factors = None if self.class_weight is None else class_factors(self.class_weight, rows, data.layout)
        if factors is not None:
            rows = replace(rows, weights=rows.weights * factors(rows.signs))
        if not rows.weights.any():
            raise InputError("class_weight leaves every row a weight of zero. Give some label a weight.")
        unit = weight_unit(rows.weights)
        rows = rows.in_units_of(unit)
        given = None if regularization is None else in_units(regularization, unit)
        solver = self._solver(unit, int(rng.integers(2**31)), deadline.part(TRAINING_SHARE))
        folds = Folds(rows.in_memory(), rng, deadline)
        if data.is_by_family:
            trained = FamilyFit(graph, solver, bool(self.fit_intercept), tol).train(folds, given)
        else:
            pose = partial(Likelihood.of, graph=graph, summed=summed, fit_intercept=bool(self.fit_intercept))
            trained = WholeFit(folds, pose, solver, tol, factors).train(
                rows, given, None if summed is graph else summed
            )
        crf = trained.predictor
        assert isinstance(crf, CRFPredictor)
        solution = deadline.noted_in(in_weights(crf.solution, unit))
        regularization = regularization or unit * crf.regularization
        return trained._replace(predictor=replace(crf, solution=solution, regularization=regularization))

    def _can_fit_by_family(self) -> bool:
        return self.class_weight is None

    def _solver(self, unit: float, seed: int, deadline: Deadline) -> Solver:
        callback = self.callback
        if callback is not None and not callable(callback):
            raise InputError(f"callback must be a function of one Progress; got {callback!r}.")
        return Solver(
            max_iter=as_count(self.max_iter, "max_iter"),
            deadline=deadline,
            callback=None if callback is None else lambda progress: callback(progress_in_weights(progress, unit)),
            verbose=self.verbose,
            seed=seed,
        )

    def _read_chunks(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if self.graph is None or self.on_conflict != "raise":
            raise InputError(
                "A fit on a Dask array needs a graph and on_conflict='raise'. Change those settings, or pass "
                "X.compute()."
            )
        return in_chunks(X, y, sample_weight, self.graph)


def _summed_graph(layout: Layout) -> LabelGraph:
    """The graph whose legal sets the likelihood sums over."""
    graph = layout.graph
    if not layout.multilabel:
        return graph.with_exactly_one(np.eye(len(graph)))
    return part_with_warning(graph, stacklevel=5)
