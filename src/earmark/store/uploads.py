"""Uploads: the ids that users know, each with its source and its content or its error."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from earmark.records import Failure
from earmark.store import backlog, contents, queue, tallies, unscreened
from earmark.store.database import in_batches
from earmark.store.schema import uploads
from earmark.times import WHOLE, Crop

_UPLOADS = select(*(column for column in uploads.c if column.name not in ("created_at", "changed_at")))


@dataclass(frozen=True)
class Upload:
    id: str
    source: str
    crop: Crop
    stamp: str | None = None
    content_id: int | None = None
    error: Failure | None = None
    attempts: int = 1
    topic: str | None = None
    fold: str | None = None
    group: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)


def put(db: Connection, batch: list[Upload]) -> None:
    """Adds or replaces uploads. Content is released with the last upload that had it."""
    before = by_ids(db, (upload.id for upload in batch))
    with tallies.of_uploads(db, [upload.id for upload in batch]):
        if new := [_values(upload) | {"id": upload.id} for upload in batch if upload.id not in before]:
            db.execute(insert(uploads), new)
        if changed := [_values(upload) | {"known_id": upload.id} for upload in batch if upload.id in before]:
            db.execute(update(uploads).where(uploads.c.id == bindparam("known_id")), changed)
    contents.release(db, {upload.content_id for upload in before.values() if upload.content_id})
    fresh = [x for x in batch if x.id not in before or before[x.id].content_id != x.content_id]
    queue.withdraw_uploads(db, [upload.id for upload in fresh if upload.id in before])
    unscreened.add_new(db, [upload.id for upload in fresh if upload.content_id])
    backlog.touch(db, {upload.content_id for upload in fresh if upload.content_id})


def remove(db: Connection, batch: list[Upload]) -> None:
    for some in in_batches(upload.id for upload in batch):
        with tallies.of_uploads(db, some):
            db.execute(delete(uploads).where(uploads.c.id.in_(some)))
    queue.withdraw_uploads(db, [upload.id for upload in batch])
    contents.release(db, {upload.content_id for upload in batch if upload.content_id}, was_deleted=True)


def by_ids(db: Connection, ids: Iterable[str]) -> dict[str, Upload]:
    rows = (row for some in in_batches(ids) for row in db.execute(_UPLOADS.where(uploads.c.id.in_(some))))
    return {row.id: _upload(row) for row in rows}


def by_content(db: Connection, content_ids: Iterable[int], *conditions: ColumnElement[bool]) -> dict[int, list[Upload]]:
    found = defaultdict(list)
    for some in in_batches(content_ids):
        rows = db.execute(_UPLOADS.where(uploads.c.content_id.in_(some), *conditions))
        for row in sorted(rows, key=lambda row: row.id):  # the databases' own orders of text differ
            found[row.content_id].append(_upload(row))
    return dict(found)


def groups(db: Connection, content_ids: Iterable[int]) -> dict[int, str]:
    """The source recording of each content. Without a `group`, that is its file or URL."""
    deleted_meanwhile = {content_id: f"content {content_id}" for content_id in content_ids}
    return deleted_meanwhile | {
        content_id: min((f"group {upload.group}" for upload in own if upload.group), default=f"file {own[0].source}")
        for content_id, own in by_content(db, deleted_meanwhile).items()
    }


def by_source(db: Connection, source: str) -> list[Upload]:
    return [_upload(row) for row in db.execute(_UPLOADS.where(uploads.c.source == source))]


def stored_between(since: datetime | None, until: datetime | None = None) -> list[ColumnElement[bool]]:
    conditions = [uploads.c.created_at >= since.astimezone(UTC)] if since else []
    return conditions + ([uploads.c.created_at < until.astimezone(UTC)] if until else [])


def having(db: Connection, column: str, value: str) -> ColumnElement[bool]:
    """Of its list's columns. SQLite's JSON paths cannot name one that has an accent or a quote."""
    if column in (own := {"group": uploads.c.group_name, "fold": uploads.c.fold}):
        return own[column] == value
    json_each = func.json_each if db.dialect.name == "sqlite" else func.json_each_text
    cells = json_each(uploads.c.metadata).table_valued("key", "value")
    return select(cells).where(cells.c.key == column, cells.c.value == value).exists()


def content_ids(db: Connection, most: int | None, *conditions: ColumnElement[bool]) -> list[int]:
    query = select(uploads.c.content_id).where(uploads.c.content_id.is_not(None), *conditions)
    return list(db.scalars(query.distinct().limit(most)))


def count(db: Connection, *conditions: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).select_from(uploads).where(*conditions)).scalar_one()


def pages(db: Connection, size: int) -> Iterator[list[Upload]]:
    """All uploads, in the order of their contents, so that each file of results is read about once."""
    query = _UPLOADS.order_by(uploads.c.content_id.nulls_first(), uploads.c.id)
    rows = db.execute(query.execution_options(yield_per=size))
    return ([_upload(row) for row in page] for page in rows.partitions())


def latest_failed(db: Connection, most: int) -> list[Upload]:
    query = _UPLOADS.where(uploads.c.content_id.is_(None)).order_by(uploads.c.changed_at.desc()).limit(most)
    return [_upload(row) for row in db.execute(query)]


def _values(upload: Upload) -> dict[str, Any]:
    return {
        "source": upload.source,
        "crop_start_s": upload.crop.start_s,
        "crop_end_s": upload.crop.end_s,
        "stamp": upload.stamp,
        "content_id": upload.content_id,
        "error_kind": upload.error and upload.error.kind,
        "error_message": upload.error and upload.error.message,
        "attempts": upload.attempts,
        "topic": upload.topic,
        "fold": upload.fold,
        "group_name": upload.group,
        "metadata": upload.metadata,
    }


def _upload(row: Any) -> Upload:
    """By position, as a folder's every file comes through here each night."""
    key, source, start_s, end_s, stamp, content_id, error_kind, message, *rest = row
    crop = Crop(start_s, end_s) if start_s or end_s is not None else WHOLE
    return Upload(key, source, crop, stamp, content_id, Failure(error_kind, message) if error_kind else None, *rest)
