"""Lemmas 1 and 2: the quadratic form in θ equals the distance form."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hexmodel.arrays import Floats, as_count, squared_norms
from hexmodel.balls.model import ScoreModel, rounding_unit, squared_distances
from hexmodel.errors import InputError
from validation.checks.conditions import numbers
from validation.report import Evidence, Finding, Report, control, judge

#: θ is formed for at most this many of a model's features, and as many of its labels.
MAX_SIDE = 200


def check_lemmas(model: ScoreModel | None = None, *, seed: int = 0) -> Report:
    """Check that the quadratic forms (7) and (8) equal the distance forms of Lemma 1, (9) and (10).

    Parameters
    ----------
    model : ScoreModel, optional
        Its `theta` is compared with its `scores`, at random inputs. By default, random θ ⪰ 0 are factored,
        with label features, and an indefinite θ is the control.
    seed : int, default 0
    """
    rng = np.random.default_rng(as_count(seed, "seed", least=0))
    if model is None:
        return Report(tuple(judge_lemmas(rng)), f"Seed {seed}: random matrices theta of every rank.")
    if not isinstance(model, ScoreModel):
        raise InputError(f"Expected a ScoreModel, got {type(model).__name__}. Pass solution.model, or nothing.")
    features, labels = (rng.permutation(len(part))[:MAX_SIDE] for part in (model.U, model.gamma))
    part = ScoreModel(model.U[features], model.centers[labels], model.gamma[labels], offset=model.offset)
    scope = f"Seed {seed}: {len(features):,} features and {len(labels):,} labels of {model}."
    return Report(tuple(_findings([(part.theta(), part, np.eye(len(labels)))], rng)), scope)


def judge_lemmas(rng: np.random.Generator) -> list[Finding]:
    """Try the lemmas on random θ ⪰ 0, and on an indefinite one."""
    return [*_findings([_random_case(rng) for _ in range(100)], rng), control("an indefinite theta", _indefinite(rng))]


def quadratic_scores(theta: Floats, gamma: Floats, X: Floats, psi: Floats) -> Floats:
    """Return γ − (xᵀPx − 2xᵀAψ + ψᵀQψ), equation (8), for any symmetric θ."""
    n = X.shape[1]
    P = theta[:n, :n]
    A = theta[:n, n:]
    Q = theta[n:, n:]
    return gamma - (((X @ P) * X).sum(axis=1, keepdims=True) - 2 * X @ A @ psi.T + ((psi @ Q) * psi).sum(axis=1))


def _findings(cases: list[tuple[Floats, ScoreModel, Floats]], rng: np.random.Generator) -> list[Finding]:
    without_gamma = ((theta, replace(model, gamma=0 * model.gamma), psi) for theta, model, psi in cases)
    claims = {
        "Lemma 1: form (7) is a squared distance": (_scores(*case, rng) for case in without_gamma),
        "Lemma 2: form (8) equals (9)": (_scores(*case, rng) for case in cases),
        "Lemma 2: distances between centres (10)": (_distances(*case) for case in cases),
    }
    return [judge(claim, evidence, may_be_vacuous=len(cases) == 1) for claim, evidence in claims.items()]


def _random_case(rng: np.random.Generator) -> tuple[Floats, ScoreModel, Floats]:
    n_features, n_labels, n_label_features = rng.integers(2, 7, size=3)
    side = n_features + 1 + n_label_features
    B = rng.normal(size=(side, rng.integers(1, side + 1)))
    psi = rng.normal(size=(n_labels, n_label_features))
    theta = rng.lognormal(0, 3) * B @ B.T
    return theta, _factored(theta, rng.normal(size=n_labels), psi), psi


def _factored(theta: Floats, gamma: Floats, psi: Floats) -> ScoreModel:
    """The model of θ's positive part. Its rows are the features, the constant, then the label features."""
    eigenvalues, vectors = np.linalg.eigh(theta)
    U, V = np.split(vectors * np.sqrt(np.maximum(eigenvalues, 0)), [len(theta) - psi.shape[1]])
    return ScoreModel(U[:-1], psi @ V, gamma, offset=U[-1], V=V)


def _indefinite(rng: np.random.Generator) -> Iterator[Evidence]:
    """The bilinear score 2xψ, with P = Q = 0."""
    theta = np.array([[0, 0, 1.0], [0, 0, 0], [1, 0, 0]])
    psi = np.eye(1)
    found = _scores(theta, _factored(theta, np.zeros(1), psi), psi, rng)
    yield replace(found, example=f"P = Q = 0 and A = 1, against the nearest semidefinite theta: {found.example}")


def _scores(theta: Floats, model: ScoreModel, psi: Floats, rng: np.random.Generator) -> Evidence:
    """Rounding in a form zᵀθz, or in factoring θ, is at most a few times side · eps · ‖θ‖ ‖z‖²."""
    X = rng.normal(size=(20, len(model.U))) * rng.lognormal(0, 2, (20, 1))
    inputs = X if model.offset is None else np.column_stack([X, np.ones(len(X))])
    quadratic = quadratic_scores(theta, model.gamma, inputs, psi)
    distance = model.scores(X)
    sizes = np.abs(model.gamma) + np.linalg.norm(theta) * (squared_norms(inputs)[:, None] + squared_norms(psi))
    errors = np.abs(quadratic - distance) / np.where(sizes > 0, sizes, 1)
    row, k = np.unravel_index(errors.argmax(), errors.shape)
    example = (
        f"at x = {numbers(X[row])} the quadratic form gives {quadratic[row, k]:.6g} "
        f"and the distance form {distance[row, k]:.6g}."
    )
    nontrivial = int((distance != model.gamma).sum())
    return Evidence(errors.size, nontrivial, errors.max(), rounding_unit(len(theta) + model.rank), example)


def _distances(theta: Floats, model: ScoreModel, psi: Floats) -> Evidence:
    Q = theta[-psi.shape[1] :, -psi.shape[1] :]
    i, j = np.triu_indices(len(psi))
    products = psi @ Q @ psi.T
    lengths = squared_norms(psi)
    quadratic = products[i, i] - products[i, j] - products[j, i] + products[j, j]
    distance = squared_distances(model.centers, i, j)
    errors = np.abs(quadratic - distance) / ((np.linalg.norm(theta) or 1) * (lengths[i] + lengths[j]))
    k = errors.argmax()
    example = f"Q gives {quadratic[k]:.6g} for two centres whose squared distance is {distance[k]:.6g}."
    nontrivial = int((distance > 0).sum())
    return Evidence(len(i), nontrivial, errors.max(), rounding_unit(len(theta) + model.rank), example)
