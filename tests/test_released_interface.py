"""A program written against release 0.1.0 keeps working. Names, parameters and flags may be added, but not taken."""

import dataclasses
import json
from importlib import import_module
from pathlib import Path

import pytest

from tests.fixtures import interface

RELEASED = json.loads((Path(__file__).parent / "fixtures" / "release" / "interface.json").read_text())
#: The defaults that CHANGELOG.md says have changed.
RELEASED["commands"]["plot"]["options"]["--kind"]["default"] = None


def assert_takes_the_same_calls(released, present):
    """Released parameters keep their names, places and defaults, and new ones are optional."""
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(present)}
    for place, (name, kind, default) in enumerate(released):
        new_place, new_kind, new_default = by_name.pop(name)
        assert new_kind in (kind, "POSITIONAL_OR_KEYWORD"), name
        assert kind == "KEYWORD_ONLY" or new_place == place, name
        assert default in (None, new_default), name
    assert not [name for name, (_, kind, default) in by_name.items() if default is None and "VAR_" not in kind]


@pytest.mark.parametrize("path", RELEASED["names"])
def test_a_released_name_is_still_there_and_takes_the_same_calls(path):
    home, _, name = path.rpartition(".")
    value, released = getattr(import_module(home), name), RELEASED["names"][path]
    present = interface.describe(value)
    assert released.get("values", {}).items() <= present.get("values", {}).items()
    assert set(released.get("bases", ())) <= set(present.get("bases", ()))
    assert_takes_the_same_calls(released.get("parameters", []), present.get("parameters", []))
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for member, parameters in released.get("members", {}).items():
        assert member in fields or hasattr(value, member)
        if parameters is not None:
            assert_takes_the_same_calls(parameters, interface.parameters(getattr(value, member)))


def test_the_imports_that_the_docs_taught():
    from hexembed.files import read_dataset

    from hexembed import LabelGraph
    from hexembed.data.dataset import read_dataset as moved
    from hexmodel.inference import legal_sets

    assert read_dataset is moved
    assert len(legal_sets(LabelGraph(["siamese", "cat"], implies=[("siamese", "cat")]))) == 3


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_released_command_takes_the_same_flags(command):
    released, present = RELEASED["commands"][command], interface.commands()[command]
    count = len(released["arguments"])
    assert present["arguments"][:count] == released["arguments"]
    for spelling, option in released["options"].items():
        now = present["options"].pop(spelling)
        assert set(option["choices"]) <= set(now["choices"]), spelling
        assert now | {"choices": None} == option | {"choices": None}, spelling
    assert not any(added["required"] for added in [*present["arguments"][count:], *present["options"].values()])


@pytest.mark.parametrize(
    "changed",
    [
        lambda a, *, c=1: None,
        lambda b, a, *, c=1: None,
        lambda a, *, b, c=1: None,
        lambda a, b, *, c=2: None,
        lambda a, b, *, c=1, d: None,
    ],
)
def test_a_change_that_breaks_a_call_is_noticed(changed):
    released = interface.parameters(lambda a, b, *, c=1: None)
    assert_takes_the_same_calls(released, interface.parameters(lambda a, b=0, *, d=2, c=1: None))
    with pytest.raises((AssertionError, KeyError)):
        assert_takes_the_same_calls(released, interface.parameters(changed))
