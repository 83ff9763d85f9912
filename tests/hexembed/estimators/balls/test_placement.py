"""New balls among old ones: by hand on a line, and for any graph."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hexembed import LabelGraph, ScoreModel, TangentConstraints, repair, verify
from hexembed.estimators.balls.placement import Placement
from hexembed.estimators.unseen import relatives_of
from hexmodel.graph import rules_of
from hexmodel.graph.toy_graphs import animal_graph
from tests.problems import generators, graphs


def settled(graph, centers, gamma, is_new, margin=0.0, make_room=False):
    margins = np.full(len(graph), margin)
    placement = Placement(
        rules=rules_of(graph),
        centers=np.array(centers, dtype=float),
        gamma=np.array(gamma, dtype=float),
        is_new=np.array(is_new, dtype=bool),
        outer_margins=margins,
        inner_margins=margins,
        make_room=make_room,
    )
    placement.settle()
    model = ScoreModel(np.eye(placement.centers.shape[1]), placement.centers, placement.gamma)
    assert verify(model, graph, margin=margin)
    return model


def intervals(model):
    return model.centers + np.sqrt(model.gamma)[:, None] * [-1, 1]


CHILD = LabelGraph(["parent", "sibling", "new"], implies=[("sibling", "parent"), ("new", "parent")])
RIVAL = LabelGraph(CHILD.labels, implies=CHILD.implies, excludes=[("sibling", "new")])
PARENT = LabelGraph(["a", "b", "c", "new"], implies=[("a", "new"), ("b", "new")], excludes=[("c", "new")])


def test_a_ball_that_fits_is_left_as_it_was_wished():
    assert intervals(settled(RIVAL, [[0], [-2], [2]], [16, 1, 1], [0, 0, 1]))[2].tolist() == [1, 3]


def test_a_ball_fills_a_gap_that_is_too_small_for_it():
    model = settled(RIVAL, [[0], [0], [3]], [16, 9, 4], [0, 0, 1])
    assert intervals(model)[2] == pytest.approx([3, 4], abs=1e-5)


def test_with_a_margin_the_gap_lies_between_the_rings():
    model = settled(RIVAL, [[0], [0], [6]], [101, 15, 25], [0, 0, 1], margin=1.0)
    assert (model.centers[2, 0], model.gamma[2]) == pytest.approx((7, 3**2 - 1), abs=1e-4)  # from 4 to 10


@pytest.mark.parametrize("center", [[9, 0], [1, 0]], ids=["outside its parent", "at its rival's centre"])
def test_a_centre_that_has_no_room_is_moved(center):
    model = settled(RIVAL, [[0, 0], [1, 0], center], [36, 4, 1], [0, 0, 1])
    assert model.gamma[2] > 0.25


def test_a_rival_that_fills_the_parent_leaves_an_empty_ball():
    assert settled(RIVAL, [[0], [0], [1]], [4, 4, 1], [0, 0, 1]).gamma[2] < 0


def test_two_new_rivals_share_their_overlap():
    graph = LabelGraph(["old", "left", "right"], excludes=[("left", "right")])
    _, left, right = intervals(settled(graph, [[0], [-1], [1]], [1, 4, 4], [0, 1, 1]))
    assert [left[1], right[0]] == pytest.approx([0, 0], abs=1e-5)


def test_an_old_rival_gives_way_if_asked():
    _, sibling, new = intervals(settled(RIVAL, [[0], [-1], [1]], [100, 4, 4], [0, 0, 1], make_room=True))
    assert [*sibling, new[0]] == pytest.approx([-3, 0, 0], abs=1e-5)


def test_a_new_parent_grows_to_hold_its_children():
    model = settled(PARENT, [[-2], [2], [9], [0]], [1, 1, 1, 1], [0, 0, 0, 1])
    assert intervals(model)[3] == pytest.approx([-3, 3], abs=1e-4)
    assert model.gamma[:3].tolist() == [1, 1, 1]


def test_a_child_that_no_parent_can_hold_keeps_the_part_that_fits():
    model = settled(PARENT, [[-2], [2], [3.5], [0]], [1, 1, 1, 1], [0, 0, 0, 1])
    assert intervals(model)[:3] == pytest.approx(np.array([[-3, -1], [1, 2.5], [2.5, 4.5]]), abs=1e-4)


def test_relatives_are_siblings_of_the_same_kind_or_else_the_nearest_in_depth():
    graph = animal_graph()

    def relatives(label, without=()):
        trained = ~np.isin(graph.labels, [label, *without])
        return [graph.labels[k] for k in relatives_of(graph.labels.index(label), graph, trained)]

    assert relatives("lynx") == ["siamese"]
    assert relatives("lynx", without=["siamese"]) == ["poodle"]
    assert relatives("lynx", without=["siamese", "poodle"]) == ["bird"]
    assert relatives("cat") == ["pet", "dog"]


@pytest.mark.slow
@given(
    st.booleans(),
    graphs(),
    generators,
    st.integers(0, 3),
    st.sampled_from([0.0, 1.0]),
    st.sampled_from([1e-4, 1.0, 3.0, 1e4]),
)
def test_any_graph_is_proved_and_only_labels_in_the_way_change(make_room, graph, rng, rank, margin, scale):
    is_new = rng.random(len(graph)) < 0.4
    is_new[rng.integers(len(graph))] = False
    old = np.flatnonzero(~is_new).tolist()
    implies, excludes = (
        [pair for pair in pairs if not is_new[list(pair)].any()] for pairs in (graph.implies, graph.excludes)
    )
    centers = scale * rng.normal(size=(len(graph), rank))
    gamma = scale**2 * rng.uniform(0, 4, len(graph)) * 4.0 ** (2 - rules_of(graph).depths)
    trained = ScoreModel(np.eye(rank), centers[old], gamma[old])
    seen = LabelGraph(old, implies=implies, excludes=excludes)
    gamma[old] = repair(trained, seen, TangentConstraints(margin=margin)).gamma

    model = settled(graph, centers, gamma, is_new, margin, make_room)

    rules = rules_of(graph)
    rivals = rules.ancestors @ (rules.excluded @ (rules.ancestors.T @ is_new))
    untouched = ~(rules.ancestors @ is_new) & ~(rivals & make_room)
    assert_array_equal(model.centers[untouched], centers[untouched])
    assert_array_equal(model.gamma[untouched], gamma[untouched])
    X = 3 * scale * rng.normal(size=(200, rank))
    assert (model.predict(X) <= ScoreModel(model.U, centers, gamma).predict(X))[:, old].all()
