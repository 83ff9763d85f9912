"""The fine-tuning example gives the answer that docs/networks.md states."""

import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.slow
def test_both_heads_learn_and_keep_the_rules(capsys):
    result = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "fine_tune.py"), run_name="__main__")
    assert result["reports"]["CRFHead"].exact_match > 0.93
    assert result["reports"]["BallHead"].average_precision > 0.9
    assert result["proof"]
    assert capsys.readouterr().out.count("and 0 rows break a rule") == 2
