"""A file whose checksum holds is still refused if any part of its record is wrong."""

import numpy as np
import pytest

from hexembed import InputError, load, save
from hexembed.saving.container import read_container, write_container
from tests.fixtures.answers import FIXTURES

#: Between them, these have every class of record that a file can hold.
MODELS = (
    *("balls_label_features", "balls_clauses", "wrapped_multiclass", "wrapped_by_family", "wrapped_tangled"),
    *("inference", "crf_default", "crf_by_family", "crf_large_group", "neural_balls", "neural_tangled"),
)


@pytest.fixture
def saved(tmp_path):
    """Return the record and the arrays of a released model, in the present format."""

    def saved(name):
        save(load(FIXTURES / "release2" / f"{name}.model"), tmp_path / "model")
        return read_container(tmp_path / "model")[1:]

    return saved


@pytest.fixture
def assert_refused(tmp_path):
    def assert_refused(record, arrays, cause=""):
        write_container(tmp_path / "changed", record, arrays)
        with pytest.raises(InputError, match=f"changed: .*damaged.*{cause}"):
            load(tmp_path / "changed")

    return assert_refused


def fields_in(tree):
    """Every (record, field) in a tree. Of the settings it takes only the graph, and of a list the first item."""
    if isinstance(tree, list) and tree:
        yield from fields_in(tree[0])
    for name, value in tree.items() if isinstance(tree, dict) else ():
        if name == "settings":
            yield from fields_in(value["graph"])
        else:
            yield tree, name
            yield from fields_in(value)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_an_array_that_is_missing_misshapen_or_not_finite(saved, assert_refused, name):
    record, arrays = saved(name)
    for path, array in arrays.items():
        assert_refused(record, {other: arrays[other] for other in arrays if other != path})
        assert_refused(record, arrays | {path: array[None]})
        if array.size and array.dtype.kind == "f":
            assert_refused(record, arrays | {path: array * np.nan})
        # Only these may have any length.
        if len(array) and not path.endswith(("implications", "exclusions", "ends")):
            assert_refused(record, arrays | {path: array[1:]})


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_field_of_the_wrong_type(saved, assert_refused, name):
    record, arrays = saved(name)
    for part, field in list(fields_in(record["classifier"])):
        right, part[field] = part[field], {"x": 1}
        assert_refused(record, arrays)
        part[field] = right


@pytest.mark.parametrize(
    ("name", "field"),
    [
        *(("wrapped_multiclass", field) for field in ("labels", "ends", "slopes", "slope", "frequencies")),
        *(("crf_by_family", field) for field in ("implications", "indices", "starts")),
        ("neural_balls", "scale"),
    ],
)
def test_numbers_out_of_range(saved, assert_refused, name, field):
    record, arrays = saved(name)
    paths = [path for path in arrays if path.endswith(f".{field}")]
    assert paths
    for path in paths:
        assert_refused(record, arrays | {path: -1 - arrays[path]}, field)


def test_a_stretch_of_families_that_is_not_positive(saved, assert_refused):
    record, arrays = saved("crf_by_family")
    record["classifier"]["fitted"]["predictor"]["scorer"]["stretch"] = 0.0
    assert_refused(record, arrays, "stretch")


@pytest.mark.parametrize(
    "clauses",
    [[[[], [-1]]], [[[], [70]]], [[[0]]], [[[], [True]]], [[[], []]], [[[0], []]], [[[0], [0]]], None],
)
def test_clauses_that_are_wrong_or_contradict(saved, assert_refused, clauses):
    record, arrays = saved("inference_clauses")
    record["classifier"]["fitted"]["settings"]["graph"]["clauses"] = clauses
    assert_refused(record, arrays)


@pytest.mark.parametrize("rule", ["implications", "exclusions"])
def test_a_rule_between_a_label_and_itself(saved, assert_refused, rule):
    record, arrays = saved("inference")
    assert_refused(record, arrays | {f"classifier.fitted.settings.graph.{rule}": np.array([[1, 1]])})


def test_a_cycle(saved, assert_refused):
    record, arrays = saved("inference")
    pairs = arrays[path := "classifier.fitted.settings.graph.implications"]
    assert_refused(record, arrays | {path: np.vstack([pairs, pairs[:1, ::-1]])}, "cycle")


@pytest.mark.parametrize("estimator", [{"class": "eval"}, {"class": "Status", "value": "optimal"}])
def test_a_wrapped_estimator_that_is_no_linear_classifier(saved, assert_refused, estimator):
    record, arrays = saved("inference")
    record["classifier"]["fitted"]["settings"]["estimator"] = estimator
    assert_refused(record, arrays)
