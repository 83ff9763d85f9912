"""Save a fitted model in one file that holds no code, and load it with its guarantee proved again."""

from hexembed.saving.model_file import classifier_of, load, load_unproved, prove, save

__all__ = ["classifier_of", "load", "load_unproved", "prove", "save"]
