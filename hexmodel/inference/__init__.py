"""Exact MAP inference: the legal label set with the highest total score."""

from hexmodel.inference.dispatch import METHODS, map_inference
from hexmodel.inference.enumeration import legal_sets

__all__ = ["METHODS", "legal_sets", "map_inference"]
