"""Tests that need an extra which `make test` does not install."""

import re

import pytest

#: The marker of each such extra, and the package that it brings.
PACKAGES = {"torch": "torch", "text": "sentence_transformers", "onnx": "onnxruntime"}
_SIGNS = {
    "torch": r"\btorch\b|hexembed\.nn|NeuralClassifier|--method neural",
    "text": r"sentence_transformers|text_model|--text-model",
    "onnx": r"onnx|hexembed export",
}


def marks_for(code):
    """The markers of the extras that a piece of example code uses."""
    return [getattr(pytest.mark, extra) for extra, sign in _SIGNS.items() if re.search(sign, code)]
