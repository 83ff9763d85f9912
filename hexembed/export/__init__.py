"""Write a fitted model as an ONNX file.

A function here that is named like one of the fitted record's, or of `decisions`, is that function in ONNX.
"""

from importlib.util import find_spec
from typing import Any

from hexmodel.files import FilePath


def export_onnx(model: Any, path: FilePath) -> None:
    """Write a fitted model as an ONNX file, which predicts with onnxruntime alone. It needs the extra ``onnx``.

    The input "X" has a row for each sample: float64, or strings if the encoder has categories or text. The outputs are
    "labels" and "probabilities", as from `predict` and `predict_proba`. The metadata has the names and the rules.

    Parameters
    ----------
    model : HexClassifier, CRFClassifier, InferenceClassifier, NeuralClassifier or Pipeline
        A classifier alone, or behind a `FeatureEncoder`. It may wrap a linear classifier.
    path : str or path-like

    Raises
    ------
    InputError
        If the model cannot be exported exactly, or the path cannot be written.
    SolverError
        If the file disagrees with the model on some made-up rows. Nothing is then written.
    """
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise ImportError("Exporting a model needs an extra: pip install 'hexembed[onnx]'.")
    from hexembed.export.onnx_file import write

    write(model, path)
