"""Content: the decoded sound of some bytes and a crop, shared by every upload that has it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Exists, Select, delete, exists, func, insert, select, update

from earmark.records import Outcome
from earmark.store import backlog, label_edits, outputs
from earmark.store.database import in_batches
from earmark.store.leftovers import retire
from earmark.store.schema import contents, labels, unused_contents, uploads
from earmark.store.schema import outputs as outputs_table
from earmark.times import Timeline

# Not IS NULL, for which SQLite would go through all of them in the column's index, taking them to be few.
IS_EXPIRED = (contents.c.status == "ok") & (func.coalesce(contents.c.audio_file, "") == "")
HAS_AUDIO = contents.c.audio_file.is_not(None)
_HAS_UPLOAD = exists().where(uploads.c.content_id == contents.c.id).correlate(contents)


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
    """The id of the content, which is stored unless it is known. The audio of a second copy is then swept."""
    if known := ids_by_key(db, [content.key]):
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


def of_key(db: Connection, key: str) -> Content | None:
    """While some upload has it."""
    row = db.execute(select(contents).where(contents.c.key == key, _HAS_UPLOAD)).first()
    return _content(row) if row else None


def unlabelled_sample(
    db: Connection, most: int, unheard_by: str | None = None, *conditions: ColumnElement[bool]
) -> list[Content]:
    """Audible contents that have no label. Keys are hashes, so the first by key are a fair and repeatable sample."""
    query = _audible().where(HAS_AUDIO, ~exists().where(labels.c.content_id == contents.c.id), *conditions)
    if unheard_by:
        query = query.where(~has_output([unheard_by]))
    return [_content(row) for row in db.execute(query.order_by(contents.c.key).limit(most))]


def sample(db: Connection, encoder_id: str, most: int, *conditions: ColumnElement[bool]) -> list[int]:
    """Of those that an encoder has indexed, the first by key."""
    query = _audible().with_only_columns(contents.c.id).where(has_output([encoder_id]), *conditions)
    return list(db.scalars(query.order_by(contents.c.key).limit(most)))


def selection(*conditions: ColumnElement[bool]) -> Select:
    """The ids of audible ones, in order."""
    return _audible().with_only_columns(contents.c.id).where(*conditions).order_by(contents.c.id)


def ids_where(db: Connection, *conditions: ColumnElement[bool]) -> list[int]:
    return list(db.scalars(selection(*conditions)))


def ids_among(db: Connection, encoder_id: str, ids: list[int]) -> list[int]:
    """Those that the encoder has indexed."""
    return ids_where(db, has_output([encoder_id]), contents.c.id.in_(ids))


def uploaded_since(moment: datetime) -> Exists:
    return exists().where(uploads.c.content_id == contents.c.id, uploads.c.created_at >= moment.astimezone(UTC))


def any_audible(db: Connection) -> bool:
    return db.execute(_audible().limit(1)).first() is not None


def oldest_with_audio(db: Connection) -> int | None:
    return db.scalar(selection(HAS_AUDIO).order_by(None).order_by(contents.c.created_at).limit(1))


def restore(db: Connection, content_id: int, audio_file: str) -> None:
    with backlog.changing(db, [content_id]):
        db.execute(update(contents).where(contents.c.id == content_id).values(audio_file=audio_file))


def expired_with_labels(db: Connection) -> list[int]:
    return list(db.scalars(select(contents.c.id).where(contents.c.id.in_(select(labels.c.content_id)), IS_EXPIRED)))


def release(db: Connection, ids: Iterable[int], was_deleted: bool = False) -> None:
    """Of those contents, the ones that no upload has any more lose their labels, and await their purge."""
    for some in in_batches(ids):
        unused = set(db.scalars(select(contents.c.id).where(contents.c.id.in_(some), ~_HAS_UPLOAD)))
        db.execute(delete(unused_contents).where(unused_contents.c.content_id.in_(unused)))
        if unused:
            label_edits.remove(db, unused)
            db.execute(insert(unused_contents).values(was_deleted=was_deleted), [{"content_id": x} for x in unused])


def unused(db: Connection) -> dict[int, bool]:
    """The contents that await their purge, and whether each was deleted rather than replaced."""
    is_used = exists().where(uploads.c.content_id == unused_contents.c.content_id)
    return dict(db.execute(select(unused_contents).where(~is_used)).all())


def purge(db: Connection, ids: Iterable[int]) -> None:
    """Removes their rows and retires their audio. The files that they share must have been replaced."""
    for some in in_batches(ids):
        outputs.drop(db, outputs_table.c.content_id.in_(some))
        audio = db.scalars(delete(contents).where(contents.c.id.in_(some)).returning(contents.c.audio_file)).all()
        retire(db, filter(None, audio))


def has_output(model_ids: list[str]) -> Exists:
    return exists().where(outputs_table.c.content_id == contents.c.id, outputs_table.c.model_id.in_(model_ids))


def _audible() -> Select:
    return select(contents).where(contents.c.status == "ok", _HAS_UPLOAD)


def _content(row: Any) -> Content:
    timeline = Timeline.of(row.timeline)
    return Content(row.key, row.status, row.duration_s, row.partial, timeline, row.audio_file, row.id)
