"""From scores to probabilities that agree with the decisions and with the graph."""
