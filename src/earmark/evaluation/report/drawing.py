"""Charts as SVG images. Users' text never reaches matplotlib: captions and legends are HTML."""

import io
from collections.abc import Callable, Iterable

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earmark.evaluation.report.markup import Html, data_uri, tag

INK, ACCENT, GREY = "#1a1e2b", "#3d5bd9", "#a4abbd"
COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#2b2f3a", "#bcbd22", "#17becf"]
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "earmark",  # so that the same studies give the same page
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": "#626b83",
    "xtick.color": "#626b83",
    "ytick.color": "#626b83",
    "legend.frameon": False,
}


def chart(caption: str, draw: Callable[[Axes], object], inches: tuple[float, float] = (3.7, 2.9)) -> Html:
    with style.context(["default", STYLE]):
        figure = Figure(figsize=inches, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    image = tag("img", src=data_uri("image/svg+xml", svg.getvalue()), alt=caption)
    return tag("figure", tag("figcaption", caption), image)


def charts(figures: Iterable[Html]) -> Html:
    return tag("div", *figures, class_="charts")


def legend(entries: Iterable[tuple[str, str, str]]) -> Html:
    """From each entry's symbol, colour and text."""
    items = (tag("li", tag("span", symbol, style=f"color:{colour}"), text) for symbol, colour, text in entries)
    return tag("ul", *items, class_="legend")
