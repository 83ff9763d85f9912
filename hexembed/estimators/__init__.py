"""The scikit-learn estimators."""

from hexembed.estimators.classifier import HexClassifier
from hexembed.estimators.inference import InferenceClassifier

__all__ = ["HexClassifier", "InferenceClassifier"]
