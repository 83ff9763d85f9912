"""Encode the text columns by a pretrained model, which a fitted encoder finds again and checks, but does not hold."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hexembed.features.text_model import TextModel, open_model
from hexembed.io.source import level_of_caller
from hexembed.io.wording import option
from hexmodel.arrays import Floats
from hexmodel.errors import InputError

#: This environment variable may name a folder in which to look first for a fitted encoder's text model.
FOLDER_VARIABLE = "HEXEMBED_TEXT_MODEL"
#: The same weights behind another tokenizer or pooling embed this differently. Saved models rely on it.
_PROBE = "The 2 Cats of Zoë's café aren't for SALE; 猫 naps, unbothered."
#: Other processors and releases move an embedding by far less than this.
_ROUNDING = 5e-3
#: A fit looks at this many rows to see how many are too long for the model, and warns above this share.
_ROWS_MEASURED = 200
_MANY = 0.5
#: At most this many principal directions are damped, and one for every so many of the columns and of the texts.
_MOST_DAMPED = 64
_COLUMNS_A_DIRECTION = 6
_TEXTS_A_DIRECTION = 20


class Coordinate(str):
    """The name of one of an embedding's features, which explains nothing to a person."""


@dataclass(frozen=True)
class Reader:
    """An encoder's present settings for its text model."""

    name: str | None = None
    prompt: str | None = None
    verbose: bool | None = None


@dataclass(frozen=True)
class TextEmbedding:
    """Which model embeds which columns, how to recognise it, and how the training rows lie."""

    #: A name on the hub with its commit, or a folder's absolute path.
    name: str
    revision: str | None
    fingerprint: str
    probe: list[float]
    max_tokens: int | None
    prompt: str
    #: A row's cells are joined in this order, the shortest column first, so that a long one cuts off no other.
    columns: list[int]
    mean: list[float]
    #: D, a row for each of the strongest principal directions. A centred row c becomes c − DᵀDc.
    damping: list[list[float]]

    @classmethod
    def learn(cls, cells: Mapping[int, list[str]], reader: Reader) -> tuple[Self, Floats]:
        """Open the model, and encode the training rows, whose text columns these are."""
        columns = sorted(cells, key=lambda column: sum(map(len, cells[column])))
        texts = _joined(cells, columns)
        if not any(texts):
            raise InputError(
                f"{option('text_model')} needs a column of text, and no feature has any. Name one with "
                f"{option('text')} when the data is read, or leave the model out."
            )
        name = _located(str(reader.name))
        model = open_model(name, verbose=reader.verbose)
        prompt = model.own_prompt if reader.prompt is None else reader.prompt
        written = [text for text in texts if text]
        _warn_if_many_are_cut(model, written, prompt)
        vectors = model.embed(written, prompt, reader.verbose)
        learnt = cls(
            name=name,
            revision=model.revision,
            fingerprint=model.fingerprint,
            probe=model.embed([_PROBE], "")[0].round(5).tolist(),
            max_tokens=_limit_of(model),
            prompt=prompt,
            columns=columns,
            mean=vectors.mean(axis=0).tolist(),
            damping=_damping(vectors, len(set(written))).round(7).tolist(),
        )
        vars(learnt)["_model"] = model
        return learnt, learnt._directions(texts, vectors)

    def encode(self, cells: Mapping[int, list[str]], reader: Reader) -> Floats:
        """Return the direction of each row from the training mean. A row with no text is zero."""
        return self.embed(_joined(cells, self.columns), reader)

    def embed(self, texts: list[str], reader: Reader) -> Floats:
        """Return what rows with these texts are encoded to."""
        if "_model" not in vars(self):
            vars(self)["_model"] = self._found_again(reader)
        vectors = vars(self)["_model"].embed([text for text in texts if text], self.prompt, reader.verbose)
        return self._directions(texts, vectors.reshape(-1, len(self.mean)))

    @cached_property
    def _D(self) -> Floats:
        return np.reshape(self.damping, (-1, len(self.mean)))

    def _directions(self, texts: list[str], vectors: Floats) -> Floats:
        encoded = np.zeros((len(texts), len(self.mean)))
        centered = vectors - self.mean
        encoded[[bool(text) for text in texts]] = centered - centered @ self._D.T @ self._D
        lengths = np.linalg.norm(encoded, axis=1, keepdims=True)
        return encoded / np.where(lengths > _ROUNDING, lengths, np.inf)

    def _found_again(self, reader: Reader) -> TextModel:
        """The first model that is the one of training, or else an error that says what was wrong in each place."""
        faults = []
        for place, options in self._places(reader):
            try:
                if os.path.isabs(place) and not os.path.isdir(place):
                    raise InputError(f"There is no folder {place!r}.")
                model = open_model(place, verbose=reader.verbose, **options)
                self._check(model, place)
                return model
            except InputError as error:
                faults += [str(error)] * options.get("download", True)
        raise InputError(
            f"This model needs the text model {self.name!r}, as it was in training. {' '.join(faults)} Set the "
            f"environment variable {FOLDER_VARIABLE} to a folder that holds it, or fit again."
        )

    def _places(self, reader: Reader) -> Iterator[tuple[str, dict[str, Any]]]:
        """Folders that the user points to, and then where it came from. The hub is asked only if its cache fails."""
        named = os.environ.get(FOLDER_VARIABLE)
        setting = reader.name if reader.name and os.path.isdir(os.path.expanduser(reader.name)) else None
        folders = [os.path.abspath(os.path.expanduser(folder)) for folder in (named, setting) if folder]
        yield from ((folder, {}) for folder in dict.fromkeys(folders) if folder != self.name)
        if not os.path.isabs(self.name):
            yield self.name, {"revision": self.revision, "download": False}
        yield self.name, {"revision": self.revision}

    def _check(self, model: TextModel, place: str) -> None:
        if model.fingerprint != self.fingerprint:
            raise InputError(
                f"The weights in {place!r} differ: their fingerprint starts {model.fingerprint[:12]}, "
                f"not {self.fingerprint[:12]}."
            )
        (probe,) = model.embed([_PROBE], "")
        reads_alike = len(probe) == len(self.probe) and np.linalg.norm(probe - self.probe) < _ROUNDING
        if not reads_alike or _limit_of(model) != self.max_tokens:
            raise InputError(f"{place!r} has the same weights, but another tokenizer, pooling or length of text.")


