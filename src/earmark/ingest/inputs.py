"""Everything that one job is given, read before anything is stored."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.items import Item, absolute, is_url, merge
from earmark.ingest.mapping import unmatched
from earmark.ingest.sources import (
    LabelledSource,
    Lookup,
    Reading,
    Source,
    each_source,
    origin_of,
    read_source,
    read_with_labels,
)


@dataclass(frozen=True)
class Inputs:
    items: list[Item]  # one an id, with those of `labelled`
    labelled: list[LabelledSource]
    readings: list[Reading]
    notes: list[str]


def read_inputs(
    sources: Iterable[Source | Iterable[Source]],
    labeled: Iterable[str | os.PathLike[str]],
    holdout: Iterable[str | os.PathLike[str]],
    sample_rate: int | None,
    lookup: Lookup,
) -> Inputs:
    readings, labelled = [], []
    for paths, is_holdout in ((labeled, False), (holdout, True)):
        for path in paths:
            readings.append(reading := read_with_labels(path, lookup))
            labelled.append(LabelledSource(origin_of(path), reading.items, is_holdout))
    for given in sources:
        _require_folder(given)
        readings += [read_source(source, sample_rate, lookup) for source in each_source([given])]
    notes = unmatched(lookup.classes, [reading.selection for reading in readings if reading.selection])
    notes += [note for reading in readings for note in reading.notes]
    notes += [f"Found no audio or video in {reading.source}." for reading in readings if not reading.items]
    return Inputs(merge(item for reading in readings for item in reading.items), labelled, readings, notes)


def _require_folder(source: Source | Iterable[Source]) -> None:
    """A folder that is missing must stop a job every night, and not be recorded once as a failed file."""
    is_path = isinstance(source, str | os.PathLike) and not is_url(name := os.fspath(source))
    if is_path and name and not (path := Path(absolute(name))).suffix and not os.path.lexists(path):
        raise EarmarkError(f"{path} does not exist.")
