"""The FAISS index: for each encoder and space, a few immutable segments that are searched together."""

from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakValueDictionary

import faiss
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.errors import MissingFileError
from earmark.ingest.samples import Floats
from earmark.store import segments
from earmark.store.files import Files
from earmark.store.segments import Segment

SOUND = "sound"  # a vector for each window
UPLOAD = "upload"  # a vector for each content
FINGERPRINTS = "fingerprint"  # a print for each second or so; they belong to no encoder
TEXT = "text"  # a vector for each passage of a transcript
TOPIC = "topic"  # a vector for each part of the uploads that vote in a topic lookup
WINDOW_BITS = 20  # an id is its content's id, then its window's number; this many bits count 279 hours

Ids = NDArray[np.int64]

_in_use: WeakValueDictionary[str, faiss.Index] = WeakValueDictionary()  # by path; a process loads a segment once


def vector_ids(content_id: int, count: int = 1) -> Ids:
    return (content_id << WINDOW_BITS) + np.arange(count, dtype=np.int64)


def content_ids(ids: Ids) -> Ids:
    return ids >> WINDOW_BITS


def window_numbers(ids: Ids) -> Ids:
    return ids & (2**WINDOW_BITS - 1)


def write_segment(files: Files, encoder_id: str, space: str, parts: Iterable[tuple[Ids, Floats]]) -> Segment:
    """Writes a segment of at least one vector. It is part of the index once `segments.add` has committed it."""
    index = None
    for ids, vectors in parts:
        index = index or faiss.IndexIDMap2(faiss.IndexFlatIP(vectors.shape[1]))
        index.add_with_ids(vectors, ids)
    assert index is not None
    all_ids = faiss.vector_to_array(index.id_map)
    name = files.new_name("index", ".faiss")
    with files.create(name) as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    return Segment(encoder_id, space, name, len(all_ids), int(all_ids.min()), int(all_ids.max()))


class Index:
    """One space as it stood when it was opened. A segment is loaded when it is first needed."""

    def __init__(self, files: Files, parts: list[Segment]) -> None:
        self._files = files
        self._segments = parts
        self._loaded: dict[Segment, faiss.Index] = {}

    @classmethod
    def open(cls, db: Connection, files: Files, encoder_id: str, space: str) -> "Index":
        return cls(files, segments.of_space(db, encoder_id, space))

    def __len__(self) -> int:
        return sum(segment.size for segment in self._segments)

    def loaded(self) -> "Index":
        """While it is kept, other readers of its segments need not load them."""
        for segment in self._segments:
            self._load(segment)
        return self

    def search(self, queries: Floats, k: int, among: Ids | None = None) -> tuple[Floats, Ids]:
        """The cosine similarities and ids of each query's nearest vectors, best first; -1 where there are too few."""
        best = faiss.ResultHeap(len(queries), k, keep_max=True)
        only = None if among is None else faiss.SearchParameters(sel=faiss.IDSelectorBatch(among))
        for segment in self._segments:
            best.add_result(*self._load(segment).search(queries, k, params=only))
        best.finalize()
        return best.D, best.I

    def within(self, queries: Floats, cosine: float) -> tuple[Ids, Floats, Ids]:
        """For each pair that is nearer than that: the query's row, the cosine and the vector's id."""
        pairs = [(np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.int64))]
        for segment in self._segments:
            limits, cosines, ids = self._load(segment).range_search(queries, cosine)
            pairs.append((np.repeat(np.arange(len(queries)), np.diff(limits).astype(int)), cosines, ids))
        rows, cosines, ids = map(np.concatenate, zip(*pairs, strict=True))
        return rows, cosines, ids

    def fetch(self, ids: Ids) -> Floats:
        """The exact vectors of one content, whose ids are always in one segment."""
        first = int(ids[0])
        for segment in self._segments:
            if segment.first_id <= first <= segment.last_id:
                with suppress(RuntimeError):  # segments' ranges can overlap
                    return self._load(segment).reconstruct_batch(ids)
        raise KeyError(first)

    def ids(self) -> Ids:
        maps = (faiss.vector_to_array(self._load(segment).id_map) for segment in self._segments)
        return np.concatenate([np.empty(0, np.int64), *maps])

    def entries(self, batch: int = 65_536) -> Iterable[tuple[Ids, Floats]]:
        for segment in self._segments:
            index = self._load(segment)
            ids = faiss.vector_to_array(index.id_map)
            for start in range(0, len(ids), batch):
                yield ids[start : start + batch], index.index.reconstruct_n(start, min(batch, len(ids) - start))

    def _load(self, segment: Segment) -> faiss.Index:
        if segment not in self._loaded:
            path = self._files.path(segment.file)
            self._loaded[segment] = _in_use[path] = _in_use.get(path) or self._read(segment.file)
        return self._loaded[segment]

    def _read(self, name: str) -> faiss.Index:
        try:
            if self._files.is_local:
                return faiss.read_index(self._files.path(name), faiss.IO_FLAG_MMAP_IFC)
            return faiss.deserialize_index(np.frombuffer(self._files.read(name), np.uint8))
        except RuntimeError as error:
            message = f"The index file {name} is missing or damaged. Run `earmark index --rebuild`."
            raise MissingFileError(message) from error
