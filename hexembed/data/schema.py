"""What a training file fixes about every file that is read after it."""

from dataclasses import dataclass
from typing import Any

from hexembed.io import limits
from hexembed.io.formats import BLANKS, COLUMN_FORMS, NO_LABELS
from hexembed.io.records import InvalidField, as_record, from_record, require
from hexmodel.errors import InputError
from hexmodel.graph import LabelGraph

KINDS = NUMBER, CATEGORY, TEXT = "number", "category", "text"
INDICATORS, MARKS, LISTS, VECTORS = "indicators", "marks", "lists", "vectors"
LABEL_FORMS = (INDICATORS, MARKS, LISTS, VECTORS, *COLUMN_FORMS)


@dataclass(frozen=True, repr=False)
class Schema:
    """The columns and numbering of a training file. What is empty or None is not known, or does not apply.

    Attributes
    ----------
    width : int or None
        The number of feature columns.
    features, kinds, categories : tuple
        Each feature column's name, its kind (number, category or text) and its categories.
    index_base : int or None
        The number of the first column in a sparse file.
    label_columns, label_form, separator
        The columns of a table that hold the labels, how they do so, and what stands between listed labels.
    label_names, label_base
        The names behind the label numbers, and the number of the first.
    open_labels : bool
        Whether the graph holds only labels that the training rows had, so that later rows may bring others.
    blanks : {"auto", "unknown", "none"}
        How the blanks in the label columns were read.
    unknown : str or None
        What stood for an unknown label, beside ``?``.
    """

    width: int | None = None
    features: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    categories: tuple[tuple[str, ...], ...] = ()
    index_base: int | None = None
    label_columns: tuple[str, ...] = ()
    label_form: str | None = None
    separator: str | None = None
    label_names: tuple[str, ...] = ()
    label_base: int | None = None
    open_labels: bool = False
    blanks: str = NO_LABELS
    unknown: str | None = None

    def __repr__(self) -> str:
        return f"<Schema: width {self.width}>"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as lists, strings and numbers, ready for JSON."""
        return as_record(self)

    @classmethod
    def from_dict(cls, values: Any) -> "Schema":
        """Check and restore what `to_dict` returned."""
        try:
            schema = from_record(cls, values)
            for name, sound in schema._soundness().items():
                require(sound, name)
        except InvalidField as error:
            raise InputError(
                f"The record of the training file has a missing or invalid {error.name!r}. Save the model again."
            ) from None
        return schema

    def _soundness(self) -> dict[str, bool]:
        return {
            "width": self.width is None or 0 <= self.width <= limits.MAX_WIDTH,
            "features": not self.features or len(set(self.features)) == len(self.features) == self.width,
            "kinds": len(self.kinds) in (0, len(self.features)) and set(self.kinds) <= set(KINDS),
            "categories": len(self.categories) == len(self.kinds)
            and all(len(set(values)) == len(values) for values in self.categories),
            "index_base": self.index_base in (None, 0, 1),
            "label_form": self.label_form in (None, *LABEL_FORMS),
            "blanks": self.blanks in BLANKS,
            "separator": self.separator != "",
            "label_base": self.label_base in (None, 0, 1),
        }


def schema_and_graph(like: Any) -> tuple[Schema, LabelGraph]:
    """Return what a Dataset, a fitted classifier or a fitted pipeline knows of its training file."""
    if isinstance(getattr(like, "schema", None), Schema):
        return like.schema, like.graph
    last = like.steps[-1][1] if hasattr(like, "steps") else like
    if not isinstance(getattr(last, "graph_", None), LabelGraph):
        raise InputError(
            f"like must be a Dataset or a fitted model; got {type(like).__name__}, which has no graph_. "
            "Pass what read_dataset or load returned, or fit the model first."
        )
    for holder in (like, last):
        if isinstance(getattr(holder, "schema_", None), Schema):
            return holder.schema_, last.graph_
    return _fitted_schema(like), last.graph_


def _fitted_schema(model: Any) -> Schema:
    """What fitting alone records: the width, the names of a frame's columns, and the kinds that an encoder saw."""
    from hexembed.features.encoder import FeatureEncoder, encoding_of  # Reading alone does without scikit-learn.

    names = tuple(map(str, getattr(model, "feature_names_in_", ())))
    first = model.steps[0][1] if hasattr(model, "steps") else model
    if not (names and isinstance(first, FeatureEncoder)):
        return Schema(getattr(model, "n_features_in_", None), names)
    kinds = [NUMBER] * len(names)
    categories: list[tuple[str, ...]] = [()] * len(names)
    for strings in encoding_of(first).terms:
        kinds[strings.column] = TEXT if strings.is_text else CATEGORY
        categories[strings.column] = () if strings.is_text else tuple(strings.terms)
    return Schema(len(names), names, tuple(kinds), tuple(categories))
