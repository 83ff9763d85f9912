"""The classifier whose predictions obey a label graph for every input."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from hexembed.estimators.auto_regularization import Choice, choose_settings, mean_point, stretched
from hexembed.estimators.base import GraphClassifier
from hexembed.estimators.probabilities.calibration import MARGIN_SLOPE, Link, fit_link
from hexembed.estimators.probabilities.coherence import below_ancestors, on_side, reconciled
from hexembed.estimators.rows import Rows
from hexembed.estimators.training import Trainer
from hexembed.estimators.wrapping.imitation import imitation_rows, trusted_labels, votes
from hexembed.estimators.wrapping.scorers import Scorer, fit_wrapped
from hexmodel.arrays import Floats, Ints, as_generator, as_number, is_dask
from hexmodel.balls.model import ScoreModel, ball_scores
from hexmodel.constraints import as_constraints
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph
from hexmodel.inference import map_inference
from hexmodel.problem import Problem, program_of
from hexmodel.rows.targets import as_indicators
from hexmodel.solution import Progress


class HexClassifier(GraphClassifier):
    """Multilabel classification under implications and exclusions, by thresholding each label alone.

    Each label is a ball in an embedding space. Training nests and separates the balls as the graph says, so no
    input can get a prediction that breaks a rule.

    Parameters
    ----------
    graph : LabelGraph, optional
        None means no rules. With one class a row in y, it is then an ordinary classifier.
    loss : {"smooth_hinge", "hinge", "logistic", "separation_ranking", "structured_hinge"}
    constraints : "tangent", "paper", TangentConstraints, PaperConstraints or None
        None makes no promise. With the structured hinge, such a model predicts by inference.
    regularization : float or "auto", default 1
        λ, against a loss that is summed over rows. "auto" chooses it, and `stretch_`, on held-out training rows.
        Behind an `estimator` the balls only imitate, and "auto" means 1.
    fit_intercept : bool, default True
    solver : {"scalable", "exact"}
    tol : float, default 1e-2
        The gap to certify.
    tighten : int, default 3
        At most this many further solves, each with the tangent constraints moved to fit the last.
    estimator : scikit-learn classifier, optional
        Binary or natively multilabel. It is fitted first, and its decisions are the features of the balls,
        which learn to repeat them where they obey the graph and to mend them where they do not.
    on_conflict : {"raise", "drop"}
        What to do with training rows that break an exclusion. Dropping them warns.
    max_iter : int
        A limit for each solve.
    time_limit : float, optional
        Seconds, for all the solves together. Fitting `estimator` does not count.
    n_jobs : int, optional
        How many labels of `estimator`, or folds of "auto", to fit at once.
    random_state : int, default 0
        Seeds the solver and the choice of held-out rows, but not `estimator`.
    callback : callable, optional
        Called with the scalable solver's progress after each round. Return True to stop with the best model so far.
    verbose : bool, default False
        Whether to show progress on standard error.

    Attributes
    ----------
    graph_ : LabelGraph
    solution_ : Solution
        The last solve's model and certificate. Its status is OPTIMAL only if nothing cut the fit short.
    regularization_ : float
        The λ of that solve.
    stretch_ : float
        1, unless "auto" found that held-out rows gain from spreading the embedding about its mean by this factor.
    model_ : ScoreModel
        What predicts: ``solution_.model``, with its embedding stretched by `stretch_`. The balls are the same.
    label_frequencies_ : ndarray of shape (n_labels,)
        How often each label is true in training: the `baseline` of `hexembed.metrics.evaluate`.
    estimator_ : object or None
        The fitted `estimator`. Its ``scores(X)`` has one column for each label.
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

    def __init__(
        self,
        graph: LabelGraph | None = None,
        *,
        loss: str = "smooth_hinge",
        constraints: Any = "tangent",
        regularization: float | str = 1.0,
        fit_intercept: bool = True,
        solver: str = "scalable",
        tol: float = 1e-2,
        tighten: int = 3,
        estimator: Any = None,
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
        self.constraints = constraints
        self.regularization = regularization
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.tighten = tighten
        self.estimator = estimator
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
        """
        rng = as_generator(self.random_state)
        trainer = self._trainer(seed=int(rng.integers(2**31)))
        if is_dask(X):
            self._fit_chunks(X, y, sample_weight, trainer)
            trainer.warn_if_short(self.solution_)
            return self
        rows = self._training_rows(X, y, sample_weight)
        self._pose(Rows(np.ones((1, 1)), rows.signs[:1], np.ones(1)), 1.0)  # refuse bad settings before the work
        self.estimator_: Scorer | None = None
        if self.estimator is None:
            rows = rows.merged()
            self._fit_balls(rows, trainer, rng)
            self.link_ = self._fit_link(self.solution_.model, rows, trainer)
        else:
            self.estimator_, link = fit_wrapped(self.estimator, rows, self.graph_, self.n_jobs, rng)
            scored = replace(rows, X=self.estimator_.scores(rows.X))
            self._trusted = trusted_labels(scored, self.graph_)
            self._fit_balls(imitation_rows(scored, self.graph_, self._trusted), trainer, rng)
            self.link_ = link
        trainer.warn_if_short(self.solution_)
        return self

    @property
    def n_iter_(self) -> int:
        """The iterations of the last solve."""
        return self.solution_.history[-1].iteration

    def _fit_balls(self, rows: Rows, trainer: Trainer, rng: np.random.Generator) -> None:
        if not isinstance(self.regularization, str):
            choice = Choice(float(self.regularization))
        elif self.estimator is None:
            choice = choose_settings(rows, self._pose, trainer, self.n_jobs, rng)
        else:
            choice = Choice(1.0)
        solution = trainer.train(self._pose(rows, choice.regularization), choice.start)
        self.solution_ = replace(solution, _multipliers=None)
        self.regularization_, self.stretch_ = choice.regularization, choice.stretch
        self._pivot = mean_point(solution.model, rows)
        self.model_ = stretched(solution.model, self._pivot, self.stretch_)

    def _fit_chunks(self, X: Any, y: Any, sample_weight: Any, trainer: Trainer) -> None:
        from hexembed.estimators.chunks import closed_targets, embedded_sample

        self.__dict__.pop("link_", None)
        self.__dict__.pop("feature_names_in_", None)
        plain = self.estimator is None and self.on_conflict == "raise" and self.graph is not None
        if not plain or isinstance(self.regularization, str):
            raise InputError(
                "A fit on a Dask array needs a graph, a number as regularization, no estimator and "
                "on_conflict='raise'. Change those settings, or pass X.compute()."
            )
        self.graph_ = cast(LabelGraph, self.graph)
        problem = self._problem(X, closed_targets(y, self.graph_), sample_weight, self.regularization)
        self.solution_ = replace(trainer.train(problem), _multipliers=None)
        self.model_, self._pivot = self.solution_.model, np.zeros(self.solution_.rank)
        self.regularization_, self.stretch_, self.estimator_ = float(self.regularization), 1.0, None
        self.n_features_in_, self.classes_, self.multilabel_ = X.shape[1], np.arange(len(self.graph_)), True
        true, false = program_of(problem).counts
        self.label_frequencies_ = np.divide(true, true + false, out=np.zeros_like(true), where=true > 0)
        self.link_ = self._fit_link(*embedded_sample(problem, self.model_), trainer)

    def _fit_link(self, model: ScoreModel, rows: Rows, trainer: Trainer) -> Link:
        return fit_link(model, rows, 1.0 if self.loss == "logistic" else MARGIN_SLOPE, hurry=bool(trainer.stopped))

    def _trainer(self, seed: int) -> Trainer:
        if not isinstance(self.regularization, str):
            as_number(self.regularization, "regularization")
        elif self.regularization != "auto":
            raise InputError(f"regularization must be a number above 0, or 'auto'; got {self.regularization!r}.")
        return Trainer(
            solver=self.solver,
            tol=self.tol,
            rounds=self.tighten,
            max_iter=self.max_iter,
            time_limit=self.time_limit,
            seed=seed,
            callback=self.callback,
            verbose=self.verbose,
        )

    def _pose(self, rows: Rows, regularization: float) -> Problem:
        weights = None if (rows.weights == 1).all() else rows.weights
        return self._problem(rows.X, as_indicators(rows.signs), weights, regularization)

    def _problem(self, X: Any, Y: Any, sample_weight: Any, regularization: float) -> Problem:
        return Problem(
            X,
            Y,
            self.graph_,
            loss=self.loss,
            constraints=as_constraints(self.constraints),
            regularization=regularization,
            fit_intercept=self.fit_intercept,
            sample_weight=sample_weight,
        )

    def _needs_inference(self) -> bool:
        return self.loss == "structured_hinge" and not self.solution_.constrained

    def _ball_decisions(self, features: Any) -> Ints:
        if self._needs_inference():
            return map_inference(self.model_.scores(features), self.graph_)
        return self.model_.predict(features)

    def _ball_features(self, X: Any) -> Any:
        return X if self.estimator_ is None else votes(self.estimator_.scores(X), self.graph_, self._trusted)

    def _decide(self, X: Any) -> Ints:
        return self._ball_decisions(self._ball_features(X))

    def _scores(self, X: Any) -> Floats:
        # Behind a classifier the balls see only its decisions, so their own scores would rank poorly.
        return self.model_.scores(X) if self.estimator_ is None else self._log_odds(X)

    def _log_odds(self, X: Any) -> Floats:
        if self.estimator_ is None:
            mu = self.model_.embed(X)
            scores = ball_scores(mu, self.model_.centers, self.model_.gamma)
            decisions = map_inference(scores, self.graph_) if self._needs_inference() else scores
            log_odds = on_side(self.link_(scores, mu), decisions > 0)
        else:
            scores = self.estimator_.scores(X)
            decisions = self._ball_decisions(votes(scores, self.graph_, self._trusted))
            log_odds = on_side(reconciled(self.link_(scores), self.graph_), decisions > 0)
        consistent = self.solution_.constrained or self._needs_inference()
        return below_ancestors(log_odds, self.graph_) if consistent else log_odds
