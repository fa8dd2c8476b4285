"""Timed events from the windows' probabilities."""

import numpy as np
from numpy.typing import NDArray

from earmark.records import Event

HOLD = 0.6  # of a class's threshold; an event that has started lasts while its windows stay above this
JOIN_S = 1.0  # events of one class that lie closer are one


def find_events(label: str, probabilities: NDArray, spans: NDArray, threshold: float) -> list[Event]:
    """Runs of windows that reach the threshold somewhere, by hysteresis. `spans` is (window, 2)."""
    held = np.flatnonzero(probabilities >= HOLD * threshold)
    breaks = np.flatnonzero(spans[held[1:], 0] - spans[held[:-1], 1] >= JOIN_S) + 1
    return [
        Event(label, round(float(spans[run[0], 0]), 3), round(float(spans[run[-1], 1]), 3), round(float(peak), 4))
        for run in np.split(held, breaks)
        if (peak := probabilities[run].max(initial=0)) >= threshold
    ]
