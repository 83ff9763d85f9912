"""Check values read back from JSON against the types of the record that they should fill."""

import math
from typing import Any, get_args, get_origin


def has_type(value: Any, annotation: Any) -> bool:
    """Whether a value is of exactly this type or union. A list stands for a tuple, and floats must be finite."""
    if get_origin(annotation) in (list, tuple):
        item_type = get_args(annotation)[0]
        return isinstance(value, list) and all(has_type(item, item_type) for item in value)
    allowed = type(value) is annotation or type(value) in get_args(annotation)
    return allowed and (type(value) is not float or math.isfinite(value))
