"""What is taken as the name of a file."""

import os
from pathlib import Path
from typing import TypeAlias

from hexmodel.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    """Check that `path` is the name of a file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, got {type(path).__name__}.")
    return Path(os.path.expanduser(path))
