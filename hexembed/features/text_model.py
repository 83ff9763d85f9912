"""A pretrained sentence-transformers model: opening it, recognising it again, and running it.

Nothing else imports sentence-transformers, and this module does so only when a model is opened.

A model's files are read before anything is built from them, and refused if they would bring in code.
``trust_remote_code=False`` is not enough. The files also name classes, methods and functions, which are then called,
and options for the loaders, which can fetch a kernel or unpickle the weights.
"""

import hashlib
import json
import os
import re
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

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

#: Gives the place on disk of one of a model's files, or None if it has no such file.
Finder: TypeAlias = Callable[[str], str | None]

#: These options of the weights' loader are ours, whatever a model's files say. None is PyTorch's own implementation.
_FIXED_OPTIONS = {
    "attn_implementation": None,
    "experts_implementation": None,
    "use_kernels": False,
    "weights_only": True,
}

_MODULES = (
    r"sentence_transformers\.[\w.]+\."
    r"(Transformer|StaticEmbedding|WordEmbeddings|WordWeights|CNN|LSTM|Router|Asym"
    r"|Pooling|WeightedLayerPooling|Dense|Dropout|LayerNorm|Normalize)"
)
_ACTIVATIONS = r"torch\.nn\.(modules\.(activation|linear)\.)?[A-Z]\w*"
_TOKENIZERS = r"sentence_transformers\.[\w.]+\.(Whitespace|Phrase)Tokenizer"
_METHODS = r"forward|get_\w+_features"

#: A transformer's settings are in a file that is named for one of these.
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
#: Those of its settings that name no code.
_SETTINGS = {
    *("max_seq_length", "query_length", "document_length", "query_expansion", "do_lower_case", "unpad_inputs"),
    *("transformer_task", "modality_config", "module_output_name", "processing_kwargs", "backend"),
}
#: And those that hold options for a loader.
_LOADERS = {"model_args", "model_kwargs", "config_args", "config_kwargs", "tokenizer_args", "processor_kwargs"}
#: The options that a model may give a loader. The first two kinds are overruled.
_OPTIONS = {
    *_FIXED_OPTIONS,
    "trust_remote_code",
    *("dtype", "torch_dtype", "add_pooling_layer", "use_cache", "is_causal"),
    *("model_max_length", "padding_side", "truncation_side", "do_lower_case", "add_eos_token", "use_fast"),
}
#: In a `config.json`, these bring in a quantiser's kernels, and another file of settings.
_DETOURS = {"quantization_config", "configuration_files"}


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
    try:
        return _built(name, revision, download)
    except (InputError, MemoryError):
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


def _built(name: str, revision: str | None, download: bool) -> TextModel:
    """Check a model's files, build it from those very files, and try it."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.util import load_file_path

    place, commit = (name, None) if os.path.isdir(name) else _on_hub(name, revision, download)
    source = {"revision": commit, "local_files_only": not download, "cache_folder": _cache_folder()}
    if forbidden := next(_forbidden(partial(load_file_path, place, **source)), None):
        raise InputError(
            f"The text model {name!r} asks for {forbidden}, which is refused. Choose one that is made of the usual "
            "modules of sentence-transformers. A model that needs code of its own is never run."
        )
    network = SentenceTransformer(place, trust_remote_code=False, model_kwargs=dict(_FIXED_OPTIONS), **source)
    if others := {"image", "audio", "video"}.intersection(network.modalities):
        raise InputError(
            f"The model {name!r} also takes {min(others)}, and would open any text that looks like the address of "
            "such a file. Choose a model of text alone."
        )
    model = TextModel(network.float(), commit)
    # Modules that load may yet not fit together, or give no tokens or no embedding of a whole text.
    model.is_cut_short("a text", "")
    model.embed(["a text"], "")
    return model


def _on_hub(name: str, revision: str | None, download: bool) -> tuple[str, str]:
    """A model's repository and commit. A name with no owner may be one of sentence-transformers' own."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError
    from sentence_transformers.util import ORIGINAL_TRANSFORMER_MODELS

    if "/" not in name and name.lower() not in ORIGINAL_TRANSFORMER_MODELS:
        name = f"sentence-transformers/{name}"
    fetch = partial(hf_hub_download, name, revision=revision, local_files_only=not download, cache_dir=_cache_folder())
    try:
        path = fetch("modules.json")
    except EntryNotFoundError:
        path = fetch("config.json")
    return name, Path(path).parent.name


