"""The index: for each encoder and space, a few immutable segments that are searched together."""

from collections.abc import Iterable, Iterator
from weakref import WeakValueDictionary

import faiss
import numpy as np
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.serving import segment_files
from earmark.serving.inverted_lists import Ids, InvertedLists, row_blocks
from earmark.serving.segment_files import SUFFIX, Entries, Joined, Remote
from earmark.store import segments
from earmark.store.files import Files
from earmark.store.segments import Segment

SOUND = "sound"  # a vector for each window
UPLOAD = "upload"  # a vector for each content
FINGERPRINTS = "fingerprint"  # a print for each second or so; they belong to no encoder
TEXT = "text"  # a vector for each passage of a transcript
TOPIC = "topic"  # a vector for each part of the uploads that vote in a topic lookup
WINDOW_BITS = 20  # an id is its content's id, then its window's number; this many bits count 279 hours

# A segment of this size gets inverted lists. Prints are near-random, so no centroid tells where a match lies.
LISTED_SIZE, LISTED_SPACES = 20_000, (SOUND, UPLOAD, TEXT)
ENOUGH_CANDIDATES = 1000  # for a query, however alike they are
PAIRS = 2**19  # of a query and a vector, that are compared at a time

_in_use: WeakValueDictionary[str, Entries] = WeakValueDictionary()  # by path; a process loads a segment once


def vector_ids(content_id: int, count: int = 1) -> Ids:
    return (content_id << WINDOW_BITS) + np.arange(count, dtype=np.int64)


def content_ids(ids: Ids) -> Ids:
    return ids >> WINDOW_BITS


def window_numbers(ids: Ids) -> Ids:
    return ids & (2**WINDOW_BITS - 1)


def write_segment(files: Files, encoder_id: str, space: str, parts: Iterable[tuple[Ids, Floats]]) -> Segment:
    """Writes a segment of at least one vector. It is part of the index once `segments.add` has committed it."""
    joined, lists = Joined(parts), None
    if space in LISTED_SPACES and len(joined.ids) >= LISTED_SIZE:
        lists = InvertedLists.of(joined.ids, content_ids(joined.ids), joined.vectors_at)
    return _written(files, encoder_id, space, joined, lists)


def segment_without(files: Files, segment: Segment, gone: list[int]) -> Segment | None:
    """A copy without those contents: the segment itself if it has none of them, and None if it has nothing else."""
    old = _shared(files, segment)
    ids = old.ids[np.isin(content_ids(old.ids), gone)]
    if len(ids) in (0, len(old.ids)):
        return None if len(ids) else segment
    joined = Joined([(old.ids, old.vectors)], leave_out=ids)
    lists = old.lists.without(ids) if old.lists and len(joined.ids) >= LISTED_SIZE else None
    return _written(files, segment.encoder_id, segment.space, joined, lists)


