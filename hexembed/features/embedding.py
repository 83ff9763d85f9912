"""Encode the text columns by a pretrained model, which a fitted encoder finds again and checks, but does not hold."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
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
#: Other processors and releases move its embedding by far less than this.
_PROBE_TOLERANCE = 5e-3
#: A fit looks at this many rows to see how many are too long for the model, and warns above this share.
_ROWS_MEASURED = 200
_MANY = 0.5


@dataclass(frozen=True)
class Reader:
    """An encoder's present settings for its text model."""

    name: str | None = None
    prompt: str | None = None
    verbose: bool | None = None


@dataclass(frozen=True)
class TextEmbedding:
    """Which model embeds which columns, how to recognise it, and the mean and spread of the training rows."""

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
    spread: float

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
        mean = vectors.mean(axis=0)
        spread = np.sqrt(vectors.var(axis=0).sum()) if len(set(written)) > 1 else 0
        learnt = cls(
            name=name,
            revision=model.revision,
            fingerprint=model.fingerprint,
            probe=model.embed([_PROBE], "")[0].round(5).tolist(),
            max_tokens=_limit_of(model),
            prompt=prompt,
            columns=columns,
            mean=mean.tolist(),
            spread=float(spread) if spread > _PROBE_TOLERANCE else 1.0,
        )
        vars(learnt)["_model"] = model
        return learnt, learnt._standardised(texts, vectors)

    def encode(self, cells: Mapping[int, list[str]], reader: Reader) -> Floats:
        """Return rows of about unit length around the training mean. A row with no text is zero."""
        texts = _joined(cells, self.columns)
        return self._standardised(texts, self.embed([text for text in texts if text], reader))

    def embed(self, texts: Sequence[str], reader: Reader) -> Floats:
        """Return the model's own vectors, of unit length."""
        if "_model" not in vars(self):
            vars(self)["_model"] = self._found_again(reader)
        return vars(self)["_model"].embed(texts, self.prompt, reader.verbose).reshape(len(texts), len(self.mean))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _standardised(self, texts: list[str], vectors: Floats) -> Floats:
        encoded = np.zeros((len(texts), len(self.mean)))
        encoded[[bool(text) for text in texts]] = (vectors - self.mean) / self.spread
        return encoded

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
        reads_alike = len(probe) == len(self.probe) and np.linalg.norm(probe - self.probe) < _PROBE_TOLERANCE
        if not reads_alike or _limit_of(model) != self.max_tokens:
            raise InputError(f"{place!r} has the same weights, but another tokenizer, pooling or length of text.")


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
