"""From a model's outputs, or a table of anyone's, to decisions that obey the graph."""
