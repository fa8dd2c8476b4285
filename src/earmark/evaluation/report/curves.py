"""Curves of precision against recall, of calibration and of learning."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from earmark.evaluation.report.drawing import ACCENT, COLOURS, GREY, chart, charts, legend
from earmark.evaluation.report.markup import Html, join, name, part, remark
from earmark.evaluation.study import Study

RECALLS = np.arange(1, 101) / 100
MOST_CLASSES = 50  # that are drawn one by one
BINS = 10
MOST_POINTS = 200  # of a learning curve
UNIT = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


def precisions(truth: NDArray, scores: NDArray) -> NDArray:
    """Precision at the highest threshold that reaches each of `RECALLS`: (class that has clips, recall)."""
    rows = []
    for column in np.flatnonzero(truth.any(axis=0)):
        precision, recall, _ = precision_recall_curve(truth[:, column], scores[:, column])
        rows.append(precision[::-1][np.searchsorted(recall[::-1], RECALLS)])
    return np.array(rows)


def reliabilities(truth: NDArray, scores: NDArray) -> dict[str, tuple[NDArray, NDArray]]:
    """The share that is true and the mean score, in each tenth of the scale that has scores."""
    best = np.arange(len(scores)), scores.argmax(axis=1)
    curve = partial(calibration_curve, pos_label=True, n_bins=BINS, strategy="uniform")
    return {
        "Each clip's best score": curve(truth[best], scores[best]),
        "All scores": curve(truth.ravel(), scores.ravel()),
    }


def score_curves(study: Study) -> Html:
    truth, scores, heading = study.truth == 1, study.scores, "Precision, recall and calibration"
    scored = scores.any(axis=1)
    if not truth.any() or not scored.any():
        return part(heading, remark("Left out: there are no labels or no scores."))
    figures = [chart("Precision against recall", partial(_draw_precisions, precisions(truth, scores)))]
    if scores.min() < 0 or scores.max() > 1 + 1e-6:
        return part(heading, charts(figures), remark("Calibration is left out: the scores are not probabilities."))
    truth, scores = truth[scored], scores[scored].clip(max=1)
    figures += [
        chart("Calibration", partial(_draw_reliabilities, reliabilities(truth, scores))),
        chart("Best scores", partial(_draw_best_scores, truth, scores)),
    ]
    return part(heading, charts(figures), remark("Below the diagonal a model is too sure, and above it too modest."))


def learning_curves(study: Study) -> Html:
    folds = [pair for pair in zip(study.evaluation.folds, study.curves, strict=False) if any(pair[1].values())]
    if not folds:
        return part("Learning curves", remark("Left out: this recipe records none."))
    shown = folds[: len(COLOURS)]
    titles = dict.fromkeys(title for _, curves in shown for title, values in curves.items() if values)
    figures = (
        chart(title[:1].upper() + title[1:], partial(_draw_learning, [curves.get(title, []) for _, curves in shown]))
        for title in titles
    )
    drawn = any(fold.draw > 1 for fold, _ in shown)
    labels = (join(["Fold ", name(fold.fold), f", draw {fold.draw}" * drawn]) for fold, _ in shown)
    return part(
        "Learning curves",
        charts(figures),
        legend(("━", colour, label) for colour, label in zip(COLOURS, labels, strict=False)),
        remark(f"These are the first {len(shown)} of {len(folds)} trainings.") if len(shown) < len(folds) else "",
    )


def _draw_precisions(by_class: NDArray, axes: Axes) -> None:
    ordered = by_class[np.argsort(by_class.mean(axis=1))]
    shown = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), MOST_CLASSES)).round().astype(int)]
    lines = axes.plot(RECALLS, shown.T, color=GREY, linewidth=0.7, alpha=0.7)
    lines[0].set_label("Each class" if len(shown) == len(ordered) else f"{len(shown)} classes, from worst to best")
    axes.plot(RECALLS, by_class.mean(axis=0), color=ACCENT, linewidth=2.2, label="Mean over the classes")
    axes.set(xlabel="Recall", ylabel="Precision", **UNIT)
    axes.legend(loc="lower left" if by_class.mean() > 0.5 else "upper right")


def _draw_reliabilities(curves: dict[str, tuple[NDArray, NDArray]], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    # The curves often coincide above a half, so the one beneath is wider.
    for (label, (true, scored)), colour, width in zip(curves.items(), [ACCENT, COLOURS[1]], [3, 1.1], strict=True):
        axes.plot(scored, true, "o-", color=colour, linewidth=width, markersize=width + 2.5, label=label)
    axes.set(xlabel="Score", ylabel="Share that is true", **UNIT)
    axes.legend(loc="best")


def _draw_best_scores(truth: NDArray, scores: NDArray, axes: Axes) -> None:
    best, right = scores.max(axis=1), truth[np.arange(len(scores)), scores.argmax(axis=1)]
    colours, labels = [COLOURS[3], ACCENT], ["Wrong", "Right"]
    axes.hist([best[~right], best[right]], BINS, range=(0, 1), stacked=True, rwidth=0.9, color=colours, label=labels)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="A clip's best score", ylabel="Clips")
    axes.legend(loc="best")


def _draw_learning(curves: list[list[float]], axes: Axes) -> None:
    for values, colour in zip(curves, COLOURS, strict=False):
        if values:
            points = np.column_stack([np.arange(1, len(values) + 1), values])
            means = np.array([run.mean(axis=0) for run in np.array_split(points, min(len(points), MOST_POINTS))])
            axes.plot(*means.T, color=colour, linewidth=1.3, marker="." if len(values) < 10 else "")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set(xlabel="Epoch, or stretch of steps")
