"""What every estimator settles on training rows that it has not learnt from.

`folds` holds them out. Three steps follow: `walk` chooses λ unless it is given, `calibration` turns scores into the
potentials of equation (2), and `decision` chooses how probabilities become labels.
"""
