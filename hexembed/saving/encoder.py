"""A fitted `FeatureEncoder` as values fit for JSON."""

from dataclasses import dataclass
from typing import Any

from hexembed.features.encoder import FeatureEncoder, checked_settings, encoding_of, fitted_encoder
from hexembed.features.encoding import Encoding
from hexembed.io.records import InvalidField, as_record, as_type, from_record, require
from hexmodel.errors import InputError


@dataclass(frozen=True)
class _Settings:
    ngram_range: tuple[int, ...]
    min_df: int


def encoder_state(encoder: FeatureEncoder) -> dict[str, Any]:
    """Return the names of the columns, the settings, and every field of the `Encoding`."""
    names = [str(name) for name in getattr(encoder, "feature_names_in_", ())]
    settings = _Settings(*checked_settings(encoder.ngram_range, encoder.min_df))
    return {"names": names, "settings": as_record(settings), **as_record(encoding_of(encoder))}


def restore_encoder(state: Any) -> FeatureEncoder:
    """Check what `encoder_state` returned, and rebuild an encoder that gives identical output."""
    try:
        require(isinstance(state, dict), "encoder")
        names = as_type(state.get("names"), list[str], "names")
        settings = from_record(_Settings, state.get("settings"))
        require(_is_range(settings.ngram_range) and settings.min_df > 0, "settings")
        encoding = from_record(Encoding, {key: state[key] for key in state.keys() - {"names", "settings"}})
        _check_sizes(encoding, names)
    except InvalidField as error:
        raise InputError(f"The record of the feature encoder is damaged: {error}. Save the model again.") from None
    return fitted_encoder(encoding, names, **vars(settings))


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
        require(_is_range(column.ngram_range), "ngram_range")


def _is_range(lengths: tuple[int, ...]) -> bool:
    return len(lengths) == 2 and 1 <= lengths[0] <= lengths[1]
