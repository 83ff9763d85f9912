"""The classifier whose predictions obey a label graph for every input."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

from hexembed.estimators.balls.fitting import BallFit
from hexembed.estimators.balls.training import Trainer
from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.calibration import Distribution, warn_if_partial
from hexembed.estimators.deadline import Deadline
from hexembed.estimators.fitted.record import FittedAttribute, fitted_of, set_record
from hexembed.estimators.held_out import as_regularization
from hexembed.estimators.inputs.training_set import TrainingSet, in_chunks
from hexembed.estimators.unseen import SETTINGS_BY_LABEL, extended
from hexmodel.arrays import as_generator
from hexmodel.balls.model import ScoreModel
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.margins import Margin
from hexmodel.solution import Progress, Solution


class HexClassifier(GraphClassifier):
    """Multilabel classification under implications and exclusions, by thresholding each label alone.

    Each label is a ball in an embedding space. Training nests and separates the balls as the graph says, so no
    input can get a prediction that breaks one. No balls can keep a clause such as "exactly one", so a row whose
    thresholded labels break a clause gets the likeliest legal set instead.

    Parameters
    ----------
    graph : LabelGraph, optional
        None means no rules. With one class a row in y, it is then an ordinary classifier.
    loss : {"smooth_hinge", "hinge", "logistic", "separation_ranking", "structured_hinge", "crf"} or Loss
        What training minimises. The last two need inference in training.
    loss_margin : float or Margins, default 1
        How far on the right side of 0 the loss wants each score. It has no effect on a wrapped `estimator`.
    constraints : "tangent", "paper", a ConstraintFamily such as TangentConstraints(...), or None
        None makes no promise. With the structured hinge, such a model predicts by inference.
    regularization : float or "auto", default 1
        λ, against a loss that is summed over rows. "auto" chooses it, and `stretch_`, on held-out training rows.
        Behind an `estimator` the balls only learn to repeat its decisions, and "auto" means 1.
    fit_intercept : bool, default True
        Whether the embedding has an offset.
    label_features : array of shape (n_labels, n_label_features), DataFrame or dict, optional
        ψ for each label, of which its ball's centre is a linear function. A DataFrame's index, or a dict's keys, are
        matched to the labels' names. They let `with_labels` score unseen labels, and do not go with `estimator`.
    solver : {"scalable", "exact"}
        The low-rank method, or the whole semidefinite program, which suits only small problems.
    tol : float, default 1e-2
        The gap to certify.
    tighten : int, default 3
        At most this many further solves, each with the tangent constraints moved to fit the last.
    estimator : scikit-learn classifier, optional
        Binary or natively multilabel. It is fitted first. Its decisions stand where they obey the graph, and
        elsewhere they are the features of the balls, which mend them. A `FrozenEstimator` is used as
        it is, and may also be a classifier of leaves, paths or levels.
    multiclass : bool, default False
        Whether to fit `estimator` to one class a row, its deepest label, and not to every label.
    by_family : "auto" or bool, default "auto"
        Whether to fit a linear `estimator` to each family of a taxonomy, as for `CRFClassifier`.
    precision : float, optional
        Back off just so far that on held-out training rows this share of the answers is right, at every level.
    exactly_one : bool, default False
        As for `CRFClassifier`. The paper's model has only the rules that it is given.
    on_conflict : {"raise", "drop"}
        What to do with training rows that break an exclusion or a clause. Dropping them warns.
    max_iter : int
        A limit for each solve.
    time_limit : float, optional
        Seconds for the whole of `fit`, calibration included. `estimator` can be stopped only between labels.
    n_jobs : int, optional
        How many labels of `estimator`, or folds of "auto", to fit at once.
    random_state : int, default 0
        Seeds the solver and the choice of held-out rows, but not `estimator`.
    callback : callable, optional
        Called with the scalable solver's progress after each round; its ``model`` is the best of that solve so far.
        Return True to stop there.
    verbose : bool, default False
        Whether to show progress on standard error.

    Attributes
    ----------
    graph_ : LabelGraph
    solution_ : Solution
        The last solve's model and certificate. Its status is OPTIMAL only if nothing cut the fit short.
    regularization_ : float
        The λ of that solve. It is 0 if the balls behind an `estimator` could be written down.
    stretch_ : float
        1, unless "auto" found that held-out rows gain from spreading the embedding about its mean by this factor.
    model_ : ScoreModel
        What predicts: ``solution_.model``, with its embedding stretched by `stretch_`. The balls are the same.
    back_off_ : float or None
        What `predict` backs off at to reach `precision`.
    label_frequencies_ : ndarray of shape (n_labels,)
        How often each label is true in training: the `baseline` of `hexembed.metrics.evaluate`.
    estimator_ : object or None
        The fitted `estimator`. Its ``scores(X)`` has one column for each label.
    by_family_ : bool
        Whether it was fitted to each family.
    link_ : Link
        What turns scores into log-odds.
    classes_ : ndarray of shape (n_labels,)
        The column numbers, or the classes if `multilabel_` is false.
    multilabel_ : bool
        False only after a fit with no graph and one class a row.

    Examples
    --------
    >>> graph = LabelGraph(["siamese", "cat", "dog"], implies=[("siamese", "cat")], excludes=[("cat", "dog")])
    >>> clf = HexClassifier(graph, regularization=0.01).fit([[0], [1], [5]], ["siamese", "cat", "dog"])
    >>> clf.predict_labels([[0], [5]])
    [['siamese', 'cat'], ['dog']]
    """

    solution_ = FittedAttribute[Solution]("predictor.solution")
    model_ = FittedAttribute[ScoreModel]("predictor.model")
    regularization_ = FittedAttribute[float]("predictor.regularization")
    stretch_ = FittedAttribute[float]("predictor.stretch")
    _distribution = FittedAttribute[Distribution | None]("predictor.distribution")

    #: For pickles of release 0.1.0, which has no such settings.
    loss_margin: Margin = 1.0
    multiclass = False
    label_features = None

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        loss: str = "smooth_hinge",
        loss_margin: Margin = 1.0,
        constraints: Any = "tangent",
        regularization: float | str = 1.0,
        fit_intercept: bool = True,
        label_features: Any = None,
        solver: str = "scalable",
        tol: float = 1e-2,
        tighten: int = 3,
        estimator: Any = None,
        multiclass: bool = False,
        by_family: bool | str = "auto",
        precision: float | None = None,
        exactly_one: bool = False,
        on_conflict: str = "raise",
        max_iter: int = 20_000,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        callback: Callable[[Progress], bool | None] | None = None,
        verbose: bool = False,
    ) -> None:
        self.graph = graph
        self.loss = loss
        self.loss_margin = loss_margin
        self.constraints = constraints
        self.regularization = regularization
        self.fit_intercept = fit_intercept
        self.label_features = label_features
        self.solver = solver
        self.tol = tol
        self.tighten = tighten
        self.estimator = estimator
        self.multiclass = multiclass
        self.by_family = by_family
        self.precision = precision
        self.exactly_one = exactly_one
        self.on_conflict = on_conflict
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.callback = callback
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the balls, after the wrapped classifier if there is one.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            With `estimator`, whatever that takes. Without one, X may be a Dask array, and then so may y.
        y : indicator matrix, lists of label names, or one name a row
            Indicators are 0 and 1, booleans or ±1: dense, sparse, or a DataFrame matched by column name.
            Implied labels are added. NaN means unknown and costs nothing.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 stands for a repeated row. Scaling the weights and `regularization` together changes nothing.
        """
        rng = as_generator(self.random_state)
        trainer = Trainer(
            solver=self.solver,
            tol=self.tol,
            rounds=self.tighten,
            max_iter=self.max_iter,
            seed=int(rng.integers(2**31)),
            verbose=self.verbose,
            deadline=Deadline(self.time_limit, self.callback),
        )
        fit = BallFit(
            loss=self.loss,
            loss_margin=self.loss_margin,
            constraints=self.constraints,
            regularization=as_regularization(self.regularization),
            fit_intercept=self.fit_intercept,
            label_features=self.label_features,
            estimator=self.estimator,
            multiclass=self.multiclass,
            n_jobs=self.n_jobs,
            trainer=trainer,
            rng=rng,
        )
        self._fit(X, y, sample_weight, fit.on_features if self.estimator is None else fit.behind_classifier)
        fit.warn(self.graph_)
        warn_if_partial(self._distribution, self.graph_)
        return self

    def with_labels(self, graph: LabelGraph, label_features: Any, *, make_room: bool = False) -> Self:
        """Return a fitted classifier that also scores labels unseen in training. This one stays as it is.

        A new label's ball lies where its features put it and is as large as its relatives', as nearly as the rules
        allow, so `verify` proves the larger graph. The old balls change only if no ball is found that holds them for a
        new parent. That warns, and so does a new ball that is empty or was pushed off its place.

        Parameters
        ----------
        graph : LabelGraph
            The trained labels and the new ones, in any order, with all the rules.
        label_features : array, DataFrame or dict
            ψ for each new label, or for every label. An array's rows follow ``graph.labels``.
        make_room : bool, default False
            Whether old balls shrink to share the room with a new label that excludes them and is no deeper.

        Returns
        -------
        HexClassifier
            Its ``solution_`` has the model with all the balls, and the objective and bound of the training.

        Raises
        ------
        InputError
            If the fit had no `label_features`, or the balls do not keep a new rule between two trained labels.
        """
        fitted = extended(fitted_of(self), graph, label_features, make_room=bool(make_room))
        larger = copy(self).set_params(**{name: fitted.settings[name] for name in SETTINGS_BY_LABEL})
        set_record(larger, fitted)
        warn_if_partial(larger._distribution, larger.graph_)
        return larger

    @property
    def n_iter_(self) -> int:
        """The iterations of the last solve."""
        return self.solution_.history[-1].iteration

    def _read_chunks(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        needs_memory = self.estimator is not None or self.on_conflict != "raise" or self.regularization == "auto"
        if needs_memory or self.graph is None or self.precision is not None:
            raise InputError(
                "A fit on a Dask array needs a graph, a number as regularization, no estimator, no precision and "
                "on_conflict='raise'. Change those settings, or pass X.compute()."
            )
        return in_chunks(X, y, sample_weight, self.graph)
