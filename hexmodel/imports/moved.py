"""Keep the names that released modules had, since a pickle names each class by its module."""

import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def keep_importable(homes: Mapping[str, str]) -> None:
    """Let each former module be imported, with the contents of its present home. Nothing loads until then."""
    sys.meta_path.append(_MovedModules(homes))


class _MovedModules:
    """A finder and loader that Python asks last, for a module that no folder holds."""

    def __init__(self, homes: Mapping[str, str]) -> None:
        self._homes = homes

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._homes:
            return None
        is_package = any(other.startswith(f"{name}.") for other in self._homes)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = import_module(self._homes[module.__name__])
        vars(module)["__getattr__"] = partial(_attribute_of, home)


def _attribute_of(home: ModuleType, name: str) -> Any:
    if name.startswith("__"):  # such as __file__ and __path__, which are the home's own
        raise AttributeError(name)
    return getattr(home, name)
