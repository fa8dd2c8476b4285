"""The block list: recordings whose copies are queued for review."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from earmark.records.moderation import Block, BlockCause
from earmark.store import queue
from earmark.store.contents import Content
from earmark.store.leftovers import retire
from earmark.store.schema import blocks, now, timestamp
from earmark.times import Timeline

GRACE = timedelta(days=1)  # for which a withdrawn block is kept, so that an undo can bring it back
IS_ACTIVE = blocks.c.withdrawn_at.is_(None)
IS_CONFIRMED = blocks.c.cause == "confirmed"
IS_PENDING = IS_ACTIVE & ~blocks.c.is_searched


@dataclass(frozen=True)
class Blocked:
    id: int
    upload_id: str
    content_key: str
    cause: BlockCause
    timeline: Timeline
    file: str | None


def add(db: Connection, upload_id: str, content: Content, cause: BlockCause) -> Blocked:
    """A content has one block. A verdict does not take over one that is there for another cause."""
    is_own = blocks.c.content_key == content.key
    if not (known := where(db, is_own)):
        values = {"content_key": content.key, "timeline": content.timeline.kept, "is_searched": False}
        db.execute(insert(blocks).values(upload_id=upload_id, cause=cause, **values))
    elif cause != "confirmed" or not where(db, is_own, IS_ACTIVE):
        db.execute(update(blocks).where(blocks.c.id == known[0].id).values(upload_id=upload_id, cause=cause))
        restore(db, content.key)
    return where(db, is_own)[0]


def withdraw(db: Connection, *conditions: ColumnElement[bool]) -> None:
    """With the items that wait because of it."""
    statement = update(blocks).where(IS_ACTIVE, *conditions).values(withdrawn_at=now())
    for upload_id in db.scalars(statement.returning(blocks.c.upload_id)).all():
        queue.withdraw_matches(db, upload_id)


def restore(db: Connection, content_key: str) -> None:
    withdrawn = update(blocks).where(blocks.c.content_key == content_key, ~IS_ACTIVE)
    db.execute(withdrawn.values(withdrawn_at=None, is_searched=False))


def set_file(db: Connection, block_id: int, name: str) -> None:
    """A file that comes too late is retired."""
    if not db.execute(
        update(blocks).where(blocks.c.id == block_id, blocks.c.file.is_(None)).values(file=name)
    ).rowcount:
        retire(db, [name])


def set_searched(db: Connection, block_id: int) -> None:
    db.execute(update(blocks).where(blocks.c.id == block_id).values(is_searched=True))


def forget(db: Connection, content_keys: Iterable[str]) -> list[str]:
    """Their sound is being deleted, and only a block that was asked for outlives that. Gives the unblocked ids."""
    own = blocks.c.content_key.in_(content_keys), IS_CONFIRMED | ~IS_ACTIVE
    active = [block.upload_id for block in where(db, IS_ACTIVE, *own)]
    _remove(db, *own)
    return active


def expire(db: Connection) -> None:
    _remove(db, blocks.c.withdrawn_at < now() - GRACE)


def of_content(key: str) -> ColumnElement[bool]:
    return blocks.c.content_key == key


def of_upload(upload_id: str) -> ColumnElement[bool]:
    return blocks.c.upload_id == upload_id


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Blocked]:
    rows = db.execute(select(blocks).where(*conditions).order_by(blocks.c.id))
    return [Blocked(x.id, x.upload_id, x.content_key, x.cause, Timeline.of(x.timeline), x.file) for x in rows]


def listed(db: Connection, *conditions: ColumnElement[bool]) -> list[Block]:
    rows = db.execute(select(blocks).where(IS_ACTIVE, *conditions).order_by(blocks.c.id))
    return [
        Block(x.upload_id, x.cause, round(Timeline.of(x.timeline).kept_s, 3), timestamp(x.created_at)) for x in rows
    ]


def _remove(db: Connection, *conditions: ColumnElement[bool]) -> None:
    retire(db, filter(None, db.scalars(delete(blocks).where(*conditions).returning(blocks.c.file)).all()))
