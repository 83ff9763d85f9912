"""The picture that stands for a graph in a notebook. It is drawn without pyplot, which would show it a second time."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from hexembed.plots.canvas import display_name
from hexembed.plots.graph import draw_graph
from hexmodel.display.parts import Picture
from hexmodel.errors import ProblemTooLargeError
from hexmodel.graph import LabelGraph

#: More labels than this make a picture that is several screens long.
MAX_LABELS = 60
CSS_PIXELS_PER_INCH = 96
#: Twice the page's resolution stays sharp on a dense screen.
DOTS_PER_INCH = 2 * CSS_PIXELS_PER_INCH


def picture_of(graph: LabelGraph) -> Picture | None:
    """Return what `plot_graph` draws, or None if the graph is too large or the font cannot write its names."""
    if len(graph) > MAX_LABELS or not _font_has("".join(map(display_name, graph.labels))):
        return None
    figure = Figure(layout="constrained")

    def axes_for(inches: tuple[float, float]) -> Axes:
        figure.set_size_inches(inches)
        return figure.add_subplot()

    try:
        draw_graph(graph, axes_for)
    except ProblemTooLargeError:
        return None
    png = BytesIO()
    figure.savefig(png, format="png", dpi=DOTS_PER_INCH, facecolor="white", transparent=False)
    width = round(figure.get_figwidth() * CSS_PIXELS_PER_INCH)
    return Picture(png.getvalue(), width, f"The rules between {', '.join(map(display_name, graph.labels))}")


def _font_has(text: str) -> bool:
    font = get_font(findfont(FontProperties()))
    return all(font.get_char_index(ord(character)) for character in set(text))
