"""Timed events from the windows' log-odds."""

import numpy as np
from numpy.typing import NDArray

from earmark.records import Event

JOIN_S = 0.5  # events of one class that lie closer are one


def probability(logits: NDArray) -> NDArray:
    return (1 + np.tanh(logits / 2)) / 2


def find_events(label: str, logits: NDArray, spans: NDArray, start: float, hold: float) -> list[Event]:
    """Runs of windows from `hold` up that reach `start` somewhere. `spans` is (window, 2)."""
    held = np.flatnonzero(logits >= hold)
    breaks = np.flatnonzero(spans[held[1:], 0] - spans[held[:-1], 1] >= JOIN_S) + 1
    times = spans.round(3)
    return [
        Event(label, float(times[run[0], 0]), float(times[run[-1], 1]), round(float(probability(peak)), 4))
        for run in np.split(held, breaks)
        if (peak := logits[run].max(initial=-np.inf)) >= start
    ]
