"""The live model's view of stored contents, for choosing what a reviewer hears."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, Index
from earmark.serving.recogniser import Recogniser
from earmark.serving.vectors import windows_of
from earmark.store import models, outputs
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import Span

CLIP_S = 10.6  # the most that a reviewer is asked to hear whole


class Listener:
    def __init__(self, db: Connection, files: Files) -> None:
        self._db = db
        self._files = files
        self.model = models.in_role(db, "recogniser")
        self.encoder_id = encoder.id if (encoder := models.in_role(db, "encoder")) else ""

    @cached_property
    def recogniser(self) -> Recogniser | None:
        return Recogniser.load(self._files, self.model) if self.model else None

    def windows(self, content: Content) -> Floats | None:
        """None if the live encoder has yet to hear it."""
        return next((windows for _, windows in self.each([content])), None)

    def each(self, batch: list[Content]) -> Iterator[tuple[Content, Floats]]:
        """Those that the live encoder has heard, with their windows."""
        indexed = outputs.contents_of(self._db, self.encoder_id, among=(content.id for content in batch))
        return ((content, windows_of(self._sound, content)) for content in batch if content.id in indexed)

    @cached_property
    def _sound(self) -> Index:
        return Index.open(self._db, self._files, self.encoder_id, SOUND)


def clip_around(content: Content, interest: NDArray) -> tuple[NDArray, Span]:
    """The windows of a short clip that holds the one of most interest, and its span."""
    spans = tile_spans(content.timeline)
    start_s = max(spans[0, 0], min(spans[interest.argmax()].mean() - CLIP_S / 2, spans[-1, 1] - CLIP_S))
    rows = np.flatnonzero((spans[:, 0] >= start_s) & (spans[:, 1] <= start_s + CLIP_S + 1e-6))
    return rows, Span(round(float(spans[rows[0], 0]), 3), round(float(spans[rows[-1], 1]), 3))
