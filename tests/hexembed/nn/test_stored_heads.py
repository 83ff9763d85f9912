"""A head that was stored gives the same answers, however it is loaded, or else it is refused."""

import json
import warnings
from copy import deepcopy

import joblib
import numpy as np
import pytest
from hypothesis import given, settings

from hexembed import LabelGraph, LabelGraphError, verify
from hexmodel.inference import crf
from tests.hexembed.decisions.graphs import seeds, tangle, tree

torch = pytest.importorskip("torch")

from hexembed.nn import BallHead, CRFHead  # noqa: E402
from tests.fixtures.heads.make import FEATURES, FOLDER, GRAPH, answers, new_heads  # noqa: E402

#: Its group is too large to be held as pairs.
CROWD = LabelGraph(range(42), implies=[(k, 0) for k in range(2, 42)], excludes=[range(2, 42), (0, 1)])

pytestmark = pytest.mark.filterwarnings("ignore:The stored head has its labels in another order")
both_heads = pytest.mark.parametrize("kind", [CRFHead, BallHead])
both_fixtures = pytest.mark.parametrize("name", ["crf", "balls"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def changed(graph, **changes):
    parts = {"labels": graph.labels, "implies": graph.implies, "excludes": graph.excludes, "clauses": graph.clauses}
    return LabelGraph(**(parts | changes))


def backwards(graph):
    return changed(graph, labels=graph.labels[::-1])


def assert_same_by_name(head, original):
    columns = [head.graph.labels.index(label) for label in original.graph.labels]
    found = {key: values[:, columns] for key, values in answers(head).items()}
    torch.testing.assert_close(found, answers(original))


def assert_as_released(head, name):
    recorded = json.loads((FOLDER / f"{name}.json").read_text())
    torch.testing.assert_close(answers(head), {key: torch.tensor(values) for key, values in recorded.items()})


@both_fixtures
def test_the_state_dict_of_a_release_loads(name):
    head = new_heads()[name]
    head.load_state_dict(torch.load(FOLDER / f"{name}.pt", weights_only=True), strict=True)
    assert_as_released(head, name)


@both_fixtures
def test_the_pickle_of_a_release_opens_and_can_be_stored_anew(name):
    head = joblib.load(FOLDER / f"{name}.joblib")
    assert_as_released(head, name)
    fresh = new_heads()[name]
    fresh.load_state_dict(head.float().state_dict())
    assert_as_released(fresh, name)


@both_fixtures
def test_a_record_that_was_stored_still_finds_its_labels(name):
    original = new_heads()[name]
    stored = torch.load(FOLDER / f"{name}.pt", weights_only=True)
    original.load_state_dict(stored)
    head = BallHead(backwards(GRAPH), 3, rank=2) if name == "balls" else CRFHead(backwards(GRAPH), 3)
    head.load_state_dict(stored | {"_extra_state": torch.load(FOLDER / "record.pt", weights_only=True)})
    assert_same_by_name(head, original)


@both_heads
@given(seeds)
@settings(max_examples=20)
def test_labels_in_another_order_keep_their_answers(kind, seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    graph = CROWD if seed % 7 == 0 else tangle(rng, n_clauses=rng.integers(3)) if seed % 2 else tree(rng)
    original = last = kind(graph, 3)
    for _ in range(2):
        head = kind(changed(graph, labels=[graph.labels[k] for k in rng.permutation(len(graph))]), 3)
        head.load_state_dict(last.state_dict())
        assert_same_by_name(head, original)
        last = head


@both_heads
def test_another_order_is_told_and_the_stored_weights_stay_as_they_were(kind):
    original, head = (torch.nn.Sequential(kind(graph, 3)) for graph in (GRAPH, backwards(GRAPH)))
    stored = deepcopy(original.state_dict())
    with pytest.warns(UserWarning, match="another order.*start a new optimiser"):
        head.load_state_dict(stored)
    assert_same_by_name(head[0], original[0])
    torch.testing.assert_close(stored, original.state_dict())
    with warnings.catch_warnings(action="error"):
        original.load_state_dict(stored)


@both_heads
def test_a_part_of_the_rows_is_not_reordered_without_the_rest(kind):
    stored = kind(GRAPH, 3).state_dict()
    part = {key: values for key, values in stored.items() if not key.endswith(("bias", "radii"))}
    with pytest.raises(LabelGraphError, match="order of training"):
        kind(backwards(GRAPH), 3).load_state_dict(part, strict=False)


def test_from_paths_of_the_same_rows_reversed():
    rows = ["pets > cats", "home > garden", "pets > dogs"]
    original, head = (CRFHead(LabelGraph.from_paths(paths), 3) for paths in (rows, rows[::-1]))
    head.load_state_dict(original.state_dict())
    assert head.graph.labels != original.graph.labels
    assert_same_by_name(head, original)


def test_each_heads_own_methods_follow_the_order():
    balls, original = BallHead(backwards(GRAPH), 3), BallHead(GRAPH, 3)
    balls.load_state_dict(original.state_dict())
    np.testing.assert_allclose(balls.score_model().centers[::-1], original.score_model().centers)
    assert verify(balls.score_model(), balls.graph)

    rotated = changed(GRAPH, labels=[*GRAPH.labels[1:], GRAPH.labels[0]])
    crf, original = CRFHead(rotated, 3), CRFHead(GRAPH, 3)
    crf.load_state_dict(original.state_dict())
    for head in crf, original:
        head.start_from(head.graph.close(head.graph.encode([["siamese"], ["cat"], ["dog", "toy"], []])))
    assert_same_by_name(crf, original)


@both_heads
def test_weights_with_no_record_are_taken_row_by_row_and_no_weights_change_nothing(kind):
    original, other, head = kind(GRAPH, 3), kind(backwards(GRAPH), 3), kind(backwards(GRAPH), 3)
    head.load_state_dict(original.state_dict())
    head.load_state_dict({}, strict=False)
    assert_same_by_name(head, original)
    head.load_state_dict(dict(other.named_parameters()))
    assert_same_by_name(head, other)


@both_heads
@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (changed(GRAPH, labels=[*GRAPH.labels[:-1], "game"]), "has no label 'game'"),
        (changed(GRAPH, labels=GRAPH.labels[:-1]), "has 5 labels, and this graph has 4"),
        (changed(GRAPH, implies=[*GRAPH.implies, ("toy", "animal")]), "other rules for 'toy'"),
        (changed(GRAPH, excludes=[*GRAPH.excludes, ("toy", "dog")]), "other rules for 'dog'"),
        (changed(GRAPH, clauses=[]), "other rules for 'cat'"),
    ],
)
def test_another_graph_is_refused(kind, graph, message):
    with pytest.raises(LabelGraphError, match=f"{message}.*graph that it was trained under"):
        kind(graph, 3).load_state_dict(kind(GRAPH, 3).state_dict(), strict=False)


@both_heads
def test_rules_that_follow_from_the_others_make_no_other_graph(kind):
    original, head = kind(GRAPH, 3), kind(GRAPH.densest(), 3)
    head.load_state_dict(original.state_dict())
    torch.testing.assert_close(head(FEATURES), original(FEATURES))


def test_a_head_with_no_layer_refuses_another_order():
    with pytest.raises(LabelGraphError, match="has 'toy' in column 4, and this graph in column 0"):
        CRFHead(backwards(GRAPH)).load_state_dict(CRFHead(GRAPH).state_dict())


@pytest.mark.filterwarnings("ignore:The graph .* is too tangled")
def test_an_order_in_which_another_part_is_summed_is_refused(monkeypatch):
    monkeypatch.setattr(crf, "_TANGLE", 0)
    monkeypatch.setattr(crf, "_TANGLE_PER_LABEL", 0)
    graph = LabelGraph(range(6), implies=[(2, 0), (2, 1), (3, 2)], excludes=[(0, 4), (4, 5), (5, 1)])
    with pytest.raises(LabelGraphError, match="sums over another part"):
        CRFHead(backwards(graph), 3).load_state_dict(CRFHead(graph, 3).state_dict())


@both_heads
@pytest.mark.parametrize("change", [torch.Tensor.bfloat16, lambda values: 0.999 * values + 0.001 * values])
def test_a_state_dict_may_be_cast_or_averaged(kind, change):
    original, head = kind(GRAPH, 3).bfloat16().float(), kind(backwards(GRAPH), 3)
    head.load_state_dict({key: change(values) for key, values in original.state_dict().items()})
    assert_same_by_name(head, original)


@both_heads
@pytest.mark.parametrize("assign", [False, True])
def test_a_head_that_was_built_on_the_meta_device_loads(kind, assign):
    original = kind(GRAPH, 3)
    with torch.device("meta"):
        head = kind(backwards(GRAPH), 3)
    if not assign:
        head.to_empty(device="cpu")
    head.load_state_dict(original.state_dict(), assign=assign)
    assert_same_by_name(head, original)


@both_heads
def test_an_empty_head_is_reset_to_a_new_one(kind):
    head = kind(GRAPH, 3).to("meta").to_empty(device="cpu")
    torch.manual_seed(1)
    head.reset_parameters()
    torch.manual_seed(1)
    assert_same_by_name(head, kind(GRAPH, 3))


def pretrained_class(make_head):
    from transformers import PreTrainedConfig, PreTrainedModel

    class Model(PreTrainedModel):
        config_class = PreTrainedConfig

        def __init__(self, config):
            super().__init__(config)
            self.body = torch.nn.Linear(3, 3)
            self.head = make_head()
            self.post_init()

        def _init_weights(self, module):
            super()._init_weights(module)
            if isinstance(module, BallHead):
                module.reset_parameters()

    return Model


def save_pretrained(head, folder):
    model = pretrained_class(lambda: None)
    model = model(model.config_class())
    model.head = head
    model.save_pretrained(folder)


@pytest.mark.text
@both_heads
def test_from_pretrained(kind, tmp_path):
    from safetensors.torch import load_file

    original = kind(GRAPH, 3)
    save_pretrained(original, tmp_path)
    assert_same_by_name(pretrained_class(lambda: kind(GRAPH, 3)).from_pretrained(tmp_path).head, original)
    reordered = pretrained_class(lambda: kind(backwards(GRAPH), 3))
    with pytest.raises(LabelGraphError, match=r"order of training.*load_state_dict"):
        reordered.from_pretrained(tmp_path)
    model = reordered(reordered.config_class())
    model.load_state_dict(load_file(tmp_path / "model.safetensors"))
    assert_same_by_name(model.head, original)
    with pytest.raises(LabelGraphError, match="other rules"):
        pretrained_class(lambda: kind(changed(GRAPH, clauses=[]), 3)).from_pretrained(tmp_path)


@pytest.mark.text
@both_fixtures
def test_from_pretrained_reads_the_weights_of_a_release(name, tmp_path):
    from safetensors.torch import save_file

    save_pretrained(None, tmp_path)
    weights = torch.load(FOLDER / f"{name}.pt", weights_only=True)
    save_file({f"head.{key}": values for key, values in weights.items()}, tmp_path / "model.safetensors")
    assert_as_released(pretrained_class(lambda: new_heads()[name]).from_pretrained(tmp_path).head, name)


@pytest.mark.text
def test_balls_that_a_checkpoint_lacks_start_as_new_ones(tmp_path):
    save_pretrained(None, tmp_path)
    head = pretrained_class(lambda: BallHead(GRAPH, 3)).from_pretrained(tmp_path).head
    assert head.temperature == 1
    assert torch.equal(head.balls.radii, BallHead(GRAPH, 3).balls.radii)
    assert verify(head.score_model(), GRAPH)
