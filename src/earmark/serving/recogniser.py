"""The recogniser: a linear SVM for each class over window vectors, with calibration and thresholds."""

from dataclasses import dataclass, fields

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.ingest.samples import Floats
from earmark.records import Event, Tag
from earmark.records.stored import Model
from earmark.serving.events import find_events, probability
from earmark.serving.frontend import tile_spans
from earmark.store.files import Files
from earmark.store.scores import Heard
from earmark.times import Timeline

ARRAYS_PART = "recogniser.safetensors"
RUN = 4  # windows
RUN_WEIGHT = 0.15  # beside the best single window, which lets a short event through
CLIP_WINDOWS = 12
CLIP_STIRS = 2  # times that a margin rises above zero
LENGTH_DISCOUNT = 0.2  # of margin, for each factor of e by which a peak has more rivals than a clip has windows
RIVAL_RANGE = 2.0  # of margin below the peak; a window that is less like the class had no chance of being taken for it
SURE_RANGE = 0.32  # below the SVM's full margin of 1; that discount fades over it, so a clear event always passes
STIR_DISCOUNT = 0.03  # for each factor of e in stirs: a peak says less where much else resembles the class
EVENT_RELIEF = 0.6  # of log-odds; in an upload that has the tag, an event starts this far below the threshold
LEAST_HOLD = 1.8  # and lasts down to the SVM's boundary, or at least this far below the threshold


@dataclass(frozen=True)
class Svm:
    weights: Floats  # (dimension, class)
    biases: Floats

    def margins(self, windows: Floats) -> Floats:
        return windows @ self.weights + self.biases


def upload_margins(margins: Floats) -> Floats:
    """Those of the best window and run, less what more windows find by chance: (window, class) -> (class,)."""
    peak = margins.max(axis=0)
    near = np.maximum(margins, peak - 1)  # how unlike its surroundings are says nothing against an event
    run = sliding_window_view(near, min(RUN, len(margins)), axis=0).mean(axis=2).max(axis=0)
    best = (1 - RUN_WEIGHT) * peak + RUN_WEIGHT * run
    stirs = ((margins[1:] > 0) & (margins[:-1] <= 0)).sum(axis=0)
    best -= STIR_DISCOUNT * np.log(np.maximum(1, stirs / CLIP_STIRS))
    doubt = ((1 - peak) / SURE_RANGE).clip(0, 1)
    rivals = (margins > peak - RIVAL_RANGE).sum(axis=0)
    return (best - doubt * LENGTH_DISCOUNT * np.log(np.maximum(1, rivals / CLIP_WINDOWS))).astype(np.float32)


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
        passed = np.flatnonzero(logits >= self.calibration.thresholds)
        for column in passed[np.argsort(-logits[passed], kind="stable")]:
            tags.append(Tag(self.classes[column], scores[column]))
            events += self._events(column, by_window[:, column], spans, float(self.calibration.thresholds[column]))
        events.sort(key=lambda event: (event.start_s, event.label))
        return Heard(dict(zip(self.classes, scores, strict=True)), tags, events, self.id)

    def events_from(self, label: str, score: float, windows: Floats, timeline: Timeline) -> list[Event]:
        """The events of a class, were its threshold that score."""
        column = self.classes.index(label)
        logits = self.calibration.logits(self.svm.margins(windows))[:, column]
        return self._events(column, logits, tile_spans(timeline), float(np.log(score / (1 - score))))

    def _events(self, column: int, logits: NDArray, spans: NDArray, threshold: float) -> list[Event]:
        hold = min(threshold - LEAST_HOLD, float(self.calibration.offsets[column]))
        return find_events(self.classes[column], logits, spans, threshold - EVENT_RELIEF, hold)

    @classmethod
    def load(cls, files: Files, model: Model) -> Recogniser:
        arrays = safetensors.numpy.load(model.read(files, ARRAYS_PART))
        svm, calibration = ([arrays[field.name] for field in fields(part)] for part in (Svm, Calibration))
        return cls(model.id, model.facts["classes"], Svm(*svm), Calibration(*calibration))


def saved(svm: Svm, calibration: Calibration) -> dict[str, bytes]:
    arrays = {name: np.ascontiguousarray(array) for name, array in (vars(svm) | vars(calibration)).items()}
    return {ARRAYS_PART: safetensors.numpy.save(arrays)}
