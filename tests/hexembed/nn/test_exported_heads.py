"""The heads through `torch.export` and both ONNX exporters."""

import numpy as np
import pytest

from hexembed import InputError, LabelGraph, load_animals
from hexmodel.inference import crf

torch = pytest.importorskip("torch", minversion="2.8")

from hexembed.nn import BallHead, CRFHead  # noqa: E402

GRAPH = load_animals().graph
WITH_CLAUSE = LabelGraph(GRAPH.labels, implies=GRAPH.implies, excludes=GRAPH.excludes, clauses=[([], ["animal"])])
ANY_BATCH = ({0: torch.export.Dim("rows")},)


class Answers(torch.nn.Module):
    def __init__(self, head):
        super().__init__()
        self.head = head

    def forward(self, features):
        scores = self.head(features)
        return self.head.predict(scores), self.head.marginals(scores)


class Predicted(Answers):
    def forward(self, scores):
        return self.head.predict(scores)


@pytest.fixture(params=["crf", "crf over a part", "balls", "balls with a clause"])
def head(request, monkeypatch):
    torch.manual_seed(0)
    if request.param == "crf over a part":
        monkeypatch.setattr(crf, "_TANGLE", 0)
        monkeypatch.setattr(crf, "_TANGLE_PER_LABEL", 0)
        with pytest.warns(UserWarning, match="too tangled"):
            return CRFHead(WITH_CLAUSE, 2)
    if request.param == "crf":
        return CRFHead(WITH_CLAUSE, 2)
    return BallHead(GRAPH if request.param == "balls" else WITH_CLAUSE, 2, rank=2)


def features(n_rows):
    return 10 * torch.randn(n_rows, 2)


@pytest.mark.slow
def test_an_exported_program_answers_any_number_of_rows(head):
    model = Answers(head).eval()
    program = torch.export.export(model, (features(3),), dynamic_shapes=ANY_BATCH).module()
    for X in features(1), features(500):
        torch.testing.assert_close(program(X), model(X))
    assert len(model(X)[0].unique(dim=0)) > 2


@pytest.mark.slow
def test_an_exported_program_obeys_the_rules_for_any_scores(head):
    values = torch.tensor([0, 1, -1, 3e38, torch.inf, -torch.inf, torch.nan])
    scores = values[torch.randint(len(values), (500, len(GRAPH)))]
    program = torch.export.export(Predicted(head), (scores[:3].clone(),), dynamic_shapes=ANY_BATCH).module()
    assert not head.graph.violations(program(scores).numpy()).any()


@pytest.mark.slow
@pytest.mark.onnx
def test_the_onnx_file_agrees_on_several_threads(head, tmp_path):
    assert_onnx_agrees(head, tmp_path)


@pytest.mark.slow
@pytest.mark.onnx
@pytest.mark.parametrize("kind", [BallHead, CRFHead])
@pytest.mark.parametrize("rules", [{}, {"implies": [(0, 1)]}, {"excludes": [range(40)]}], ids=["none", "tree", "group"])
def test_a_graph_may_lack_any_kind_of_rule(kind, rules, tmp_path):
    torch.manual_seed(0)
    assert_onnx_agrees(kind(LabelGraph(range(41), **rules), 2), tmp_path)


def assert_onnx_agrees(head, tmp_path):
    pytest.importorskip("onnxscript")
    import onnxruntime

    model = Answers(head).eval()
    torch.onnx.export(model, (features(3),), tmp_path / "head.onnx", dynamic_shapes=ANY_BATCH, dynamo=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(tmp_path / "head.onnx", options)
    for X in features(1), features(20_000):
        labels, marginals = session.run(None, {"features": X.numpy()})
        np.testing.assert_array_equal(labels, model(X)[0])
        np.testing.assert_allclose(marginals, model(X)[1].detach(), atol=1e-5)


@pytest.mark.onnx
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_the_older_exporter_is_refused(head, tmp_path):
    with pytest.raises(InputError, match="dynamo=True"):
        torch.onnx.export(Answers(head), (features(3),), tmp_path / "head.onnx", dynamo=False)
