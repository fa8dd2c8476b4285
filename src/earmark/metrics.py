"""How well scores and tags match the truth. All are (clip, class)."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from earmark.records.evaluation import Metrics


def measure(truth: NDArray, scores: NDArray, tagged: NDArray[np.bool_]) -> Metrics:
    """`truth` is 1 or 0. Accuracy and mAP@3 are over the clips that have a class; a clip with no score is wrong."""
    present = truth == 1
    ranked = np.argsort(-scores, axis=1, kind="stable")[:, :3]
    hits = np.take_along_axis(present & scores.any(axis=1, keepdims=True), ranked, axis=1)[present.any(axis=1)]
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    at_3 = (precisions * hits).sum(axis=1) / np.minimum(present.sum(axis=1)[present.any(axis=1)], 3)

    by_class = [
        (
            average_precision_score(present[:, column], scores[:, column]),
            *precision_recall_fscore_support(present[:, column], tagged[:, column], average="binary", zero_division=0)[
                :3
            ],
        )
        for column in np.flatnonzero(present.any(axis=0))
    ]
    if not by_class:
        return Metrics(0, 0, 0, 0, 0, 0)
    return Metrics(*(round(float(value), 4) for value in (hits[:, 0].mean(), at_3.mean(), *np.mean(by_class, axis=0))))


def confusion(truth: NDArray, scores: NDArray) -> NDArray:
    """(true class, best scored class or none). Where that is one of a clip's classes, its others are not counted."""
    best = np.where(scores.any(axis=1), scores.argmax(axis=1), scores.shape[1])
    chosen = best[:, None] == np.arange(scores.shape[1] + 1)
    right = (truth == 1) & chosen[:, :-1]
    return np.where(right.any(axis=1, keepdims=True), right, truth == 1).T.astype(int) @ chosen
