"""What the plots share: colours, axes, and text that is shown as it was written."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from hexmodel.arrays import Floats
from hexmodel.errors import InputError
from hexmodel.text import visible

#: Okabe and Ito's colour-blind-safe palette, with a darker yellow that shows on white.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933")
INK = "#222222"
GREY = "#777777"
#: Keeps a dollar sign or an underscore in a label from being read as markup.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
MAX_NAME_LENGTH = 40


def axes_or_new(ax: Axes | None, inches: tuple[float, float]) -> Axes:
    """Return `ax`, or the axes of a new figure of this size."""
    if ax is None:
        return plt.subplots(figsize=inches, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, or None for a new figure; got {type(ax).__name__}.")
    return ax


def draw_key(ax: Axes, entries: list[Artist], n_columns: int) -> None:
    """Put a legend under the picture."""
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 0}
    ax.legend(handles=entries, ncols=n_columns, frameon=False, fontsize=9, columnspacing=1.2, **place)


def size_in_points(ax: Axes) -> Floats:
    """Return the width and height that the figure now gives to `ax`."""
    pixels = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size
    return np.array(pixels) * 72 / ax.figure.dpi


def display_name(label: object) -> str:
    """Return a label on one line, with its control characters escaped, and without its middle if it is long."""
    name = visible(" ".join(str(label).split()))
    half = MAX_NAME_LENGTH // 2
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def text_widths(names: list[str]) -> Floats:
    """Return the width of each name as a multiple of the font size."""
    font = FontProperties(size=10)
    return np.array([text_to_path.get_text_width_height_descent(name, font, ismath=False)[0] for name in names]) / 10
