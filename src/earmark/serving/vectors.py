"""Takes stored audio to window vectors in Parquet, and those into the index."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from earmark.ingest.flac import read_flac
from earmark.ingest.samples import Floats
from earmark.serving.encoder import load_encoder, pool_upload, pool_windows
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, UPLOAD, Index, content_ids, vector_ids, write_segment
from earmark.store import outputs, segments
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.models import Model
from earmark.store.outputs import Written
from earmark.store.segments import Segment

SPACES = (SOUND, UPLOAD)
LOOSE_SEGMENTS = 8  # so many may gather before they are merged
MERGED_SIZE = 1_000_000  # vectors; a merge holds its segment in memory


@dataclass(frozen=True)
class Embedded:
    """One batch's files, ready for its commit."""

    vectors: Written
    segments: list[Segment]


def embed(files: Files, model: Model, batch: list[Content]) -> Embedded:
    encoder = load_encoder(files, model)
    windows = {}
    for content in batch:
        assert content.audio_file
        with files.open(content.audio_file) as file:
            windows[content.id] = pool_windows(encoder.embed_tiles(read_flac(file, content.timeline)), content.timeline)
    ids = np.concatenate([vector_ids(content_id, len(vectors)) for content_id, vectors in windows.items()])
    spans = np.concatenate([tile_spans(content.timeline) for content in batch])
    vectors = pa.FixedSizeListArray.from_arrays(np.concatenate(list(windows.values())).ravel(), encoder.dimensions)
    columns = {"id": ids, "content_id": content_ids(ids), "start_s": spans[:, 0], "end_s": spans[:, 1]}
    name = files.write_table("vectors", pa.table(columns | {"vector": vectors}))
    return Embedded(Written(name, dict.fromkeys(windows)), _write_segments(files, model.id, windows))


def commit(db: Connection, model: Model, embedded: Embedded) -> None:
    outputs.add(db, model.id, embedded.vectors)
    for segment in embedded.segments:
        segments.add(db, segment)


def windows_of(index: Index, content: Content) -> Floats:
    return index.fetch(vector_ids(content.id, len(tile_spans(content.timeline))))


def merge(home: Home, encoder_id: str) -> None:
    """Joins small segments."""
    for space in SPACES:
        with home.reading() as db:
            groups = _mergeable(segments.of_space(db, encoder_id, space))
        for group in groups:
            merged = write_segment(home.files, encoder_id, space, Index(home.files, group).entries())
            with home.writing() as db:
                segments.swap(db, group, [merged])


def rebuild(home: Home, encoder_id: str) -> None:
    """Makes the index again from the Parquet files."""
    with home.reading() as db:
        old = [segment for space in SPACES for segment in segments.of_space(db, encoder_id, space)]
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
    sound = ((vector_ids(content_id, len(vectors)), vectors) for content_id, vectors in windows.items())
    whole = ((vector_ids(content_id), pool_upload(vectors)[None]) for content_id, vectors in windows.items())
    return [write_segment(files, encoder_id, SOUND, sound), write_segment(files, encoder_id, UPLOAD, whole)]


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
