"""Similar uploads: the index proposes candidates, and their exact windows rank them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sqlalchemy import Connection

from earmark.errors import UsageError
from earmark.ingest.samples import Floats
from earmark.records import Hit
from earmark.serving.archive import Archive
from earmark.serving.encoder import pool_upload
from earmark.serving.frontend import tile_spans
from earmark.serving.index import SOUND, UPLOAD, WINDOW_BITS, Index, content_ids
from earmark.serving.vectors import windows_of
from earmark.store import contents, labels, scores, uploads
from earmark.store.files import Files
from earmark.store.uploads import Upload

PROBES = 16  # windows of the query that are looked up in the index
COMPARED = 256  # windows of the query that are compared with each candidate
NEAREST_WINDOWS = 64  # for each probe
SELECTIVE = 10_000  # contents; where a filter leaves no more, the index is searched among those alone


@dataclass(frozen=True)
class Filter:
    """A result has all that is given."""

    tag: str | None = None
    topic: str | None = None  # given to it, or voted
    since: datetime | None = None  # of when it was first stored
    until: datetime | None = None
    columns: dict[str, str] = field(default_factory=dict)
    leave_out: str | None = None


def columns_of(conditions: list[str]) -> dict[str, str]:
    if odd := [each for each in conditions if "=" not in each]:
        raise UsageError(f'A condition on a column is like channel=news; got "{odd[0]}".')
    columns = {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in conditions)}
    if len(columns) < len(conditions):
        raise UsageError("A column has one value, so name each column once.")
    return columns


def similar_uploads(db: Connection, files: Files, encoder_id: str, query: Floats, k: int, only: Filter) -> list[Hit]:
    """An upload's score is the mean, over the query's windows, of the cosine to its own nearest window."""
    sound = Index.open(db, files, encoder_id, SOUND)
    hits = []
    owners = _candidates(db, files, encoder_id, sound, query, k, only)
    for content in contents.by_ids(db, owners).values():
        score, first, last = _compare(query, windows_of(sound, content))
        spans = tile_spans(content.timeline).round(3).tolist()
        hits += [Hit(each.id, each.source, score, spans[first][0], spans[last][1]) for each in owners[content.id]]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))[:k]


def _candidates(
    db: Connection, files: Files, encoder_id: str, sound: Index, query: Floats, k: int, only: Filter
) -> dict[int, list[Upload]]:
    """Windows find a short match within a long upload; whole uploads make sure that there are enough candidates."""
    whole = Index.open(db, files, encoder_id, UPLOAD)
    conditions = [uploads.having(db, *pair) for pair in only.columns.items()]
    conditions += uploads.stored_between(only.since, only.until)
    allowed = uploads.content_ids(db, SELECTIVE + 1, *conditions) if conditions else None
    among = None if allowed is None or len(allowed) > SELECTIVE else np.array(allowed, np.int64) << WINDOW_BITS
    passes = _checker(db, files, only)
    ids = sound.search(_spread(query, PROBES), NEAREST_WINDOWS)[1].ravel()
    owners: dict[int, list[Upload]] = {}
    seen: set[int] = set()
    enough = wanted = 2 * k + 32
    while True:
        ids = np.concatenate([ids, whole.search(pool_upload(query)[None], wanted, among)[1].ravel()])
        new = set(content_ids(ids[ids >= 0]).tolist()) - seen
        seen |= new
        for upload in passes([x for own in uploads.by_content(db, new, *conditions).values() for x in own]):
            owners.setdefault(upload.content_id or 0, []).append(upload)
        if len(owners) >= enough // 2 or wanted >= len(whole if among is None else among):
            return owners
        wanted *= 4


def _checker(db: Connection, files: Files, only: Filter) -> Callable[[list[Upload]], list[Upload]]:
    """For the part of a filter that the catalogue cannot answer."""
    archive = Archive(db, files) if only.topic else None

    def passes(batch: list[Upload]) -> list[Upload]:
        batch = [upload for upload in batch if upload.id != only.leave_out]
        if tag := only.tag and only.tag.casefold():
            heard = scores.load(db, files, {upload.content_id for upload in batch if upload.content_id})
            names = {tag} | {old.casefold() for old, new in labels.new_names(db).items() if new.casefold() == tag}
            tagged = {key for key, each in heard.items() if any(x.label.casefold() in names for x in each.tags)}
            batch = [upload for upload in batch if upload.content_id in tagged]
        if archive and (topic := only.topic and only.topic.casefold()):
            voted = {x.id for x in archive.records(batch) if topic in [each.topic.casefold() for each in x.topics]}
            batch = [upload for upload in batch if upload.id in voted or (upload.topic or "").casefold() == topic]
        return batch

    return passes


def _compare(query: Floats, windows: Floats) -> tuple[float, int, int]:
    """The score, and the first and last of the run of windows, as long as the query, that is most like it."""
    cosines = _spread(query, COMPARED) @ windows.T
    length = min(len(query), len(windows))
    first = int(sliding_window_view(cosines.max(axis=0), length).sum(axis=1).argmax())
    return round(float(cosines.max(axis=1).mean()), 4), first, first + length - 1


def _spread(windows: Floats, most: int) -> Floats:
    return windows[np.linspace(0, len(windows) - 1, min(most, len(windows))).round().astype(int)]
