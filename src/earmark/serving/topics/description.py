"""Topic vectors. Each half minute of an upload is seen three ways: by its sound, its events and its words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.serving.encoder import unit
from earmark.serving.events import probability
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, TEXT, Index, vector_ids
from earmark.serving.recogniser import Recogniser, Svm
from earmark.serving.sampling import evenly
from earmark.serving.speech.passages import Said, spans_of
from earmark.serving.vectors import windows_of
from earmark.store import contents, models, outputs, transcripts
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.transcripts import Transcripts
from earmark.times import Timeline

VIEWS = ("sound", "events", "words")
PART_WINDOWS = 32
EVENT_SHARPNESS = 4  # log-odds for each unit of the SVM's margin
LEAST_CENTRED = 10  # the mean of fewer says too much of each
DAMPED = 4  # directions, which become as weak as the next
DAMPER_UPLOADS, DAMPER_WINDOWS = 500, 64  # of each
PAGE = 1000  # contents whose transcripts are held in memory at a time


@dataclass(frozen=True)
class Parts:
    spans: NDArray  # (part, 2), in the original
    views: list[Floats]  # (part, dimension) each; zeros where nothing is said

    def some(self, most: int) -> Parts:
        if len(self.spans) <= most:
            return self
        rows = evenly(len(self.spans), most)
        return Parts(self.spans[rows], [view[rows] for view in self.views])


@dataclass(frozen=True)
class Damper:
    """Weakens the strongest directions among the archive's windows, such as pitch, which would decide alone."""

    middle: Floats  # (dimension,)
    directions: Floats  # (direction, dimension), each as long as the root of the share that it loses

    @classmethod
    def of(cls, uploads: Iterable[Floats]) -> Damper:
        drawn = [own[evenly(len(own), DAMPER_WINDOWS)] for own in uploads]
        if len(drawn) < LEAST_CENTRED:
            return cls(np.zeros(1, np.float32), np.empty((0, 1), np.float32))
        windows = np.concatenate(drawn)
        offsets = unit(windows - windows.mean(axis=0))
        powers, directions = np.linalg.eigh(offsets.T @ offsets)
        powers = powers[-DAMPED - 1 :].clip(1e-9)
        lost = 1 - (powers[0] / powers[1:]) ** 0.5
        return cls(windows.mean(axis=0), (directions[:, -DAMPED:] * lost**0.5).T.astype(np.float32))

    def damped(self, windows: Floats) -> Floats:
        offsets = windows - self.middle
        return unit(offsets - offsets @ self.directions.T @ self.directions) if self.directions.size else windows


@dataclass(frozen=True)
class Describer:
    """Bound to the models whose vectors it reads. A view that has no model has no dimensions."""

    encoder_id: str
    damper: Damper
    svm: Svm
    sentences_id: str
    word_dimensions: int

    @classmethod
    def live(cls, db: Connection, home: Home) -> Describer:
        encoder, recogniser = models.in_role(db, "encoder"), models.in_role(db, "recogniser")
        sentences = models.in_role(db, "sentences") if home.settings.speech else None
        no_classes = Svm(np.empty((0, 0), np.float32), np.empty(0, np.float32))
        encoder_id = encoder.id if encoder else ""
        sound = Index.open(db, home.files, encoder_id, SOUND)
        sample = contents.by_ids(db, contents.sample(db, encoder_id, DAMPER_UPLOADS)).values()
        return cls(
            encoder_id,
            Damper.of(windows_of(sound, content) for content in sorted(sample, key=lambda content: content.key)),
            Recogniser.load(home.files, recogniser).svm if recogniser else no_classes,
            sentences.id if sentences else "",
            sentences.facts["dimensions"] if sentences else 0,
        )

    def parts(self, windows: Floats, timeline: Timeline, said: Said | None) -> Parts:
        count = max(1, round(len(windows) / PART_WINDOWS))
        edges = np.arange(count + 1) * len(windows) // count
        tiles = tile_spans(timeline)
        spans = np.column_stack([tiles[edges[:-1], 0], tiles[edges[1:] - 1, 1]])
        events = windows[:, :0]
        if len(self.svm.biases):  # the last bin is for windows with no event
            heard = probability(EVENT_SHARPNESS * self.svm.margins(windows))
            events = np.column_stack([heard, 1 - heard.max(axis=1)])
        words = np.zeros((count, self.word_dimensions), np.float32)
        if said and self.word_dimensions:
            overlaps = np.minimum(spans[:, 1:], said.spans[:, 1]) - np.maximum(spans[:, :1], said.spans[:, 0])
            words = overlaps.clip(0) @ said.vectors
        sound, histogram = (np.add.reduceat(each, edges[:-1]) for each in (self.damper.damped(windows), events))
        return Parts(spans, [unit(sound), unit(np.sqrt(histogram)), unit(words)])

    def each(
        self, db: Connection, files: Files, ids: Iterable[int], said: Transcripts | None = None
    ) -> Iterator[tuple[int, Parts]]:
        """Of those that are indexed, without touching audio. Their transcripts are read unless they are at hand."""
        sound, text = Index.open(db, files, self.encoder_id, SOUND), Index.open(db, files, self.sentences_id, TEXT)
        for page in in_batches(sorted(ids), PAGE):
            understood = outputs.contents_of(db, self.sentences_id, among=page) if self.sentences_id else set()
            spoken = transcripts.load(db, files, understood) if said is None else said
            for key, content in contents.by_ids(db, outputs.contents_of(db, self.encoder_id, among=page)).items():
                words = None
                if key in understood and key in spoken:
                    words = Said(text.fetch(vector_ids(key, len(spans := spans_of(spoken[key])))), spans)
                yield key, self.parts(windows_of(sound, content), content.timeline, words)

    def stored(self, db: Connection, files: Files, ids: Iterable[int], most_parts: int) -> dict[int, Parts]:
        """Of those that are indexed, in the order given."""
        wanted = list(ids)
        found = {key: parts.some(most_parts) for key, parts in self.each(db, files, wanted)}
        return {key: found[key] for key in wanted if key in found}


def stacked(all_parts: Iterable[Parts]) -> list[Floats]:
    """Each view of them all."""
    return [np.concatenate(view) for view in zip(*(parts.views for parts in all_parts), strict=True)]


def centres_of(views: list[Floats]) -> list[Floats]:
    """What all uploads share tells no topics apart."""
    present = (view[view.any(axis=1)] for view in views)
    return [view.sum(axis=0) * np.float32(len(view) >= LEAST_CENTRED) / max(1, len(view)) for view in present]


def centred(views: list[Floats], centres: list[Floats]) -> list[Floats]:
    return [unit(view - centre) * view.any(axis=1, keepdims=True) for view, centre in zip(views, centres, strict=True)]


def joined(views: list[Floats], weights: Iterable[float]) -> Floats:
    """Unit vectors, whose cosine is the weighted mean of the centred views' cosines."""
    return unit(np.hstack([view * np.float32(weight**0.5) for view, weight in zip(views, weights, strict=True)]))
