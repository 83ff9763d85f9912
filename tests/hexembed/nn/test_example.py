"""The fine-tuning example learns, and its saved model is the one that was trained."""

import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.slow
@pytest.mark.text
def test_an_encoder_is_fine_tuned_saved_and_loaded():
    pytest.importorskip("accelerate")
    result = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "fine_tune.py"), run_name="__main__")
    assert result["predicted"] == [["pets", "cats"], ["pets", "dogs"], ["food", "fruit"], ["food", "drinks"]]
    torch.testing.assert_close(result["scores"], result["model"].eval()(**result["batch"])["logits"])
