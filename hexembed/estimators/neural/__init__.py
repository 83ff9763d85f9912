"""`NeuralClassifier`: a multilayer perceptron under a head of `hexembed.nn`. Only its training needs PyTorch."""
