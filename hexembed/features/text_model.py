"""A pretrained sentence-transformers model: opening it, recognising it again, and running it.

Nothing else imports sentence-transformers, and this module does so only when a model is opened.
"""

import hashlib
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from hexmodel.arrays import Floats
from hexmodel.errors import InputError

#: Texts of like length are embedded this many at a time.
_BATCH = 16
#: A model keeps this many bytes of its latest embeddings, so that folds and repeated calls need not make them again.
_MEMORY = 2**26
#: Progress is shown once a call has taken this many seconds.
_PATIENCE = 2.0
#: A library's reason for a failure is quoted up to this length.
_MAX_REASON = 300


class TextModel:
    """An opened model. `revision` is its commit on the hub, or None for a folder."""

    def __init__(self, network: Any, revision: str | None) -> None:
        self._network = network
        self.revision = revision
        self.fingerprint = _fingerprint(network)
        self._remembered: OrderedDict[bytes, NDArray[np.float32]] = OrderedDict()
        self._lock = threading.Lock()  # A fast tokenizer must not be shared between threads.

    @property
    def own_prompt(self) -> str:
        """What the model's makers put before a text: their prompt for classification, their default, or a query's."""
        prompts = {name.casefold(): prompt for name, prompt in self._network.prompts.items()}
        names = "classification", (self._network.default_prompt_name or "").casefold(), "query"
        return next((prompts[name] for name in names if prompts.get(name)), "")

    @property
    def max_tokens(self) -> float:
        """The model reads no further into a text."""
        return self._network.max_seq_length or np.inf

    def is_cut_short(self, text: str, prompt: str) -> bool:
        """Whether a text fills all the tokens that the model reads."""
        with self._lock:
            tokens = self._network.preprocess([_as_unicode(text)], prompt=prompt)["input_ids"]
        return tokens.shape[-1] >= self.max_tokens

    def embed(self, texts: Sequence[str], prompt: str, verbose: bool | None = False) -> Floats:
        """Return a row of unit length for each of at least one text. A text that recurs is embedded once."""
        keys = {text: hashlib.sha256(repr((prompt, text)).encode()).digest() for text in texts}
        with self._lock:
            vectors = {text: self._remembered[key] for text, key in keys.items() if key in self._remembered}
        new = sorted((text for text in keys if text not in vectors), key=len, reverse=True)
        hidden = not _shows_progress(verbose)
        with tqdm(total=len(new), desc="Embedding", unit="text", delay=_PATIENCE, leave=False, disable=hidden) as bar:
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                with self._lock:
                    for text, vector in zip(batch, self._run(batch, prompt), strict=True):
                        vectors[text] = self._remembered[keys[text]] = vector.copy()
                        if len(self._remembered) * vector.nbytes > _MEMORY:
                            self._remembered.popitem(last=False)
                bar.update(len(batch))
        return np.array([vectors[text] for text in texts], dtype=np.float64)

    def _run(self, texts: list[str], prompt: str) -> NDArray[np.float32]:
        texts = list(map(_as_unicode, texts))
        vectors = self._network.encode(texts, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
        if not np.isfinite(vectors).all():
            raise InputError("The text model gives numbers that are not finite. Its weights are damaged; replace it.")
        return vectors


def open_model(
    name: str, *, revision: str | None = None, download: bool = True, verbose: bool | None = False
) -> TextModel:
    """Open a folder, or else a model of the hub, and run no code that comes with it.

    The last two stay open. A folder whose files have changed is read again.
    """
    try:
        import sentence_transformers  # noqa: F401
    except ImportError as error:
        raise ImportError(f"The text model {name!r} needs an extra: pip install 'hexembed[text]'. ({error})") from None
    files = Path(name).rglob("*") if os.path.isdir(name) else ()
    stamp = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.is_file())
    with _loading_bars(_shows_progress(verbose)):
        return _opened(name, revision, download, stamp)


@lru_cache(maxsize=2)
def _opened(name: str, revision: str | None, download: bool, stamp: tuple[Any, ...]) -> TextModel:
    from sentence_transformers import SentenceTransformer

    try:
        network = SentenceTransformer(name, revision=revision, local_files_only=not download, trust_remote_code=False)
    except MemoryError:
        raise
    except Exception as error:  # The hub's client, the tokenizers and the weights' readers each have their own kinds.
        reason = " ".join(str(error).partition("\n")[0].split())[:_MAX_REASON].removesuffix(".")
        remedy = "Check that a sentence-transformers model was saved in this folder"
        if not os.path.isdir(name):
            remedy = "Check its name and the network, or give a folder that holds it"
        raise InputError(
            f"The text model {name!r} cannot be opened ({type(error).__name__}: {reason}). {remedy}. "
            "A model that needs code of its own is never run."
        ) from error
    if others := {"image", "audio", "video"}.intersection(network.modalities):
        raise InputError(
            f"The model {name!r} also takes {min(others)}, and would open any text that looks like the address of "
            "such a file. Choose a model of text alone."
        )
    return TextModel(network.float(), None if os.path.isdir(name) else revision or _cached_commit(name))


def _cached_commit(name: str) -> str | None:
    """The commit of the hub that was just read. A name with no owner may be one of sentence-transformers' own."""
    from huggingface_hub import try_to_load_from_cache

    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file in "modules.json", "config.json":
            path = try_to_load_from_cache(repository, file, cache_dir=os.environ.get("SENTENCE_TRANSFORMERS_HOME"))
            if isinstance(path, str):
                return Path(path).parent.name
    return None


def _fingerprint(network: Any) -> str:
    """SHA-256 over the weights, whatever their file's format, and their names, which change between releases.

    A transformer's pooler is left out: sentence embeddings do not use it, and it is random where a file lacks it.
    """
    digests = sorted(
        hashlib.sha256(np.ascontiguousarray(weights.detach().cpu().numpy(), "<f4").data).digest()
        for name, weights in network.named_parameters()
        if "pooler" not in name.split(".")
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _as_unicode(text: str) -> str:
    """Tokenizers refuse half of a surrogate pair, which a cut emoji leaves in JSON."""
    return text.encode(errors="replace").decode()


def _shows_progress(verbose: bool | None) -> bool:
    return sys.stderr is not None and sys.stderr.isatty() if verbose is None else bool(verbose)


@contextmanager
def _loading_bars(shown: bool) -> Iterator[None]:
    """The libraries draw their bars into logs and pipes too, unless they are told not to."""
    from transformers.utils import logging

    hides = not shown and logging.is_progress_bar_enabled()
    if hides:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if hides:
            logging.enable_progress_bar()
