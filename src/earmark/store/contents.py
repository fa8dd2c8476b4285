"""Content: the decoded sound of some bytes and a crop, shared by every upload that has it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Exists, Select, delete, exists, insert, select

from earmark.records import Outcome
from earmark.store import outputs
from earmark.store.database import in_batches
from earmark.store.home import retire
from earmark.store.schema import contents, labels, uploads
from earmark.store.schema import outputs as outputs_table
from earmark.times import Timeline


@dataclass(frozen=True)
class Content:
    key: str
    status: Outcome
    duration_s: float
    partial: bool
    timeline: Timeline
    audio_file: str | None
    id: int = 0  # given when it is stored


def add(db: Connection, content: Content) -> int:
    """The id of the content, which is stored unless it is known."""
    if known := ids_by_key(db, [content.key]):
        if content.audio_file and not content.id:
            retire(db, [content.audio_file])
        return known[content.key]
    values = {name: getattr(content, name) for name in ("key", "status", "duration_s", "partial", "audio_file")}
    statement = insert(contents).returning(contents.c.id)
    return db.execute(statement, values | {"timeline": content.timeline.kept}).scalar_one()


def ids_by_key(db: Connection, keys: Iterable[str]) -> dict[str, int]:
    query = select(contents.c.key, contents.c.id)
    return {row.key: row.id for some in in_batches(keys) for row in db.execute(query.where(contents.c.key.in_(some)))}


def by_ids(db: Connection, ids: Iterable[int]) -> dict[int, Content]:
    query = select(contents).order_by(contents.c.id)
    rows = (row for some in in_batches(sorted(ids)) for row in db.execute(query.where(contents.c.id.in_(some))))
    return {row.id: _content(row) for row in rows}


def unlabelled_sample(db: Connection, most: int, unheard_by: str | None = None) -> list[Content]:
    """Audible contents that have no label. Keys are hashes, so the first by key are a fair and repeatable sample."""
    query = _audible().where(~exists().where(labels.c.content_id == contents.c.id))
    if unheard_by:
        query = query.where(~_has_output([unheard_by]))
    return [_content(row) for row in db.execute(query.order_by(contents.c.key).limit(most))]


def ids_without_output(db: Connection, model_ids: list[str], since: datetime | None = None) -> list[int]:
    """Audible contents of which none of those models has made anything; with `since`, those of uploads as recent."""
    query = _audible().with_only_columns(contents.c.id).where(~_has_output(model_ids))
    if since:
        is_recent = uploads.c.created_at >= since.astimezone(UTC)
        query = query.where(exists().where(uploads.c.content_id == contents.c.id, is_recent))
    return list(db.scalars(query.order_by(contents.c.id)))


def any_audible(db: Connection) -> bool:
    return db.execute(_audible().limit(1)).first() is not None


def drop_unused(db: Connection, ids: Iterable[int]) -> None:
    """Of those contents, removes the ones that no upload has any more, with their labels and audio."""
    for some in in_batches(ids):
        unused = select(contents.c.id).where(
            contents.c.id.in_(some), ~exists().where(uploads.c.content_id == contents.c.id)
        )
        outputs.drop(db, outputs_table.c.content_id.in_(unused))
        audio = db.scalars(delete(contents).where(contents.c.id.in_(unused)).returning(contents.c.audio_file)).all()
        retire(db, filter(None, audio))


def _has_output(model_ids: list[str]) -> Exists:
    return exists().where(outputs_table.c.content_id == contents.c.id, outputs_table.c.model_id.in_(model_ids))


def _audible() -> Select:
    return select(contents).where(contents.c.status == "ok")


def _content(row: Any) -> Content:
    timeline = Timeline(tuple((start, end) for start, end in row.timeline))
    return Content(row.key, row.status, row.duration_s, row.partial, timeline, row.audio_file, row.id)
