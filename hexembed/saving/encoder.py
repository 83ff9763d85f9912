"""A fitted `FeatureEncoder` as values fit for JSON."""

from dataclasses import dataclass
from typing import Any

from hexembed.features.encoder import FeatureEncoder, checked_settings, encoding_of, fitted_encoder, reader_of
from hexembed.features.encoding import Encoding
from hexembed.io.records import InvalidField, as_record, as_type, from_record, require
from hexmodel.errors import InputError


@dataclass(frozen=True)
class _Settings:
    ngram_range: tuple[int, ...]
    min_df: int


@dataclass(frozen=True)
class _TextSettings:
    text_model: str | None = None
    text_prompt: str | None = None


#: Only an encoder with a text model has these parts.
_OPTIONAL = {"embedding": None, "text_settings": as_record(_TextSettings())}


def encoder_state(encoder: FeatureEncoder) -> dict[str, Any]:
    """Return the names of the columns, the settings, and every field of the `Encoding`."""
    names = [str(name) for name in getattr(encoder, "feature_names_in_", ())]
    settings = _Settings(*checked_settings(encoder.ngram_range, encoder.min_df))
    reader = reader_of(encoder)
    state = {"names": names, "settings": as_record(settings), **as_record(encoding_of(encoder))}
    state["text_settings"] = as_record(_TextSettings(reader.name, reader.prompt))
    return {key: value for key, value in state.items() if key not in _OPTIONAL or value != _OPTIONAL[key]}


def restore_encoder(state: Any) -> FeatureEncoder:
    """Check what `encoder_state` returned, and rebuild an encoder that gives identical output.

    A text model is not opened until there is a row to encode.
    """
    try:
        require(isinstance(state, dict), "encoder")
        parts = _OPTIONAL | state
        names = as_type(parts.pop("names", None), list[str], "names")
        settings = from_record(_Settings, parts.pop("settings", None))
        text_settings = from_record(_TextSettings, parts.pop("text_settings"))
        require(_is_range(settings.ngram_range) and settings.min_df > 0, "settings")
        encoding = from_record(Encoding, parts)
        _check_sizes(encoding, names)
    except InvalidField as error:
        raise InputError(f"The record of the feature encoder is damaged: {error}. Save the model again.") from None
    return fitted_encoder(encoding, names, **vars(settings), **vars(text_settings))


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
    if (embedding := encoding.embedding) is not None:
        texts = [column.column for column in encoding.terms if column.is_text]
        require(texts and sorted(embedding.columns) == texts, "columns")
        require(len(embedding.mean) == len(embedding.probe) > 0, "mean")
        require(all(len(row) == len(embedding.mean) for row in embedding.damping), "damping")
        require(embedding.name.strip(), "name")


def _is_range(lengths: tuple[int, ...]) -> bool:
    return len(lengths) == 2 and 1 <= lengths[0] <= lengths[1]
