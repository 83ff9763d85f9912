"""What ``hexembed verify`` says of unproved rules: the inputs that break them, and what those are inputs of."""

from enum import StrEnum
from typing import Any

import numpy as np

from hexembed.estimators.fitted.predictors import BallPredictor
from hexembed.estimators.pipeline import feature_names_of
from hexembed.features.encoder import encoding_of
from hexembed.features.encoding import NumericColumns
from hexembed.saving import classifier_of
from hexmodel.arrays import Floats
from hexmodel.balls.proof import Proof, rules_text
from hexmodel.balls.witnesses import Witness, rule_text
from hexmodel.errors import abridged, counted

#: The text shows this many witnesses. The JSON has them all.
_MAX_SHOWN = 5
#: A row stands for a witness if it changes neither score by more than this share, and so neither sign.
_ROUND_TRIP = 1e-9


class Space(StrEnum):
    """What the x of a witness is."""

    ROW = "row"
    ENCODED = "encoded"
    VOTES = "votes"


def of_unproved(model: Any, balls: BallPredictor, proof: Proof) -> tuple[str, dict[str, Any]]:
    """Return the witnesses and the rules that have none: in words, and for a JSON report."""
    records = _Records(model, balls)
    witnesses = [records.of(witness) for witness in proof.witnesses]
    lines = []
    if witnesses:
        illegal = sum(witness["illegal"] for witness in witnesses)
        lines.append(f"Witnesses for {counted(len(witnesses), 'rule')}; the balls give illegal labels at {illegal:,}.")
        shown = sorted(witnesses, key=lambda witness: not witness["illegal"])[:_MAX_SHOWN]
        lines += [line for witness in shown for line in _lines(witness)]
        lines += dict.fromkeys(records.meaning(witness["space"]) for witness in shown)
        if balls.method.by_inference or proof.decoded:
            which = "every row" if balls.method.by_inference else "a row that breaks a clause"
            lines.append(f"The decoder acts after the balls, and gives {which} legal labels.")
        lines.append("--json has every witness in full.")
    if proof.unreached:
        lines.append(f"No input reaches the overlap, in floating point, of {rules_text(proof.unreached)}.")
    if proof.borderline:
        lines.append(f"Rounding leaves it open whether an input breaks {rules_text(proof.borderline)}.")
    return "\n".join(lines), {"witnesses": witnesses, "unreached": proof.unreached, "borderline": proof.borderline}


class _Records:
    """Writes witnesses as rows that the model can be given, where that is possible, and else as the balls see them."""

    def __init__(self, model: Any, balls: BallPredictor) -> None:
        classifier = classifier_of(model)
        self._balls = balls.model
        self._columns = {label: k for k, label in enumerate(classifier.graph_.labels)}
        self._wraps = balls.method.wraps
        self._standardised: NumericColumns | None = None
        if self._wraps:
            self._space = Space.VOTES
            self._names = list(classifier.graph_.labels)
            return
        self._space = Space.ROW
        self._names = feature_names_of(model)
        if len(getattr(model, "steps", ())) > 1:
            self._space = Space.ENCODED
            encoding = encoding_of(model[0])
            if encoding.numbers.standardise and not encoding.terms:
                self._standardised = encoding.numbers

    def of(self, witness: Witness) -> dict[str, Any]:
        """Return plain values. `x` lists the features that are set."""
        x = witness.x
        columns = np.flatnonzero(x)
        row = self._row_behind(witness)
        values = x if row is None else row
        return {
            "rule": witness.rule,
            "illegal": witness.illegal,
            "scores": witness.scores,
            "space": self._space if row is None else Space.ROW,
            "x": [{"column": k, "name": self._names[k], "value": float(values[k])} for k in columns.tolist()],
        }

    def meaning(self, space: Space) -> str:
        """Say what an x is, and what it shows about the model."""
        if space is Space.ROW:
            return (
                f"Each x is a row that the model takes, with any other column {'blank' if self._standardised else '0'}."
            )
        if space is Space.ENCODED:
            return (
                "Each x is of encoded features, the others being 0. The encoder makes only some such vectors, so there "
                "may be no row of data that it turns into this one."
            )
        return (
            f"Each x stands where the votes of {self._wraps} do, the others being 0. Real votes are 0 or 1, so this "
            "shows a gap in the proof, and not a row of data that breaks the rule."
        )

    def _row_behind(self, witness: Witness) -> Floats | None:
        """Undo the encoder if it only standardises numbers, unless rounding or a constant column is in the way."""
        if (numbers := self._standardised) is None:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            row = np.array(numbers.fill) + witness.x * np.sqrt(numbers.count) * np.array(numbers.scale)
            encoded = numbers.encode(row[None])
        if not np.isfinite([row, encoded[0]]).all():
            return None
        first, _, second = witness.rule
        scores = self._balls.scores(encoded)[0, [self._columns[first], self._columns[second]]]
        return row if np.allclose(scores, witness.scores, rtol=_ROUND_TRIP, atol=0) else None


def _lines(witness: dict[str, Any]) -> list[str]:
    first, second = witness["scores"]
    outcome = "illegal" if witness["illegal"] else "legal, but within the margin"
    x = abridged([f"{entry['name']} = {entry['value']!r}" for entry in witness["x"]])
    return [
        f"  {rule_text(witness['rule'])}: scores {first:.4g} and {second:.4g}, {outcome}",
        f"    at {x or 'no feature set'}",
    ]
