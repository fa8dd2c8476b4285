"""Takes stored audio to window vectors or fingerprints, and any vectors into Parquet and the index."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection

from earmark.ingest.flac import read_flac
from earmark.ingest.samples import Floats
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
from earmark.store.home import Home
from earmark.store.models import FINGERPRINT, Kind, Model
from earmark.store.outputs import Written
from earmark.store.segments import Segment

SPACES: dict[Kind, tuple[str, ...]] = {
    "encoder": (SOUND, UPLOAD),
    "fingerprint": (FINGERPRINTS,),
    "sentences": (TEXT,),
    "topics": (TOPIC,),
}
LOOSE_SEGMENTS = 8  # so many may gather before they are merged
MERGED_SIZE = 1_000_000  # vectors; a merge holds its segment in memory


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
    return Embedded(Written(name, dict.fromkeys(windows)), _write_segments(files, model.id, windows))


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


def needs_merge(db: Connection, encoder_id: str) -> bool:
    return any(_mergeable(segments.of_space(db, encoder_id, space)) for space in spaces_of(encoder_id))


def merge(home: Home, encoder_id: str, may_swap: Callable[[Connection], bool] = lambda db: True) -> None:
    """Joins small segments. A writer without the job's lock says in `may_swap` whether no job is using them."""
    for space in spaces_of(encoder_id):
        with home.reading() as db:
            groups = _mergeable(segments.of_space(db, encoder_id, space))
        for group in groups:
            merged = write_segment(home.files, encoder_id, space, Index(home.files, group).entries())
            with home.writing() as db:
                if is_in_time := may_swap(db) and segments.all_present(db, group):
                    segments.swap(db, group, [merged])
            if not is_in_time:
                home.files.remove(merged.file)


def rebuild(home: Home, encoder_id: str) -> None:
    """Makes the index again from the Parquet files."""
    with home.reading() as db:
        old = [segment for space in spaces_of(encoder_id) for segment in segments.of_space(db, encoder_id, space)]
        tables = outputs.read(db, home.files, [encoder_id], outputs.contents_of(db, encoder_id))
    new = [each for table in tables for each in _write_segments(home.files, encoder_id, _windows(table))]
    with home.writing() as db:
        segments.swap(db, old, new)


def _windows(table: pa.Table) -> dict[int, Floats]:
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    owners = table["content_id"].to_numpy()
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    return dict(zip(owners[starts].tolist(), np.split(vectors, starts[1:]), strict=True))


def _write_segments(files: Files, encoder_id: str, windows: dict[int, Floats]) -> list[Segment]:
    each = ((vector_ids(content_id, len(vectors)), vectors) for content_id, vectors in windows.items())
    whole = ((vector_ids(content_id), pool_upload(vectors)[None]) for content_id, vectors in windows.items())
    return [write_segment(files, encoder_id, x, whole if x == UPLOAD else each) for x in spaces_of(encoder_id)]


def _mergeable(parts: list[Segment]) -> list[list[Segment]]:
    """A segment is rewritten only with as much again, so each vector is rewritten a logarithmic number of times."""
    loose = sorted((part for part in parts if part.size < MERGED_SIZE // 2), key=lambda part: part.size)
    if len(loose) <= LOOSE_SEGMENTS:
        return []
    while len(loose) > 1 and 2 * loose[-1].size > sum(part.size for part in loose):
        loose.pop()
    loose.sort(key=lambda part: part.first_id)
    bins = np.cumsum([part.size for part in loose]) // MERGED_SIZE
    groups = ([part for _, part in group] for _, group in groupby(zip(bins, loose, strict=True), lambda x: x[0]))
    return [group for group in groups if len(group) > 1]
