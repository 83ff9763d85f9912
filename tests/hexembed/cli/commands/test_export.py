"""hexembed export."""

import sys

import pytest


@pytest.mark.onnx
def test_a_saved_model_becomes_an_onnx_file(run, folder):
    import onnxruntime

    assert "Wrote text.onnx" in run("export text.model -o text.onnx").stderr
    session = onnxruntime.InferenceSession(folder / "text.onnx")
    assert [port.name for port in session.get_inputs() + session.get_outputs()] == ["X", "labels", "probabilities"]
    assert "not proved" in run("export unconstrained.model -o other.onnx", code=2).stderr


def test_the_model_is_not_overwritten(run):
    assert "would destroy the input" in run("export text.model -o text.model", code=2).stderr


def test_the_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install 'hexembed[onnx]'" in run("export text.model -o text.onnx", code=2).stderr