def embedding_names(width: int) -> list[str]:
    """Name the features that an embedding makes."""
    return [f"embedding[{k}]" for k in range(width)]


def _damping(vectors: Floats, n_texts: int) -> Floats:
    """The D that brings the variance in the strongest directions down to that in the next one.

    A few broad topics otherwise make up much of every row. Telling their members apart then takes a weak penalty,
    under which the solvers are many times slower.
    """
    count = min(_MOST_DAMPED, vectors.shape[1] // _COLUMNS_A_DIRECTION, n_texts // _TEXTS_A_DIRECTION)
    if count:
        variances, directions = np.linalg.eigh(np.cov(vectors, rowvar=False))
        if (level := variances[-count - 1]) > _ROUNDING**2 / len(variances):
            return (directions[:, -count:] * np.sqrt(1 - np.sqrt(level / variances[-count:]))).T
    return np.zeros((0, vectors.shape[1]))


def _joined(cells: Mapping[int, list[str]], columns: list[int]) -> list[str]:
    """Each row's text, with a line for each cell that holds any."""
    rows = zip(*(cells[column] for column in columns), strict=True)
    return ["\n".join(filter(None, map(str.strip, row))) for row in rows]


def _located(name: str) -> str:
    """A folder's absolute path, or a name on the hub. What can only be a path is not sent there."""
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        return os.path.abspath(path)
    if (
        os.path.exists(path)
        or os.path.isabs(path)
        or name.startswith((".", "~"))
        or "\\" in name
        or name.count("/") > 1
    ):
        raise InputError(
            f"The text model {name!r} is not a folder. Give the folder in which it was saved, or a name on the hub "
            "such as 'sentence-transformers/all-MiniLM-L6-v2'."
        )
    return name


def _limit_of(model: TextModel) -> int | None:
    return int(model.max_tokens) if model.max_tokens < 2**53 else None


def _warn_if_many_are_cut(model: TextModel, texts: list[str], prompt: str) -> None:
    measured = texts[:: -(-len(texts) // _ROWS_MEASURED)]
    if (share := np.mean([model.is_cut_short(text, prompt) for text in measured])) > _MANY:
        warnings.warn(
            f"The text model reads {model.max_tokens:,} tokens of a row, and about {share:.0%} of the rows are longer. "
            "The rest of such a row counts only by its words. A model for longer texts may do better.",
            stacklevel=level_of_caller(),
        )
