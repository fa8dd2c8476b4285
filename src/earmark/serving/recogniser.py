"""The recogniser: a linear SVM for each class over window vectors, with calibration and thresholds."""

from dataclasses import dataclass, fields

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.records import Event, Tag
from earmark.serving.events import find_events
from earmark.serving.frontend import tile_spans
from earmark.store.files import Files
from earmark.store.models import Model
from earmark.store.scores import Heard
from earmark.times import Timeline

ARRAYS_PART = "recogniser.safetensors"
RUN = 3  # windows; an upload's margin is that of its best run


@dataclass(frozen=True)
class Svm:
    weights: Floats  # (dimension, class)
    biases: Floats

    def margins(self, windows: Floats) -> Floats:
        return windows @ self.weights + self.biases


def best_run(margins: Floats) -> Floats:
    """The highest mean over a run of windows: (window, class) -> (class,)."""
    return np.lib.stride_tricks.sliding_window_view(margins, min(RUN, len(margins)), axis=0).mean(axis=2).max(axis=0)


@dataclass(frozen=True)
class Calibration:
    slopes: Floats
    offsets: Floats
    thresholds: Floats

    def probabilities(self, margins: NDArray) -> NDArray:
        return (1 + np.tanh((margins.astype(np.float64) * self.slopes + self.offsets) / 2)) / 2


@dataclass(frozen=True)
class Recogniser:
    id: str
    classes: list[str]
    svm: Svm
    calibration: Calibration

    def recognise(self, windows: Floats, timeline: Timeline) -> Heard:
        margins = self.svm.margins(windows)
        scores = self.calibration.probabilities(best_run(margins)).round(6)
        spans = tile_spans(timeline)
        by_window = self.calibration.probabilities(margins)
        tags: list[Tag] = []
        events: list[Event] = []
        for column in np.argsort(-scores, kind="stable"):
            if scores[column] >= (threshold := float(self.calibration.thresholds[column])):
                tags.append(Tag(self.classes[column], float(scores[column])))
                events += find_events(self.classes[column], by_window[:, column], spans, threshold)
        events.sort(key=lambda event: (event.start_s, event.label))
        return Heard(dict(zip(self.classes, scores.tolist(), strict=True)), tags, events, self.id)

    @classmethod
    def load(cls, files: Files, model: Model) -> "Recogniser":
        arrays = safetensors.numpy.load(model.read(files, ARRAYS_PART))
        svm, calibration = ([arrays[field.name] for field in fields(part)] for part in (Svm, Calibration))
        return cls(model.id, model.facts["classes"], Svm(*svm), Calibration(*calibration))


def saved(svm: Svm, calibration: Calibration) -> dict[str, bytes]:
    arrays = {name: np.ascontiguousarray(array) for name, array in (vars(svm) | vars(calibration)).items()}
    return {ARRAYS_PART: safetensors.numpy.save(arrays)}
