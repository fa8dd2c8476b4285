"""The FAISS index: for each encoder and space, a few immutable segments that are searched together."""

from collections.abc import Iterable
from contextlib import suppress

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
WINDOW_BITS = 20  # an id is its content's id, then its window's number; this many bits count 279 hours

Ids = NDArray[np.int64]


def vector_ids(content_id: int, count: int = 1) -> Ids:
    return (content_id << WINDOW_BITS) + np.arange(count, dtype=np.int64)


def content_ids(ids: Ids) -> Ids:
    return ids >> WINDOW_BITS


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

    def search(self, queries: Floats, k: int) -> tuple[Floats, Ids]:
        """The cosine similarities and ids of each query's nearest vectors, best first; -1 where there are too few."""
        best = faiss.ResultHeap(len(queries), k, keep_max=True)
        for segment in self._segments:
            best.add_result(*self._load(segment).search(queries, k))
        best.finalize()
        return best.D, best.I

    def fetch(self, ids: Ids) -> Floats:
        """The exact vectors of one content, whose ids are always in one segment."""
        first = int(ids[0])
        for segment in self._segments:
            if segment.first_id <= first <= segment.last_id:
                with suppress(RuntimeError):  # segments' ranges can overlap
                    return self._load(segment).reconstruct_batch(ids)
        raise KeyError(first)

    def ids(self) -> Ids:
        return np.concatenate([faiss.vector_to_array(self._load(segment).id_map) for segment in self._segments])

    def entries(self, batch: int = 65_536) -> Iterable[tuple[Ids, Floats]]:
        for segment in self._segments:
            index = self._load(segment)
            ids = faiss.vector_to_array(index.id_map)
            for start in range(0, len(ids), batch):
                yield ids[start : start + batch], index.index.reconstruct_n(start, min(batch, len(ids) - start))

    def _load(self, segment: Segment) -> faiss.Index:
        if segment not in self._loaded:
            try:
                if self._files.is_local:
                    index = faiss.read_index(self._files.path(segment.file), faiss.IO_FLAG_MMAP_IFC)
                else:
                    index = faiss.deserialize_index(np.frombuffer(self._files.read(segment.file), np.uint8))
            except RuntimeError as error:
                message = f"The index file {segment.file} is missing or damaged. Run `earmark index --rebuild`."
                raise MissingFileError(message) from error
            self._loaded[segment] = index
        return self._loaded[segment]
