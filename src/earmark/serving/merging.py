"""Keeps the index in few segments, and makes it again from Parquet."""

from collections.abc import Callable
from itertools import groupby

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from earmark.ingest.samples import Floats
from earmark.serving.index import LISTED_SIZE, Index, write_segment
from earmark.serving.vectors import spaces_of, write_segments
from earmark.store import outputs, segments
from earmark.store.home import Home
from earmark.store.segments import Segment

LOOSE_SEGMENTS = 8  # so many may gather before they are merged, unless they are enough for inverted lists
MERGED_SIZE = 1_000_000  # vectors; a takedown writes its segment again, and a rebuild holds one in memory
PAGE = 1000  # contents whose vectors a rebuild reads at a time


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
        ids = np.sort(np.fromiter(outputs.contents_of(db, encoder_id), np.int64))
    new, windows, size = [], dict[int, Floats](), 0
    for start in range(0, len(ids), PAGE):
        with home.reading() as db:
            tables = outputs.read(db, home.files, [encoder_id], ids[start : start + PAGE].tolist())
        for table in tables:
            windows |= _windows(table)
            if (size := size + len(table)) >= MERGED_SIZE:
                new += write_segments(home.files, encoder_id, windows)
                windows, size = {}, 0
    new += write_segments(home.files, encoder_id, windows) if windows else []
    with home.writing() as db:
        segments.swap(db, old, new)


def _windows(table: pa.Table) -> dict[int, Floats]:
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    owners = table["content_id"].to_numpy()
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    return dict(zip(owners[starts].tolist(), np.split(vectors, starts[1:]), strict=True))


def _mergeable(parts: list[Segment]) -> list[list[Segment]]:
    loose = [part for part in parts if part.size < MERGED_SIZE // 2]
    if len(loose) <= LOOSE_SEGMENTS and sum(part.size for part in loose if part.size < LISTED_SIZE) < LISTED_SIZE:
        return []
    loose = sorted(_balanced(loose), key=lambda part: part.first_id)
    bins = np.cumsum([part.size for part in loose]) // MERGED_SIZE
    groups = ([part for _, part in group] for _, group in groupby(zip(bins, loose, strict=True), lambda x: x[0]))
    return [group for group in map(_balanced, groups) if len(group) > 1]


def _balanced(parts: list[Segment]) -> list[Segment]:
    """A segment is rewritten only with as much again, so each vector is rewritten a logarithmic number of times."""
    kept = sorted(parts, key=lambda part: part.size)
    while kept and 2 * kept[-1].size > sum(part.size for part in kept):
        kept.pop()
    return kept
