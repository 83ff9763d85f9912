"""The conditional random field of equation (2), with linear scores."""

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.crf.fitting import FamilyFit, WholeFit
from hexembed.estimators.crf.solver import Likelihood, Solver
from hexembed.estimators.deadline import REMEDIES, Deadline, FitWarning
from hexembed.estimators.decision import Trained
from hexembed.estimators.fitted.predictors import CRFPredictor, CRFSolution
from hexembed.estimators.fitted.record import FittedAttribute, fitted_of, set_record
from hexembed.estimators.held_out import Folds, as_regularization
from hexembed.estimators.inputs.rows import Rows, in_units, in_weights, weight_unit
from hexembed.estimators.inputs.training_set import Layout, TrainingSet, in_chunks
from hexembed.estimators.unseen import with_new_weights
from hexembed.io.source import level_of_caller
from hexmodel.arrays import Floats, Matrix, as_count, as_generator, as_number, is_dask
from hexmodel.errors import InputError, did_you_mean
from hexmodel.graph import LabelGraph, rules_of
from hexmodel.inference.crf import part_with_warning
from hexmodel.solution import Progress, Status
from hexmodel.targets import Signs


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
    by_family : "auto" or bool, default "auto"
        Whether each family of a taxonomy gets a model of its own, learnt from the rows of its parent. That is another
        model, and needs far less memory. "auto" fits so from 1,000 labels on, if rows × labels is over 50,000,000 and
        the graph and the rows allow it (docs/large-label-sets.md).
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
        The linear scores, which `decision_function` gives calibrated. After a fit by family, `coef_` is sparse.
    by_family_ : bool
        Whether the fit was by family.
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
        by_family: bool | str = "auto",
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
        self.by_family = by_family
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
        self._fit(X, y, sample_weight, partial(self._train, Deadline(self.time_limit, self.callback)))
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
        factors = None if self.class_weight is None else _class_factors(self.class_weight, rows, data.layout)
        if factors is not None:
            rows = rows.reweighted(rows.weights * factors(rows.signs))
        if not rows.weights.any():
            raise InputError("class_weight leaves every row a weight of zero. Give some label a weight.")
        unit = weight_unit(rows.weights)
        rows = rows.in_units_of(unit)
        given = None if regularization is None else in_units(regularization, unit)
        max_iter = as_count(self.max_iter, "max_iter")
        solver = Solver(
            max_iter=max_iter, deadline=deadline, unit=unit, verbose=self.verbose, seed=int(rng.integers(2**31))
        )
        folds = Folds(rows.in_memory(), rng, deadline)
        if data.is_by_family:
            trained = FamilyFit(folds, graph, solver, bool(self.fit_intercept), tol).train(given)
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

    def _obstacle_to_families(self) -> str | None:
        return None if self.class_weight is None else "class_weight"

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
    return part_with_warning(graph, stacklevel=level_of_caller())


def _class_factors(class_weight: Any, rows: Rows, layout: Layout) -> Callable[[Any], Floats]:
    """Return the function from targets to factors. With one class a row, or one path, they are scikit-learn's."""
    if isinstance(class_weight, Mapping):
        return partial(_by_row, partial(_products, _label_weights(class_weight, layout)))
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise InputError(
            f"class_weight must be None, 'balanced' or a dict from labels to weights; got {class_weight!r}."
        )
    classes_of = partial(_classes, rules_of(layout.graph).ancestors)
    totals = np.asarray(rows.weights @ _chunkwise(classes_of, rows.signs, len(layout.graph) + 1))
    shares = np.divide(totals.sum() / np.count_nonzero(totals), totals, out=np.zeros_like(totals), where=totals > 0)
    return partial(_by_row, lambda signs: classes_of(signs) @ shares)


def _label_weights(class_weight: Mapping[Any, Any], layout: Layout) -> Floats:
    column = {name: k for k, name in enumerate(layout.label_names)}
    weights = np.ones(len(column))
    for name, weight in class_weight.items():
        if name not in column:
            raise InputError(f"class_weight names the unknown label {name!r}{did_you_mean(name, column)}. Correct it.")
        weights[column[name]] = as_number(weight, f"The class_weight of {name!r}", allow_zero=True)
    return weights


def _products(weights: Floats, signs: Signs) -> Floats:
    """The product of the weights of each row's true labels."""
    return np.where(signs > 0, weights, 1).prod(axis=1)


def _classes(ancestors: Matrix, signs: Signs) -> Floats:
    """Share each row equally among its deepest true labels. A last column holds the rows that have none."""
    true = signs > 0
    deepest = true.astype(np.int32) @ ancestors == 1
    members = np.column_stack([deepest & true, ~true.any(axis=1)])
    return members / members.sum(axis=1, keepdims=True)


def _by_row(function: Callable[[Signs], Floats], signs: Any) -> Floats:
    return np.asarray(_chunkwise(lambda chunk: function(chunk)[:, None], signs, 1))[:, 0]


def _chunkwise(function: Callable[[Signs], Floats], signs: Any, width: int) -> Any:
    if not is_dask(signs):
        return function(signs)
    from hexmodel.arrays import map_rows

    return map_rows(function, signs, width)
