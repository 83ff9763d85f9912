"""The scikit-learn estimators."""

from hexembed.estimators.classifier import HexClassifier
from hexembed.estimators.crf.classifier import CRFClassifier
from hexembed.estimators.inference import InferenceClassifier
from hexembed.estimators.neural.classifier import NeuralClassifier

__all__ = ["CRFClassifier", "HexClassifier", "InferenceClassifier", "NeuralClassifier"]
