"""What a dry run of `ingest` returns: how each source was understood, and the uploads that it would make."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Literal

from earmark.ingest.inputs import Inputs
from earmark.ingest.items import NO_CLASS, Item, printable
from earmark.ingest.sources import Reading
from earmark.records.stored import Label

Place = Literal["local", "url", "missing"]


@dataclass(frozen=True, slots=True)
class PlannedLabel:
    label: str
    present: bool
    start_s: float | None
    end_s: float | None


@dataclass(frozen=True, slots=True)
class PlannedUpload:
    id: str
    source: str
    audio: Place
    start_s: float
    end_s: float | None
    labels: tuple[PlannedLabel, ...]
    topic: str | None
    fold: str | None
    group: str | None
    metadata: dict[str, str]


@dataclass(frozen=True)
class SourceSummary:
    """Apart from `rows`, the counts are of uploads."""

    source: str
    format: str
    columns: dict[str, str]  # the role of each
    rows: int
    uploads: int
    audio: dict[Place, int]
    classes: dict[str, int]
    negatives: int  # labelled, and with no class
    unlabeled: int
    left_out: dict[str, int]  # by cause


@dataclass(frozen=True)
class Preview:
    sources: list[SourceSummary]
    notes: list[str]
    uploads: list[PlannedUpload]


def preview(inputs: Inputs) -> Preview:
    places = {item.id: _place(item) for item in inputs.items}
    planned = cache(_planned_label)
    uploads = [
        PlannedUpload(
            item.id,
            printable(item.source),
            places[item.id],
            item.crop.start_s,
            item.crop.end_s,
            tuple(map(planned, item.labels)),
            item.topic,
            item.fold,
            item.group,
            item.metadata,
        )
        for item in inputs.items
    ]
    return Preview([_summary(reading, places) for reading in inputs.readings], inputs.notes, uploads)


def _place(item: Item) -> Place:
    return "url" if item.is_url else "local" if item.audio or os.path.exists(item.source) else "missing"  # noqa: PTH110


def _planned_label(label: Label) -> PlannedLabel:
    start_s, end_s = (label.span.start_s, label.span.end_s) if label.span else (None, None)
    return PlannedLabel(label.name or NO_CLASS, label.present or not label.name, start_s, end_s)


def _summary(reading: Reading, places: dict[str, Place]) -> SourceSummary:
    classes: Counter[str] = Counter()
    negatives = unlabeled = 0
    for labels, count in Counter(item.labels for item in reading.items).items():
        present = {label.name for label in labels if label.name and label.present}
        classes.update(dict.fromkeys(present, count))
        negatives += count * bool(labels and not present)
        unlabeled += count * (not labels)
    return SourceSummary(
        source=printable(reading.source),
        format=reading.format,
        columns=reading.columns,
        rows=reading.rows,
        uploads=len(reading.items),
        audio=dict(Counter(places[item.id] for item in reading.items)),
        classes=dict(sorted(classes.items(), key=lambda pair: (-pair[1], pair[0]))),
        negatives=negatives,
        unlabeled=unlabeled,
        left_out=reading.selection.left_out if reading.selection else {},
    )
