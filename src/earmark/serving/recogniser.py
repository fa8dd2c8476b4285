"""The recogniser: a linear SVM for each class over window vectors, with calibration and thresholds."""

import math
from dataclasses import dataclass, fields

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.records import Event, Tag
from earmark.serving.events import find_events, probability
from earmark.serving.frontend import tile_spans
from earmark.store.files import Files
from earmark.store.models import Model
from earmark.store.scores import Heard
from earmark.times import Timeline

ARRAYS_PART = "recogniser.safetensors"
RUN = 4  # windows
RUN_WEIGHT = 0.15  # beside the best single window, which lets a short event through
CLIP_WINDOWS = 12
LENGTH_DISCOUNT = 0.05  # of margin, for each factor of e by which an upload is longer than a clip


@dataclass(frozen=True)
class Svm:
    weights: Floats  # (dimension, class)
    biases: Floats

    def margins(self, windows: Floats) -> Floats:
        return windows @ self.weights + self.biases


def upload_margins(margins: Floats) -> Floats:
    """Those of the best window and run, less what more windows find by chance: (window, class) -> (class,)."""
    run = sliding_window_view(margins, min(RUN, len(margins)), axis=0).mean(axis=2).max(axis=0)
    best = (1 - RUN_WEIGHT) * margins.max(axis=0) + RUN_WEIGHT * run
    return best - LENGTH_DISCOUNT * math.log(max(1, len(margins) / CLIP_WINDOWS))


@dataclass(frozen=True)
class Calibration:
    slopes: Floats
    offsets: Floats
    thresholds: Floats  # log-odds

    def logits(self, margins: NDArray) -> NDArray:
        return margins.astype(np.float64) * self.slopes + self.offsets


@dataclass(frozen=True)
class Recogniser:
    id: str
    classes: list[str]
    svm: Svm
    calibration: Calibration

    def recognise(self, windows: Floats, timeline: Timeline) -> Heard:
        margins = self.svm.margins(windows)
        logits, by_window = self.calibration.logits(upload_margins(margins)), self.calibration.logits(margins)
        scores = probability(logits).round(8).tolist()
        spans = tile_spans(timeline)
        tags: list[Tag] = []
        events: list[Event] = []
        for column in np.argsort(-logits, kind="stable"):
            if logits[column] >= (threshold := float(self.calibration.thresholds[column])):
                tags.append(Tag(self.classes[column], scores[column]))
                events += find_events(self.classes[column], by_window[:, column], spans, threshold)
        events.sort(key=lambda event: (event.start_s, event.label))
        return Heard(dict(zip(self.classes, scores, strict=True)), tags, events, self.id)

    @classmethod
    def load(cls, files: Files, model: Model) -> "Recogniser":
        arrays = safetensors.numpy.load(model.read(files, ARRAYS_PART))
        svm, calibration = ([arrays[field.name] for field in fields(part)] for part in (Svm, Calibration))
        return cls(model.id, model.facts["classes"], Svm(*svm), Calibration(*calibration))


def saved(svm: Svm, calibration: Calibration) -> dict[str, bytes]:
    arrays = {name: np.ascontiguousarray(array) for name, array in (vars(svm) | vars(calibration)).items()}
    return {ARRAYS_PART: safetensors.numpy.save(arrays)}
