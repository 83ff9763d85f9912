import pytest

from hexembed.io.wording import options_as_flags, setting


@pytest.mark.parametrize(
    ("value", "flag"), [(True, "--graph-header"), (False, "--no-graph-header"), ("a b", "--graph-header 'a b'")]
)
def test_a_setting_is_written_as_it_must_be_typed(value, flag):
    assert setting("graph_header", value) == f"graph_header={value!r}"
    with options_as_flags():
        assert setting("graph_header", value) == flag
