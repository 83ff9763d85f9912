"""Data sets and label graphs in files."""

from hexembed.files.dataset import Dataset, read_dataset
from hexembed.files.graphs import read_graph, write_graph

__all__ = ["Dataset", "read_dataset", "read_graph", "write_graph"]
