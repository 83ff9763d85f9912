"""Fit a large taxonomy a family at a time, each from the rows of its parent and the features that those have."""
