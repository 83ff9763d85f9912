"""The paper's equation (2) with linear scores: the classifier, its likelihood, and how that is maximised."""