class Index:
    """One space as it stood when it was opened. A segment is loaded when it is first needed."""

    def __init__(self, files: Files, parts: list[Segment]) -> None:
        self._files = files
        self._segments = parts
        self._loaded: dict[Segment, Entries] = {}
        self._remote: dict[Segment, Remote] = {}

    @classmethod
    def open(cls, db: Connection, files: Files, encoder_id: str, space: str) -> Index:
        return cls(files, segments.of_space(db, encoder_id, space))

    def __len__(self) -> int:
        return sum(segment.size for segment in self._segments)

    def loaded(self) -> Index:
        """While it is kept, other readers of its segments need not load them."""
        for segment in self._segments:
            self._load(segment)
        return self

    def search(self, queries: Floats, k: int, among: Ids | None = None) -> tuple[Floats, Ids]:
        """The exact cosines and the ids of each query's nearest vectors, best first; -1 where there are too few.

        Inverted lists may miss a neighbour. A search `among` some ids does not use them, and misses none.
        """
        if among is not None:
            return _best(queries, k, (_nearest(queries, k, *block) for block in self._among(among)))
        parts = [self._load(segment) for segment in self._segments]
        found = [_nearest(queries, k, part.ids, part.vectors) for part in parts if not part.lists]
        if lists := [part.lists for part in parts if part.lists]:
            found.append(self.search(queries, k, _proposed(queries, k, lists)))
        return _best(queries, k, found)

    def within(self, queries: Floats, cosine: float) -> tuple[Ids, Floats, Ids]:
        """For each pair that is nearer than that: the query's row, the cosine and the vector's id. It misses none."""
        pairs = [(np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.int64))]
        step = max(256, PAIRS // max(1, len(queries)))
        for ids, vectors in self.entries():
            for start in range(0, len(ids), step):
                cosines = vectors[start : start + step] @ queries.T  # five times as fast as FAISS's range search
                theirs, rows = np.divmod(np.flatnonzero(cosines > cosine), len(queries))
                pairs.append((rows, cosines[theirs, rows], ids[start + theirs]))
        rows, cosines, ids = map(np.concatenate, zip(*pairs, strict=True))
        return rows, cosines, ids

    def fetch(self, ids: Ids) -> Floats:
        """The exact vectors of one content, whose ids are always in one segment."""
        first = int(ids[0])
        for segment in self._segments:
            is_possible = segment.first_id <= first <= segment.last_id  # segments' ranges can overlap
            if is_possible and len(vectors := self._for_fetching(segment).fetch(ids)) == len(ids):
                return vectors
        raise KeyError(first)

    def ids(self) -> Ids:
        return np.concatenate([np.empty(0, np.int64), *(ids for ids, _ in self.entries())])

    def entries(self) -> list[tuple[Ids, Floats]]:
        """Each segment's, where they lie."""
        return [(part.ids, part.vectors) for part in map(self._load, self._segments)]

    def _among(self, ids: Ids) -> Iterator[tuple[Ids, Floats]]:
        ids = np.unique(ids)
        for segment in self._segments:
            first, end = np.searchsorted(ids, [segment.first_id, segment.last_id + 1])
            if first < end:
                part = self._load(segment)
                rows = part.rows_of(ids[first:end])
                yield from ((part.ids[rows[some]], part.vectors[rows[some]]) for some in row_blocks(len(rows)))

    def _for_fetching(self, segment: Segment) -> Entries | Remote:
        is_at_hand = self._files.is_local or self._files.path(segment.file) in _in_use
        if is_at_hand or segment.size < LISTED_SIZE or not segment.file.endswith(SUFFIX):
            return self._load(segment)
        if segment not in self._remote:
            self._remote[segment] = Remote(self._files, segment.file)
        return self._remote[segment]

    def _load(self, segment: Segment) -> Entries:
        if segment not in self._loaded:
            self._loaded[segment] = _shared(self._files, segment)
        return self._loaded[segment]


def _shared(files: Files, segment: Segment) -> Entries:
    path = files.path(segment.file)
    entries = _in_use[path] = _in_use.get(path) or segment_files.read(files, segment.file)
    return entries


def _written(files: Files, encoder_id: str, space: str, joined: Joined, lists: InvertedLists | None) -> Segment:
    name = segment_files.write(files, joined, lists)
    return Segment(encoder_id, space, name, len(joined.ids), int(joined.ids[0]), int(joined.ids[-1]))


def _proposed(queries: Floats, k: int, lists: list[InvertedLists]) -> Ids:
    """Candidates for the `k` nearest. It takes more where cosines lie too close together for bytes to tell apart."""
    wanted, errors = 2 * k + 16, max(each.error for each in lists) * np.linalg.norm(queries, axis=1)
    while True:
        found = zip(*(each.search(queries, wanted) for each in lists), strict=True)
        cosines, ids = (np.stack(each, axis=1) for each in found)  # (query, segment, rank)
        least = np.partition(cosines.reshape(len(queries), -1), -k)[:, -k]
        is_cut_short = cosines[:, :, -1].max(axis=1) > least - 2 * errors
        if wanted >= ENOUGH_CANDIDATES or is_cut_short.mean() <= 0.5:
            return ids[cosines >= (least - 5 * errors)[:, None, None]]
        wanted *= 8


def _nearest(queries: Floats, k: int, ids: Ids, vectors: Floats) -> tuple[Floats, Ids]:
    cosines, rows = faiss.knn(queries, vectors, min(k, len(ids)), faiss.METRIC_INNER_PRODUCT)
    return cosines, ids[rows]


def _best(queries: Floats, k: int, found: Iterable[tuple[Floats, Ids]]) -> tuple[Floats, Ids]:
    """FAISS's own heap would wake its threads for every query, and they then spin on the cores that decode."""
    none = np.full((len(queries), k), np.finfo(np.float32).min), np.full((len(queries), k), -1)
    cosines, ids = (np.hstack(each) for each in zip(none, *found, strict=True))
    order = np.argsort(-cosines, kind="stable")[:, :k]
    return np.take_along_axis(cosines, order, axis=1), np.take_along_axis(ids, order, axis=1)
