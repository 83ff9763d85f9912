"""Bring the record and the arrays of an older file up to the present format, one version at a time.

To add a field anywhere in the record, add a function here that gives it to the version before. A migration speaks of
plain values alone and never changes once its version is released, so it must not lean on the rest of the package.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Record: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, NDArray[Any]]


def _from_version_1(record: Record, arrays: Arrays) -> None:
    classifier = record["classifier"]
    classifier["clauses"] = []
    classifier["distribution"] = None
    if classifier["kind"] == "HexClassifier":
        _name_the_method(classifier, arrays)
    if encoder := record.get("encoder"):
        encoder["settings"] = {"ngram_range": [1, 1], "min_df": 1}
        for column in encoder["terms"]:
            column.update(ngram_range=[1, 1], split_unspaced=False)


def _name_the_method(classifier: Record, arrays: Arrays) -> None:
    """Version 1 left it to the settings how the balls were trained, and whether a classifier stands before them."""
    settings = classifier["settings"]
    loss = settings.get("loss", "smooth_hinge")
    constraints, margin = _family_of_version_1(settings.get("constraints", "tangent"))
    wraps = (settings.get("estimator") or {"class": "a classifier"})["class"]
    classifier["method"] = {
        "loss": loss,
        "constraints": constraints,
        "margin": margin,
        "by_inference": loss == "structured_hinge" and constraints is None,
        "wraps": wraps if "coef" in arrays else None,
        "keeps_legal_votes": False,
    }


def _family_of_version_1(setting: Any) -> tuple[str | None, float]:
    """The name and the margin of the constraints."""
    if isinstance(setting, dict):
        name = {"PaperConstraints": "paper", "TangentConstraints": "tangent"}[setting["class"]]
        return name, setting["settings"]["margin"]
    return setting, {"paper": 1.0, "tangent": 0.0, None: 0.0}[setting]


def _from_version_2(record: Record, arrays: Arrays) -> None:
    """A model gave its own labels, under the rules that it was given. A blank row had no labels."""
    classifier = record["classifier"]
    classifier["decision"] = {"threshold": None, "never_blank": False, "back_off": None}
    classifier["has_found_rules"] = False
    if classifier["kind"] != "HexClassifier":
        classifier["settings"] |= {"decision": "map", "exactly_one": False}
    if classifier["kind"] == "CRFClassifier":
        classifier["heavy_scale"] = 1.0
    if schema := record.get("schema"):
        schema["blanks"] = "none"


#: The function under n changes a file of version n, in place, into one of version n + 1.
MIGRATIONS: dict[int, Callable[[Record, Arrays], None]] = {1: _from_version_1, 2: _from_version_2}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(version: int, record: Record, arrays: Arrays) -> None:
    """Apply every migration from this version on."""
    for older in range(version, FORMAT_VERSION):
        MIGRATIONS[older](record, arrays)
