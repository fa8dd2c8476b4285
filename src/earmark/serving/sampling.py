"""Repeatable ways to choose among examples, for the networks and the recogniser alike."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

FOLDS = 3


def evenly(count: int, most: int) -> NDArray:
    """At most so many of `count` positions, spread from the first to the last."""
    return np.linspace(0, count - 1, min(most, count)).astype(int)


def deal_folds(groups: Iterable[str]) -> dict[str, int]:
    """Each group's fold, dealt in turn. Given in the order of their classes, every class is spread over the folds."""
    return {group: number % FOLDS for number, group in enumerate(dict.fromkeys(groups))}
