"""The check of coherent probabilities passes, and notices when they are not."""

import numpy as np
from scipy.special import expit

from hexmodel.graph import LabelGraph
from validation.cases.catalogue import Catalogue
from validation.checks import coherence
from validation.report import Verdict

GRAPH = LabelGraph(["pet", "cat", "dog", "bird"], implies=[("cat", "pet")], excludes=[("cat", "dog", "bird")])


def verdicts():
    catalogue = Catalogue(GRAPH, 0, thorough=False)
    catalogue.trained = []
    return [finding.verdict for finding in coherence.judge_coherence(catalogue)]


def test_the_claims_pass_and_the_controls_are_caught():
    assert verdicts() == [Verdict.PASSED, Verdict.CAUGHT, Verdict.CAUGHT, Verdict.PASSED, Verdict.CAUGHT]


def test_wrong_logits_and_probabilities_that_change_side_fail(monkeypatch):
    monkeypatch.setattr(coherence, "ball_probabilities", lambda logits, graph: expit(logits) / 3)
    assert verdicts()[3] is Verdict.FAILED
    monkeypatch.setattr(coherence, "signed_distances", lambda model, X: np.cbrt(model.scores(X)))
    assert verdicts()[0] is Verdict.FAILED
