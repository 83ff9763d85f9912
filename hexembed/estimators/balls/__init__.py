"""How a `HexClassifier` gets its balls: by solving, by imitating a classifier, or by placing new ones."""
