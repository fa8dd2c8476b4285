"""Takes stored audio to window vectors or fingerprints, and any vectors into Parquet and the index."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.flac import read_flac
from earmark.ingest.samples import Floats
from earmark.records.stored import Kind, Model
from earmark.serving.encoder import load_encoder, pool_upload, pool_windows
from earmark.serving.fingerprints import STORED
from earmark.serving.frontend import tile_spans
from earmark.serving.index import (
    FINGERPRINTS,
    SOUND,
    TEXT,
    TOPIC,
    UPLOAD,
    Index,
    content_ids,
    vector_ids,
    write_segment,
)
from earmark.store import outputs, segments
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.models import FINGERPRINT
from earmark.store.outputs import Written
from earmark.store.segments import Segment

SPACES: dict[Kind, tuple[str, ...]] = {
    "encoder": (SOUND, UPLOAD),
    "fingerprint": (FINGERPRINTS,),
    "sentences": (TEXT,),
    "topics": (TOPIC,),
}


@dataclass(frozen=True)
class Embedded:
    """One batch's files, ready for its commit."""

    vectors: Written
    segments: list[Segment]

    @property
    def files(self) -> list[str]:
        return [self.vectors.file, *(segment.file for segment in self.segments)]


def spaces_of(model_id: str) -> tuple[str, ...]:
    return next(spaces for kind, spaces in SPACES.items() if model_id.startswith(kind))


def embed(files: Files, model: Model, batch: list[Content]) -> Embedded:
    return write(files, model, {content.id: _heard(files, model, content) for content in batch})


def write(files: Files, model: Model, heard: dict[int, tuple[Floats, NDArray]]) -> Embedded:
    """Each content's vectors, with their spans in the original."""
    windows = {content_id: vectors for content_id, (vectors, _) in heard.items()}
    ids = np.concatenate([vector_ids(content_id, len(vectors)) for content_id, vectors in windows.items()])
    spans = np.concatenate([spans for _, spans in heard.values()])
    values = np.concatenate(list(windows.values()))
    vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    columns = {"id": ids, "content_id": content_ids(ids), "start_s": spans[:, 0], "end_s": spans[:, 1]}
    name = files.write_table("vectors", pa.table(columns | {"vector": vectors}))
    return Embedded(Written(name, dict.fromkeys(windows)), write_segments(files, model.id, windows))


def _heard(files: Files, model: Model, content: Content) -> tuple[Floats, NDArray]:
    assert content.audio_file
    with files.open(content.audio_file) as file:
        chunks = read_flac(file, content.timeline)
        if model.id == FINGERPRINT:
            return STORED.prints(chunks), STORED.spans(content.timeline)
        tiles = load_encoder(files, model).embed_tiles(chunks)
    return pool_windows(tiles, content.timeline), tile_spans(content.timeline)


def commit(db: Connection, model: Model, embedded: Embedded) -> set[int]:
    """Commits nothing if another writer has embedded some of the contents meanwhile, and gives those."""
    if not (taken := outputs.contents_of(db, model.id, among=embedded.vectors.contents)):
        outputs.add(db, model.id, embedded.vectors)
        for segment in embedded.segments:
            segments.add(db, segment)
    return taken


def windows_of(index: Index, content: Content) -> Floats:
    return index.fetch(vector_ids(content.id, len(tile_spans(content.timeline))))


def write_segments(files: Files, encoder_id: str, windows: dict[int, Floats]) -> list[Segment]:
    each = ((vector_ids(content_id, len(vectors)), vectors) for content_id, vectors in windows.items())
    whole = ((vector_ids(content_id), pool_upload(vectors)[None]) for content_id, vectors in windows.items())
    return [write_segment(files, encoder_id, x, whole if x == UPLOAD else each) for x in spaces_of(encoder_id)]
