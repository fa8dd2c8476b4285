"""Takes contents that no upload has any more off the disk: audio, vectors, scores, transcripts and cached frames."""

from bisect import bisect_left

from sqlalchemy import Connection

from earmark.errors import MissingFileError
from earmark.serving import merging
from earmark.serving.index import WINDOW_BITS, segment_without
from earmark.store import clusters, contents, models, outputs, segments
from earmark.store.home import Home
from earmark.store.segments import Segment


def purge(home: Home, ids: set[int]) -> None:
    """Shared files are written again without them, and one transaction then swaps them all in.

    A server may give one of them to a new upload meanwhile. The work then starts again, with those still unused.
    """
    while ids:
        with home.reading() as db:
            keys = {content.key for content in contents.by_ids(db, ids).values()}
            tables = outputs.rewritten_without(db, home.files, ids)
        frames = home.cache.names("frames")
        home.cache.remove_all(name for name in frames if name.rpartition("/")[2].partition("-")[0] in keys)
        remains = _segments_without(home, sorted(ids))
        changed = {old: new for old, new in remains.items() if new != old}
        with home.writing() as db:
            unused = ids & contents.unused(db).keys()
            if unused == ids and remains.keys() >= set(_holding(db, sorted(ids))):
                outputs.move(db, tables)
                segments.swap(db, list(changed), [new for new in changed.values() if new])
                models.forget_taught(db, home.files, ids)
                clusters.forget(db, ids)
                contents.purge(db, ids)
                return
        ids = unused


def _segments_without(home: Home, gone: list[int], rebuilt: tuple[str, ...] = ()) -> dict[Segment, Segment | None]:
    """An index with a damaged segment is rebuilt first."""
    remains = {}
    for part in home.query(lambda db: _holding(db, gone)):
        try:
            remains[part] = segment_without(home.files, part, gone)
        except MissingFileError:
            if part.encoder_id in rebuilt:
                raise
            merging.rebuild(home, part.encoder_id)
            return _segments_without(home, gone, (*rebuilt, part.encoder_id))
    return remains


def _holding(db: Connection, gone: list[int]) -> list[Segment]:
    return [part for part in segments.where(db) if _may_hold(part, gone)]


def _may_hold(part: Segment, gone: list[int]) -> bool:
    first = bisect_left(gone, part.first_id >> WINDOW_BITS)
    return first < len(gone) and gone[first] <= part.last_id >> WINDOW_BITS
