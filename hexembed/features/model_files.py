"""Read a text model's settings before anything is built from them, and refuse those that would bring in code.

``trust_remote_code=False`` is not enough. The files also name classes, methods and functions, which are then called,
and options for the loaders, which can fetch a kernel or unpickle the weights.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

#: Gives the place on disk of one of a model's files, or None if it has no such file.
Finder: TypeAlias = Callable[[str], str | None]

#: These options of the weights' loader are ours, whatever a model's files say. None is PyTorch's own implementation.
FIXED_OPTIONS = {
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
    *FIXED_OPTIONS,
    "trust_remote_code",
    *("dtype", "torch_dtype", "add_pooling_layer", "use_cache", "is_causal"),
    *("model_max_length", "padding_side", "truncation_side", "do_lower_case", "add_eos_token", "use_fast"),
}
#: In a `config.json`, these bring in a quantiser's kernels, and another file of settings.
_DETOURS = {"quantization_config", "configuration_files"}


def objections(find: Finder) -> Iterator[str]:
    """Yield each thing that a model's files ask for and may not have, as words that follow "It asks for"."""
    yield from _of_transformer(find, PurePosixPath())  # which is built if the modules are of another kind of model
    for module in _read(find, PurePosixPath("modules.json")):
        yield from _of_module(find, module["type"], PurePosixPath(module["path"]))


def _of_module(find: Finder, name: str, folder: PurePosixPath) -> Iterator[str]:
    yield from _unless(_MODULES, name, "module")
    kind = name.rpartition(".")[2]
    if kind == "Transformer":
        yield from _of_transformer(find, folder)
    elif kind == "Dense":
        activation = _read(find, folder / "config.json").get("activation_function", "torch.nn.Tanh")
        yield from _unless(_ACTIVATIONS, activation, "activation")
    elif kind == "WordEmbeddings":
        tokenizer = _read(find, folder / "wordembedding_config.json")["tokenizer_class"]
        yield from _unless(_TOKENIZERS, tokenizer, "tokenizer")
    elif kind in ("Router", "Asym"):
        routes = _read(find, folder / "router_config.json") or _read(find, folder / "config.json")
        for path, inner in routes["types"].items():
            yield from _of_module(find, inner, folder / path)


def _of_transformer(find: Finder, folder: PurePosixPath) -> Iterator[str]:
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
