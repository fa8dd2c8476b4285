"""Solves the problem of scikit-learn's `LinearSVC`, for many classes over the same rows.

Each class minimises |w|² / 2 + Σ cost · max(0, 1 - sign · w·row)². `LinearSVC` copies and passes over all rows for
each class, which is too slow for hundreds. Newton's method needs a few steps, in which a class reads only the rows
inside its margin, and two matrix products do the rest for all classes.
"""

import numpy as np
from numpy.typing import NDArray

from earmark.ingest.samples import Floats

MOST_STEPS = 100
TOLERANCE = 1e-4  # of the loss; a class is done when a step promises less
SHARES = 0.5 ** np.arange(12)  # of a step, tried in turn
GUESSED_MARGIN = 2.0  # deviations above the mean row


def first_guess(rows: Floats, present: NDArray[np.bool_]) -> Floats:
    """By least squares, scaled so that few rows lie inside the margin: (class, dimension). Any start would do."""
    offsets = rows - (middle := rows.mean(axis=0))
    scatter = offsets.T @ offsets / len(rows)
    means = present @ offsets / present.sum(axis=1, keepdims=True, dtype=np.float32)
    directions = np.linalg.solve(scatter + np.eye(len(scatter)) * (scatter.diagonal().mean() + 1e-6), means.T).T
    high = (directions * means).sum(axis=1)
    low = np.minimum(GUESSED_MARGIN * np.sqrt((directions @ scatter * directions).sum(axis=1).clip(0)), high / 2)
    scales = 2 / np.maximum(high - low, 1e-3)
    directions[:, -1] -= directions @ middle + (high + low) / 2
    return (directions * scales[:, None]).astype(np.float32)


def solve(rows: Floats, present: NDArray[np.bool_], costs: Floats, start: Floats) -> Floats:
    """`rows` is (row, dimension) and ends in a column of ones, `present` and `costs` are (class, row)."""
    problems = [_Problem(*each) for each in zip(present, costs, start, start @ rows.T, strict=True)]
    unsolved = problems
    for _ in range(MOST_STEPS):
        pulls = np.stack([each.pulls() for each in unsolved]) @ rows
        gradients = np.stack([each.weights for each in unsolved]) - pulls
        steps = np.stack([each.newton_step(rows, own) for each, own in zip(unsolved, gradients, strict=True)])
        moves = zip(unsolved, steps, steps @ rows.T, -(steps * gradients).sum(axis=1), strict=True)
        if not (unsolved := [each for each, *move in moves if each.advance(*move)]):
            break
    return np.stack([each.weights for each in problems])


class _Problem:
    """One class, on its way to the minimum."""

    def __init__(self, present: NDArray[np.bool_], costs: Floats, weights: Floats, margins: Floats) -> None:
        self.weights = weights
        self._signs = np.where(present, np.float32(1), np.float32(-1))
        self._costs = costs
        self._slacks = 1 - self._signs * margins
        self._inside = np.zeros(len(costs), bool)
        self._hessian = np.eye(len(weights))

    def pulls(self) -> Floats:
        return 2 * self._costs * self._signs * np.maximum(self._slacks, 0)

    def newton_step(self, rows: Floats, gradient: Floats) -> Floats:
        """The Hessian changes only by the rows that have crossed the margin."""
        inside = (self._slacks > 0) & (self._costs > 0)
        for sign, crossed in ((1, inside & ~self._inside), (-1, self._inside & ~inside)):
            scaled = rows[crossed] * np.sqrt(2 * self._costs[crossed, None])
            self._hessian += sign * (scaled.T @ scaled)
        self._inside = inside
        return -np.linalg.solve(self._hessian, gradient).astype(np.float32)

    def advance(self, step: Floats, by_row: Floats, promised: float) -> bool:
        """Takes as much of the step as lowers the loss, and says whether another is worth taking."""
        before = self._loss(self.weights, self._slacks)
        for share in SHARES.tolist():
            weights, slacks = self.weights + share * step, self._slacks - share * self._signs * by_row
            if self._loss(weights, slacks) < before:
                self.weights, self._slacks = weights, slacks
                return promised > TOLERANCE * before
        return False

    def _loss(self, weights: Floats, slacks: Floats) -> float:
        return float(weights @ weights / 2 + self._costs @ np.maximum(slacks, 0) ** 2)
