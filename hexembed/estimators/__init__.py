"""The scikit-learn estimators."""

from hexembed.estimators.classifier import HexClassifier

__all__ = ["HexClassifier"]
