"""Fits the recogniser's SVMs, one for each class."""

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import LinearSVC

from earmark.serving.encoder import unit
from earmark.serving.examples import Example
from earmark.serving.recogniser import Svm

PENALTY = 0.1  # C
MOST_WINDOWS = 40_000  # in all; beyond it, recordings are thinned
FULL_WEIGHT_WINDOWS = 10  # a recording counts for more with its length, up to this
LEAST_FOCUSED = 5  # windows; a label over no more than this holds for all of them
UNLIKE = 0.5  # of the usual cosine between a class's windows and their mean
BACKGROUND_WEIGHT = 0.3


def fit_svm(examples: list[Example]) -> Svm:
    stride = -(-sum(len(example.windows) for example in examples) // MOST_WINDOWS)
    windows = np.concatenate([example.windows[::stride] for example in examples]).astype(np.float64)
    targets = np.concatenate([example.targets[::stride] for example in examples])
    counts = np.array([len(example.windows[::stride]) for example in examples])
    shares = np.minimum(counts, FULL_WEIGHT_WINDOWS) ** 0.5 / counts
    weights = np.repeat(shares * [example.weight for example in examples], counts)

    rows = np.split(np.arange(len(windows)), counts.cumsum()[:-1])
    untimed = [own for own, example in zip(rows, examples, strict=True) if not example.is_timed]

    svm = Svm(np.zeros((windows.shape[1], targets.shape[1]), np.float32), np.full(targets.shape[1], -1, np.float32))
    for column, target in enumerate(targets.T):
        if (target == 1).any():
            direction, _ = _fit_one(windows, target, weights)
            focused = _focused(target, windows @ direction, untimed)
            svm.weights[:, column], svm.biases[column] = _fit_one(windows, focused, weights)
    return svm


def _fit_one(windows: NDArray, target: NDArray, weights: NDArray) -> tuple[NDArray, float]:
    present = target == 1
    weights = weights * np.where(np.isnan(target), BACKGROUND_WEIGHT * _is_unlike(windows, present), 1)
    machine = LinearSVC(C=PENALTY, class_weight="balanced", dual=True, tol=1e-2, random_state=0)
    machine.fit(windows[weights > 0], present[weights > 0], sample_weight=weights[weights > 0])
    return machine.coef_[0], machine.intercept_[0]


def _focused(target: NDArray, margins: NDArray, recordings: list[NDArray]) -> NDArray:
    """A label says that a class is heard somewhere, so the less likely half of its windows become unknown."""
    focused = target.copy()
    for rows in recordings:
        if len(rows) > LEAST_FOCUSED and target[rows[0]] == 1:
            focused[rows[margins[rows] < np.median(margins[rows])]] = np.nan
    return focused


def _is_unlike(windows: NDArray, present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """An unknown window is left out if it could be the class. One that sounds nothing like it serves as background.

    Without that, a class that was added on its own would know of no real sound that it is not.
    """
    cosines = windows @ unit(windows[present].mean(axis=0))
    return cosines < UNLIKE * np.median(cosines[present])
