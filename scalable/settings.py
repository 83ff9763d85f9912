"""The constants of the outer loop, in five records. They affect speed, and never whether a result is right."""

from typing import NamedTuple


class Stopping(NamedTuple):
    """When a solve ends, other than by its gap or its limits."""

    #: It gives up after this many rounds in which the estimated gap has not fallen below the given share of its best.
    patience: int = 60
    progress: float = 0.95
    #: A provisional solve may end at this multiple of `tol`, up to this gap. The model is far nearer than the bound.
    rough_multiple: float = 20
    roughest_gap: float = 0.2
    #: Up to this side of θ, a solve that is stuck at its rank can afford to go on at a higher one.
    side_to_escape: int = 400
    #: Finishing, by an assessment and an eigenvalue test, is taken to cost this many assessments.
    assessments_to_finish: float = 2
    #: At most this share of a time limit is set aside for that, and it may run over by the second share.
    most_reserve: float = 0.5
    grace: float = 0.1
    #: Until one has been timed, an assessment is taken to cost this many times the setting up of the solve.
    first_assessment: float = 3


class Rounds(NamedTuple):
    """How long a round minimises, and under what penalties."""

    #: Rounds start at the first of these lengths, grow by half up to the second, and by a tenth up to the third.
    first_length: int = 20
    long: int = 100
    longest: int = 400
    #: A round that ends by itself within this many iterations had an easy minimisation.
    easy: int = 15
    loosest_accuracy: float = 1e-2
    #: The dual part of the gap dominates at the first of these multiples of the primal part, and then overwhelms it.
    dominates: float = 3
    overwhelms: float = 30
    #: The penalties stay within these multiples of the first ones.
    lowest_level: float = 1e-3
    highest_level: float = 1e6
    #: Under Newton's method they change by this factor, upwards while the primal part is above this share of `tol`.
    newton_factor: float = 4.0
    primal_share: float = 0.4
    #: There they also follow an objective that is below the first share of all the weight, down to the second.
    small_objective: float = 1e-1
    least_unit: float = 1e-12


class Bounding(NamedTuple):
    """When an estimate of the bound is put to the costly eigenvalue test."""

    #: It is once the estimated gap is this share of `tol`. The rest is room for the test.
    worth_testing: float = 0.9
    #: The test is given this share of the room that is left. The more it has, the sooner it ends.
    test_room: float = 0.9
    #: Failing that room, it may add this share to the estimated gap.
    loose_test: float = 1 / 20


class Ranks(NamedTuple):
    """How B gets its columns, and loses them."""

    first: int = 24
    #: A random start has these root mean squares: of the centres' coordinates, and of the length of μ.
    center_size: float = 0.1
    embedding_size: float = 0.3
    #: A column shorter than this share of the longest is dropped.
    negligible: float = 1e-8
    #: At least this many directions are sought outside B, and more as B widens.
    fewest_directions: int = 4
    #: The next search starts from those that were negative and this many more, and seeks at most twice as many.
    spare_guesses: int = 4
    #: They are sought by iteration only in a space this many times as large as their number.
    room_to_iterate: int = 5
    #: A direction is missing if its eigenvalue is below −tol by the first share, and below the lowest by the second.
    of_tol: float = 1 / 4
    of_lowest: float = 1 / 5
    #: The lowest within the span of B is noise. To be below it by this multiple does in place of the second share.
    of_inside: float = 10
    #: While Z/λ + I is this far below 0 within the span of B, most of them are noise, and only the fewest count.
    rough: float = 1.0
    #: New columns are shortened by this factor, in squared length, at most this many times.
    backtrack: float = 6
    most_backtracks: int = 40
    #: Leaving short columns out of a model may cost this share of `tol`.
    trim_cost: float = 1 / 100
    #: They are tried if their part of λ tr θ is within this multiple of that cost.
    trim_candidates: float = 10


class Accelerations(NamedTuple):
    """Where each acceleration applies. `benchmarks.ablation` measures what it gains."""

    #: After this many iterations a small problem goes on by Newton's method, if a step takes few multiplications.
    newton_after: int = 300
    newton_work: float = 2e9
    #: The loss's slopes go through the chain rule as a sparse matrix, if at most this share of them is not zero.
    sparse_slopes: float = 1 / 12
    #: Under a smooth loss, it has a barrier from this many labels on, which may cost this share of `tol`.
    barrier_labels: int = 200
    barrier_share: float = 0.5
    #: It lifts no eigenvalue of Z + λI by more than this share of λ.
    most_lift: float = 0.3
    #: A large problem takes steps in a subspace from this many features for each column of B.
    features_per_column: int = 8
    #: If it carries on from a solution it has about its rank, so its rounds start this long, under higher penalties.
    resumed_length: int = 35
    resumed_level: float = 4.0
    #: It starts in single precision, unless λ or the weights are further than this factor from 1.
    single_range: float = 1e12
    #: It goes on in double once a step expects less than this share of the value.
    single_resolves: float = 1e-7
    #: In a large exclusive group each label keeps this many of its tightest pairs, beside those with a multiplier.
    tightest_per_label: int = 8
    #: The last round's tightest stay too, this many times the labels, or balls would drift back into them.
    kept_per_label: int = 32


STOPPING = Stopping()
ROUNDS = Rounds()
BOUNDING = Bounding()
RANKS = Ranks()
ACCELERATIONS = Accelerations()
