"""Which classes are taken for which."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from numpy.typing import NDArray

from earmark.evaluation.report.drawing import chart
from earmark.evaluation.report.markup import Html, join, name, part, percent, remark, shaded, table, tag
from earmark.records.evaluation import Evaluation

MOST_IN_A_TABLE = 50  # classes; the matrix of more is a picture
LISTED = 10  # confusions


def confusion(evaluation: Evaluation) -> Html:
    counts, classes = np.array(evaluation.confusion), evaluation.classes
    if not counts.any():
        return part("Confusion", remark("Left out: no tested clip has a class."))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    matrix = _table(counts, shares, classes) if len(classes) <= MOST_IN_A_TABLE else _picture(shares)
    return part(
        "Confusion",
        tag("div", matrix, _commonest(counts, shares, classes), class_="beside"),
        remark("Rows are true classes and columns the best scored. The shade is the share of the row."),
    )


def _table(counts: NDArray, shares: NDArray, classes: list[str]) -> Html:
    def cell(row: int, column: int) -> str:
        if not counts[row, column]:
            return ""
        return shaded(str(counts[row, column]), shares[row, column], "blue" if row == column else "red")

    columns = [*map(str, range(1, len(classes) + 1)), *["No score"] * bool(counts[:, len(classes) :].any())]
    rows = (
        [join([name(label), tag("small", str(row + 1))]), *(cell(row, column) for column in range(len(columns)))]
        for row, label in enumerate(classes)
    )
    return table(["", *columns], rows, "confusion")


def _picture(shares: NDArray) -> Html:
    def draw(axes: Axes) -> None:
        image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, vmin=0, vmax=1), interpolation="none")
        axes.figure.colorbar(image, shrink=0.6)
        axes.set(xlabel="Best scored class", ylabel="True class")

    return chart(f"{len(shares)} classes, in order of name", draw, (6.4, 5.6))


def _commonest(counts: NDArray, shares: NDArray, classes: list[str]) -> str:
    wrong = counts.copy()
    np.fill_diagonal(wrong, 0)
    places = np.argsort(-wrong, axis=None, kind="stable")[: min(LISTED, np.count_nonzero(wrong))]
    labels = [*map(name, classes), tag("em", "no score")]
    rows = [
        [join([labels[row], " → ", labels[column]]), f"{wrong[row, column]:,}", percent(shares[row, column])]
        for row, column in zip(*np.unravel_index(places, wrong.shape), strict=True)
    ]
    return table(["Commonest mistakes", "Clips", "Of the class"], rows, "mistakes") if rows else ""
