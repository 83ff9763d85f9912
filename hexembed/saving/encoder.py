"""A fitted `FeatureEncoder` as values fit for JSON."""

from typing import Any

from hexembed.features.encoder import FeatureEncoder, encoding_of, fitted_encoder
from hexembed.features.encoding import Encoding
from hexembed.io.records import InvalidField, as_record, as_type, from_record, require
from hexmodel.errors import InputError


def encoder_state(encoder: FeatureEncoder) -> dict[str, Any]:
    """Return the names of the columns, and every field of the `Encoding`."""
    names = [str(name) for name in getattr(encoder, "feature_names_in_", ())]
    return {"names": names, **as_record(encoding_of(encoder))}


def restore_encoder(state: Any) -> FeatureEncoder:
    """Check what `encoder_state` returned, and rebuild an encoder that gives identical output."""
    try:
        require(isinstance(state, dict), "encoder")
        names = as_type(state.get("names"), list[str], "names")
        encoding = from_record(Encoding, {key: value for key, value in state.items() if key != "names"})
        _check_sizes(encoding, names)
    except InvalidField as error:
        raise InputError(f"The record of the feature encoder is damaged: {error}. Save the model again.") from None
    return fitted_encoder(encoding, names)


def _check_sizes(encoding: Encoding, names: list[str]) -> None:
    numbers = encoding.numbers
    require(numbers.count >= 0 and encoding.n_inputs > 0, "count")
    require(len(names) in (0, encoding.n_inputs), "names")
    require(len(numbers.fill) == numbers.count or not (numbers.standardise or numbers.fill), "fill")
    require(len(numbers.scale) == (numbers.count if numbers.standardise else 0), "scale")
    places = encoding.string_columns
    require(places == sorted({place for place in places if 0 <= place < encoding.n_inputs}), "column")
    for column in encoding.terms:
        require(len(set(column.terms)) == len(column.terms) == len(column.weights), "terms")