def _cache_folder() -> str | None:
    return os.environ.get("SENTENCE_TRANSFORMERS_HOME")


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
    from huggingface_hub.utils.tqdm import progress_bar_states
    from transformers.utils import logging

    if shown or not logging.is_progress_bar_enabled():
        yield
        return
    of_hub = dict(progress_bar_states)  # The switch of transformers overwrites those of the hub, in both directions.
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.enable_progress_bar()
        progress_bar_states.clear()
        progress_bar_states.update(of_hub)


def _forbidden(find: Finder) -> Iterator[str]:
    """Yield each thing that a model's files ask for and may not have, as words that follow "It asks for"."""
    # A transformer is built from the top folder if the modules are of another kind of model.
    yield from _forbidden_in_transformer(find, PurePosixPath())
    for module in _read(find, PurePosixPath("modules.json")):
        yield from _forbidden_in_module(find, module["type"], PurePosixPath(module["path"]))


def _forbidden_in_module(find: Finder, name: str, folder: PurePosixPath) -> Iterator[str]:
    yield from _unless(_MODULES, name, "module")
    kind = name.rpartition(".")[2]
    if kind == "Transformer":
        yield from _forbidden_in_transformer(find, folder)
    elif kind == "Dense":
        activation = _read(find, folder / "config.json").get("activation_function", "torch.nn.Tanh")
        yield from _unless(_ACTIVATIONS, activation, "activation")
    elif kind == "WordEmbeddings":
        tokenizer = _read(find, folder / "wordembedding_config.json")["tokenizer_class"]
        yield from _unless(_TOKENIZERS, tokenizer, "tokenizer")
    elif kind in ("Router", "Asym"):
        routes = _read(find, folder / "router_config.json") or _read(find, folder / "config.json")
        for path, inner in routes["types"].items():
            yield from _forbidden_in_module(find, inner, folder / path)


def _forbidden_in_transformer(find: Finder, folder: PurePosixPath) -> Iterator[str]:
    if find(str(folder / "adapter_config.json")):
        yield "another model under its adapter"
    for key in _DETOURS.intersection(_keys_within(_read(find, folder / "config.json"))):
        yield f"the setting {key!r}"
    files = (_read(find, folder / f"sentence_{family}_config.json") for family in _FAMILIES)
    settings: dict[str, Any] = next(filter(None, files), {})
    for key, value in settings.items():
        if key in _LOADERS:
            yield from (f"the option {option!r} in {key!r}" for option in value if option not in _OPTIONS)
        elif key not in _SETTINGS and value is not None:
            yield f"the setting {key!r}"
    for modality in settings.get("modality_config", {}).values():
        yield from _unless(_METHODS, modality["method"], "method")


def _unless(pattern: str, name: str, noun: str) -> Iterator[str]:
    if not re.fullmatch(pattern, name):
        yield f"the {noun} {name!r}"


def _keys_within(settings: Any) -> Iterator[str]:
    """The keys that have a value, at any depth, since a model's parts have settings of their own."""
    if isinstance(settings, dict):
        for key, value in settings.items():
            if value is not None:
                yield key
            yield from _keys_within(value)


def _read(find: Finder, file: PurePosixPath) -> Any:
    """A file's JSON, which is empty if there is no file."""
    path = find(str(file))
    return json.loads(Path(path).read_text(encoding="utf-8")) if path else {}
