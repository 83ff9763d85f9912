"""What `fit` is given, checked and read once: features, targets and weights."""
