"""Tables of metrics: of each recipe, each fold and each class."""

from dataclasses import fields

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from earmark.evaluation.report.markup import MISSING, Html, join, name, part, percent, remark, table, tag
from earmark.evaluation.study import Study
from earmark.records.evaluation import Evaluation, Metrics

HEADINGS = ["Accuracy", "mAP@3", "mAP", "Precision", "Recall", "F1"]  # in the order of the fields of `Metrics`


def comparison(evaluations: list[Evaluation]) -> Html:
    def marked(evaluation: Evaluation, metric: str) -> str:
        value = getattr(evaluation, metric)
        is_best = value == max(getattr(other, metric) for other in evaluations)
        return tag("strong", percent(value)) if is_best else percent(value)

    headings = ["Recipe", "Accuracy", "Spread", "F1", "mAP@3", "Parameters", "Training a fold", "Tagging an hour"]
    rows = (
        [
            tag("a", name(each.recipe), href=f"#recipe-{number}"),
            marked(each, "accuracy"),
            _spread(each),
            marked(each, "f1"),
            marked(each, "map_at_3"),
            f"{each.parameters:,}",
            _duration(each.train_s),
            _duration(each.tag_s_per_hour),
        ]
        for number, each in enumerate(evaluations, 1)
    )
    return join(
        [
            table(headings, rows, "comparison"),
            remark(
                "The best figures are bold. Spread is the standard deviation of accuracy over folds, in points. "
                "Tagging is one core's time for an hour of decoded audio."
            ),
        ]
    )


def headline(evaluation: Evaluation) -> Html:
    spread = tag("small", " ", _spread(evaluation)) if len(evaluation.folds) > 1 else ""
    figures = {
        "Accuracy": join([percent(evaluation.accuracy), spread]),
        "F1": percent(evaluation.f1),
        "mAP@3": percent(evaluation.map_at_3),
        "Parameters": f"{evaluation.parameters:,}",
        "Training a fold": _duration(evaluation.train_s),
        "Tagging an hour": _duration(evaluation.tag_s_per_hour),
    }
    tiles = (tag("div", tag("dt", label), tag("dd", value)) for label, value in figures.items())
    return tag("dl", *tiles, class_="headline")


def overall(evaluation: Evaluation) -> Html:
    models: list[tuple[str, Metrics | None]] = [
        (name(evaluation.recipe), evaluation),
        ("Its teacher", evaluation.teacher),
        ("Linear probe on the teacher", evaluation.linear_probe),
    ]
    if alone := evaluation.labels_only:
        models.append((f"Labels alone ({alone.method})", alone))
    return part(
        "Metrics",
        table(["Model", *HEADINGS], ([label, *_cells(own)] for label, own in models if own), "overall"),
        remark(
            "All folds' held-out scores are pooled. mAP, precision, recall and F1 are means over the classes. "
            "Accuracy and mAP@3 are over the clips that have a class. The spread of accuracy is its standard "
            "deviation over folds, and tagging is timed on one core."
        ),
    )


def by_fold(evaluation: Evaluation) -> Html:
    drawn, compared = any(fold.draw > 1 for fold in evaluation.folds), evaluation.labels_only is not None
    headings = ["Fold", "Labelled", "Pool", "Tested", *HEADINGS, "Training", *["Accuracy, labels alone"] * compared]
    rows = (
        [
            join([name(fold.fold), f", draw {fold.draw}" * drawn]),
            *(f"{count:,}" for count in (fold.labeled, fold.pool, fold.tested)),
            *_cells(fold),
            _duration(fold.train_s),
            *[percent(fold.labels_only.accuracy) if fold.labels_only else MISSING] * compared,
        ]
        for fold in evaluation.folds
    )
    return part("By fold", table(headings, rows, "folds"))


def by_class(study: Study) -> Html:
    measured, untested = [], []
    for label, truth, scores, tagged in zip(
        study.evaluation.classes, study.truth.T == 1, study.scores.T, study.tagged.T == 1, strict=True
    ):
        if truth.any():
            precision, recall, f1, _ = precision_recall_fscore_support(truth, tagged, average="binary", zero_division=0)
            figures = map(percent, (precision, recall, f1, average_precision_score(truth, scores)))
            measured.append((f1, [name(label), f"{np.count_nonzero(truth):,}", *figures]))
        else:
            untested.append([name(label), "0", *[MISSING] * 4])
    rows = [row for _, row in sorted(measured, key=lambda pair: pair[0])] + untested
    return part(
        "By class",
        table(["Class", "Tested", "Precision", "Recall", "F1", "AP"], rows, "classes"),
        remark("The lowest F1 comes first. Precision, recall and F1 are of the tags, and AP is of the scores."),
    )


def _cells(metrics: Metrics) -> list[str]:
    return [percent(getattr(metrics, field.name)) for field in fields(Metrics)]


def _spread(evaluation: Evaluation) -> str:
    return f"± {100 * evaluation.accuracy_sd:.1f}" if len(evaluation.folds) > 1 else MISSING


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
