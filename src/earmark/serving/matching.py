"""Finds the same recording. The index proposes an offset, and the prints must then agree all along it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.errors import InputError
from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.flac import read_flac
from earmark.ingest.items import Item, printable
from earmark.ingest.recording import Recording
from earmark.ingest.samples import Floats
from earmark.records import Match
from earmark.serving.fingerprints import DENSE, STORED
from earmark.serving.index import FINGERPRINTS, Index, content_ids, vector_ids, window_numbers
from earmark.serving.sampling import evenly
from earmark.settings import Settings
from earmark.store import contents, uploads
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.models import FINGERPRINT
from earmark.times import Span, to_seconds

# Unrelated prints have cosines around 0, with a deviation of 0.09.
SEED_COSINE = 0.42  # of a pair that proposes an offset
CHANCE_COSINE = 0.3  # a pair is evidence as far as it exceeds this, and counts against as far as it falls short
LEAST_EVIDENCE = 0.35
OFFSETS = 8  # tried for each candidate, as a sound that repeats proposes several
PHASES = STORED.step // DENSE.step
PROBED_RUNS = 256  # of so many dense prints, spread over a long query
TOLERANCE_S = 0.51 * to_seconds(DENSE.step)


@dataclass(frozen=True)
class Prints:
    vectors: Floats  # (print, dimension)
    spans: NDArray  # (print, 2)

    @classmethod
    def dense(cls, files: Files, content: Content) -> Prints:
        assert content.audio_file
        with files.open(content.audio_file) as file:
            return cls(DENSE.prints(read_flac(file, content.timeline)), DENSE.spans(content.timeline))


@dataclass(frozen=True)
class Alignment:
    evidence: float
    offset_s: float  # a time in the other recording, less the same moment's in the query
    span: Span  # of the query

    @property
    def score(self) -> float:
        return round(self.evidence / (self.evidence + LEAST_EVIDENCE), 4)


def prints_of_media(settings: Settings, item: Item, media: Path | ArrayAudio) -> Prints:
    recording = Recording(item, media, settings.silence)
    vectors = DENSE.prints(recording.chunks())
    if recording.status != "ok":
        raise InputError(recording.status, f"{printable(item.source)} has no sound to match ({recording.status}).")
    return Prints(vectors, DENSE.spans(recording.timeline))


def stored_matches(db: Connection, files: Files, query: Prints, start_s: float = 0.0) -> list[Match]:
    """Best first. The query's prints are dense, and `start_s` is where it starts on their timeline."""
    stored: dict[int, Content] = {}

    def spans_of(ids: Iterable[int]) -> dict[int, NDArray]:
        stored.update(contents.by_ids(db, ids))
        return {content.id: STORED.spans(content.timeline) for content in stored.values()}

    runs = evenly(-(-len(query.vectors) // PHASES), PROBED_RUNS)
    probes = np.add.outer(runs * PHASES, np.arange(PHASES)).ravel()
    index = Index.open(db, files, FINGERPRINT, FINGERPRINTS)
    found = alignments(index, query, probes[probes < len(query.vectors)], spans_of)
    matches = []
    for content_id, owners in uploads.by_content(db, found).items():
        each, kept = found[content_id], stored[content_id].timeline.spans
        shared = np.clip(np.add([each.span.start_s, each.span.end_s], each.offset_s), kept[0].start_s, kept[-1].end_s)
        times = [round(time_s, 3) + 0.0 for time_s in (start_s + each.offset_s, *shared.tolist())]
        matches += [Match(upload.id, upload.source, each.score, *times) for upload in owners]
    return sorted(matches, key=lambda match: (-match.score, match.id))


def alignments(
    index: Index, query: Prints, probes: NDArray, spans_of: Callable[[Iterable[int]], dict[int, NDArray]]
) -> dict[int, Alignment]:
    """The best for each recording in the index that matches. One side's prints are dense, and the other's stored."""
    rows, cosines, ids = index.within(query.vectors[probes], SEED_COSINE)
    order = np.lexsort((-cosines, content_ids(ids)))
    owners, firsts = np.unique(content_ids(ids[order]), return_index=True)
    seeds = dict(zip(owners.tolist(), np.split(order, firsts[1:]), strict=False))
    found = {}
    for owner, spans in spans_of(seeds).items():
        offsets = spans[window_numbers(ids[seeds[owner]]), 0] - query.spans[probes[rows[seeds[owner]]], 0]
        # Many pairs agree on a true offset, and the best single pair may be a repeat.
        steps = np.round(offsets / TOLERANCE_S)
        _, places, members = np.unique(steps, return_index=True, return_inverse=True)
        support = np.bincount(members, cosines[seeds[owner]] - CHANCE_COSINE)
        tried = (_aligned(index, owner, spans, query, x) for x in offsets[places[np.argsort(-support)[:OFFSETS]]])
        if (best := max(tried, key=lambda each: each.evidence)).evidence >= LEAST_EVIDENCE:
            found[owner] = best
    return found


def _aligned(index: Index, owner: int, spans: NDArray, query: Prints, offset_s: float) -> Alignment:
    """The evidence is that of the best unbroken run of pairs, so the two may share only a part."""
    wanted = query.spans[:, 0] + offset_s
    theirs = np.searchsorted(spans[:, 0], wanted - TOLERANCE_S).clip(max=len(spans) - 1)
    mine = np.flatnonzero(np.abs(spans[theirs, 0] - wanted) <= TOLERANCE_S)
    mine = mine[np.unique(theirs[mine], return_index=True)[1]]
    if not len(mine):
        return Alignment(0, 0, Span(0, 0))
    cosines = np.einsum("pd,pd->p", query.vectors[mine], index.fetch(vector_ids(owner)[0] + theirs[mine]))
    sums = np.concatenate([[0], np.cumsum(cosines - CHANCE_COSINE)])
    gains = sums - np.minimum.accumulate(sums)
    end = max(1, int(gains.argmax()))
    first = int(sums[:end].argmin())
    shared = Span(float(query.spans[mine[first], 0]), float(query.spans[mine[end - 1], 1]))
    return Alignment(float(gains[end]), float(offset_s), shared)
