import numpy as np
from scipy.optimize import rosen, rosen_der

from scalable.lbfgs import descend


def test_lbfgs_solves_the_rosenbrock_function():
    for count, step in enumerate(descend(lambda x: (rosen(x), rosen_der(x)), np.zeros(10), lambda g: g)):
        if step.value < 1e-16 or count == 150:
            break
    np.testing.assert_allclose(step.point, 1, atol=1e-6)
