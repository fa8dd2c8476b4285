"""Fits the recogniser's SVMs, one for each class."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.serving.encoder import unit
from earmark.serving.examples import Example
from earmark.serving.recogniser import Svm
from earmark.serving.svm_solver import first_guess, solve
from earmark.store.database import in_batches

PENALTY = 0.1  # C
MOST_WINDOWS = 40_000  # in all; beyond it, recordings are thinned to about so many
LEAST_FOCUSED = 5  # windows; a label over no more than this holds for all of them
UNLIKE = 0.5  # of the usual cosine between a class's windows and their mean
BACKGROUND_WEIGHT = 0.3
BLOCK = 32  # classes that are solved together


def fit_svm(examples: list[Example]) -> Svm:
    stride = -(-sum(len(example.windows) for example in examples) // MOST_WINDOWS)
    examples = [_thinned(example, stride) for example in examples] if stride > 1 else examples
    windows = np.concatenate([example.windows for example in examples])
    targets = np.concatenate([example.targets for example in examples]).T.copy()  # (class, window)
    counts = np.array([len(example.windows) for example in examples])
    weights = np.repeat([example.total_weight for example in examples] / counts, counts).astype(np.float32)
    focusable = [
        np.arange(end - count, end)
        for example, count, end in zip(examples, counts, counts.cumsum(), strict=True)
        if count > LEAST_FOCUSED and not example.is_timed
    ]
    firsts = np.array([rows[0] for rows in focusable], int)
    rows = np.column_stack([windows, np.ones(len(windows), np.float32)])  # the last weight is the bias

    def fitted(block: NDArray, start: Floats) -> Floats:
        return solve(rows, block == 1, _costs(windows, block, weights), start)

    found = np.zeros((len(targets), rows.shape[1]), np.float32)
    found[:, -1] = -1
    learnt = np.flatnonzero((targets == 1).any(axis=1))
    found[learnt] = first_guess(rows, (targets == 1)[learnt])
    for block in in_batches(learnt, BLOCK):
        found[block] = fitted(targets[block], found[block])
        long = {column: list(compress(focusable, targets[column, firsts] == 1)) for column in block}
        if again := [column for column in block if long[column]]:
            focused = [_focused(targets[column], rows, found[column], long[column]) for column in again]
            found[again] = fitted(np.stack(focused), found[again])
    return Svm(found[:, :-1].T.copy(), found[:, -1].copy())


def _thinned(example: Example, stride: int) -> Example:
    """The count starts again wherever a class comes or goes, so that no short event is lost."""
    present, rows = example.targets == 1, np.arange(len(example.windows))
    is_first = np.append(True, (present[1:] != present[:-1]).any(axis=1))
    kept = (rows - np.maximum.accumulate(rows * is_first)) % stride == 0
    return replace(example, windows=example.windows[kept], targets=example.targets[kept])


def _costs(windows: Floats, targets: NDArray, weights: Floats) -> Floats:
    """Of errors, as (class, window). The windows for a class and those against it weigh the same in all."""
    present, costs = targets == 1, np.tile(weights, (len(targets), 1))
    if (unknown := np.isnan(targets)).any():
        costs[unknown] *= BACKGROUND_WEIGHT * _is_unlike(windows, present)[unknown]
    sides = [
        costs.sum(axis=1, where=side, keepdims=True, dtype=float).astype(np.float32) for side in (present, ~present)
    ]
    return costs * (PENALTY / 2 * sum(sides)) / np.where(present, *sides).clip(1e-9)


def _focused(target: NDArray, windows: Floats, direction: NDArray, recordings: list[NDArray]) -> NDArray:
    """A label says that a class is heard somewhere, so the less likely half of its windows become unknown."""
    focused = target.copy()
    for rows in recordings:
        margins = windows[rows] @ direction
        focused[rows[margins < np.median(margins)]] = np.nan
    return focused


def _is_unlike(windows: Floats, present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """An unknown window is left out if it could be the class. One that sounds nothing like it serves as background.

    Without that, a class that was added on its own would know of no real sound that it is not.
    """
    cosines = unit(present @ windows) @ windows.T
    return cosines < UNLIKE * np.array([[np.median(own[rows])] for own, rows in zip(cosines, present, strict=True)])
