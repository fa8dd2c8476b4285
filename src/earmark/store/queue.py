"""The items of the moderation and labelling queues."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, insert, or_, select, update

from earmark.errors import NotFoundError
from earmark.records.moderation import SEVERITIES, ItemKind, Queue, QueueItem, Severity, State, Verdict
from earmark.store import verdicts
from earmark.store.database import in_batches
from earmark.store.schema import contents, in_utc, now, timestamp, uploads
from earmark.store.schema import queue_items as items
from earmark.store.schema import verdicts as verdicts_table

PAGE = 20  # items
WAITING: tuple[State, ...] = ("open", "overflow", "shadow")
IS_UNTOUCHED = ~exists().where(verdicts_table.c.item_id == items.c.id)
_IS_MODERATION = items.c.kind != "labelling"
_IS_LABELLING = (items.c.kind == "labelling") & (items.c.rule == "")  # with the rule, SQLite takes the kind's index
_MOST_URGENT = (items.c.severity.desc(), items.c.score.desc(), items.c.id)

KEY = ("upload_id", "content_key", "kind", "rule", "part")  # columns
_key = attrgetter(*KEY)
_FOLLOWED = ("label", "start_s", "end_s", "score", "reason", "model")  # those that change with the model


@dataclass(frozen=True, kw_only=True)
class Flag:
    """A reason to review a stretch of an upload."""

    upload_id: str
    content_key: str
    kind: ItemKind
    start_s: float
    end_s: float
    reason: str
    rule: str = ""  # for a match, the blocked upload's id
    label: str | None = None
    score: float = 0.0
    severity: Severity | None = None
    model: str | None = None
    state: State = "overflow"  # until it is admitted under its daily cap
    part: int = 0
    asks: tuple[str, ...] = ()
    weight: float = 1.0


def unknown(db: Connection, flags: list[Flag]) -> list[Flag]:
    """Those that have no item, or only one that was withdrawn or was in shadow until now. A decided one stays so."""
    return [flag for flag, _ in _with_items(db, flags)]


def add(db: Connection, flags: list[Flag]) -> int:
    """Gives how many were new."""
    fresh = {"created_at": now(), "opened_at": None}
    rows = [
        (vars(flag) | fresh | {"severity": SEVERITIES.index(flag.severity)}, item_id)
        for flag, item_id in _with_items(db, flags)
    ]
    _update(db, [values | {"item": item_id} for values, item_id in rows if item_id])
    if new := [values for values, item_id in rows if not item_id]:
        db.execute(insert(items), new)
    return len(rows)


def admit(db: Connection, kind: ItemKind, rule: str | None, cap: int | None, since: datetime) -> list[int]:
    """Opens the best of what was flagged today (UTC) or `since`, as far as the day's cap leaves room."""
    today = now().replace(hour=0, minute=0, second=0, microsecond=0)
    own = [items.c.kind == kind, *([] if rule is None else [items.c.rule == rule])]
    # An audit is a random sample, so its scores must not decide which are heard.
    order = items.c.content_key if kind == "audit" else items.c.score.desc()
    query = select(items.c.id).where(*own, items.c.state == "overflow").order_by(order)
    if cap is not None:
        opened = db.execute(select(func.count()).where(*own, items.c.opened_at >= today)).scalar_one()
        query = query.where(items.c.created_at >= min(today, since)).limit(max(0, cap - opened))
    ids = list(db.scalars(query))
    for some in in_batches(ids):
        db.execute(update(items).where(items.c.id.in_(some)).values(state="open", opened_at=now()))
    return ids


def withdraw_uploads(db: Connection, upload_ids: Iterable[str]) -> None:
    """Their sound has gone. An appeal stays open, as it may lift a block."""
    for some in in_batches(upload_ids):
        _withdraw(db, is_of(some), items.c.verdict_id.is_(None))


def follow_rules(db: Connection, upload_ids: list[str], flags: list[Flag]) -> None:
    """Waiting items follow today's rules and model. Of one that a reviewer has taken up, only the severity does."""
    by_key = {_key(flag): flag for flag in flags}
    names = (*_FOLLOWED, "state", "severity")
    query = select(*(items.c[name] for name in (*names, *KEY, "id")), (IS_UNTOUCHED & is_free()).label("is_untaken"))
    own = is_of(upload_ids), items.c.kind == "rule", items.c.state.in_(WAITING)
    changed = []
    for row in db.execute(query.where(*own)):
        values: dict[str, Any] = {"state": "withdrawn"} if row.is_untaken else {}
        if flag := by_key.get(_key(row)):
            values = {name: getattr(flag, name) for name in _FOLLOWED} if row.is_untaken else {}
            values |= {"state": "shadow"} if row.is_untaken and flag.state == "shadow" else {}
            values |= {"severity": SEVERITIES.index(flag.severity)}
        if (before := dict(zip(names, row, strict=False))) | values != before:
            changed.append(before | values | {"item": row.id})
    _update(db, changed)


def withdraw_matches(db: Connection, blocked_upload_id: str) -> None:
    _withdraw(db, items.c.kind == "match", items.c.rule == blocked_upload_id, items.c.verdict_id.is_(None))


def drop_offers(db: Connection, model: str) -> None:
    """Clips for labelling that another model chose, and that nobody has taken up."""
    db.execute(delete(items).where(*in_queue("labelling"), items.c.model != model, IS_UNTOUCHED, is_free()))


def in_queue(queue: Queue, state: State = "open", kind: ItemKind | None = None) -> list[ColumnElement[bool]]:
    conditions = [items.c.state == state, _IS_LABELLING if queue == "labelling" else _IS_MODERATION]
    return conditions + ([items.c.kind == kind] if kind else [])


def is_of(upload_ids: list[str]) -> ColumnElement[bool]:
    """By the items' ids. Beside a state or a kind, SQLite would read all items that have that."""
    own = items.alias()
    return items.c.id.in_(select(own.c.id).where(own.c.upload_id.in_(upload_ids)))


def is_free() -> ColumnElement[bool]:
    return or_(items.c.leased_until.is_(None), items.c.leased_until <= now())


def next_for(db: Connection, reviewer: str, *conditions: ColumnElement[bool]) -> QueueItem | None:
    """The most urgent item that is not leased, and of which the reviewer has said nothing that still holds."""
    for skip in itertools.count(0, PAGE):
        if not (page := listed(db, *conditions, is_free(), most=PAGE, skip=skip)):
            break
        for item in page:
            if all(x.reviewer != reviewer or x.decision == "appeal" for x in verdicts.in_force(item.log)):
                return item
    return None


def lease(db: Connection, item_id: int, reviewer: str | None, seconds: float = 0) -> None:
    until = now() + timedelta(seconds=seconds) if reviewer else None
    db.execute(update(items).where(items.c.id == item_id).values(leased_by=reviewer, leased_until=until))


def settle(db: Connection, item_id: int, state: State, verdict_id: int | None) -> None:
    db.execute(update(items).where(items.c.id == item_id).values(state=state, verdict_id=verdict_id))


def content_key(db: Connection, item_id: int) -> str:
    return db.execute(select(items.c.content_key).where(items.c.id == item_id)).scalar_one()


def by_id(db: Connection, item_id: int) -> QueueItem:
    for item in listed(db, items.c.id == item_id) if 0 <= item_id < 2**63 else ():
        return item
    raise NotFoundError(f"The queue has no item {item_id}.")


def of_uploads(db: Connection, upload_ids: list[str]) -> list[QueueItem]:
    return listed(db, items.c.upload_id.in_(upload_ids))


def decided_on(db: Connection, content_keys: Iterable[str]) -> list[QueueItem]:
    return listed(db, items.c.content_key.in_(content_keys), items.c.verdict_id.is_not(None))


def listed(
    db: Connection, *conditions: ColumnElement[bool], most: int | None = None, skip: int = 0, newest: bool = False
) -> list[QueueItem]:
    """Most urgent first or, with `newest`, the latest decided."""
    stored = select(uploads.c.source).join(contents)
    source = stored.where(uploads.c.id == items.c.upload_id, contents.c.key == items.c.content_key).scalar_subquery()
    order = (items.c.verdict_id.desc().nulls_last(), items.c.id.desc()) if newest else _MOST_URGENT
    query = select(items, source.label("source")).where(*conditions).order_by(*order)
    rows = db.execute(query.limit(most).offset(skip)).all()
    logs = verdicts.logs(db, (row.id for row in rows))
    return [_item(row, logs[row.id]) for row in rows]


def count(db: Connection, *conditions: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).select_from(items).where(*conditions)).scalar_one()


def counts(db: Connection, rule: str | None = None) -> dict[str, int]:
    """Of the moderation queue's items, or of one rule's, by state."""
    own = [_IS_MODERATION] if rule is None else [items.c.kind == "rule", items.c.rule == rule]
    by_state = db.execute(select(items.c.state, func.count()).where(*own).group_by(items.c.state))
    return dict.fromkeys(get_args(State), 0) | dict(by_state.all())


def _with_items(db: Connection, flags: list[Flag]) -> list[tuple[Flag, int | None]]:
    """The unknown ones, each with the id of the item that it brings back."""
    query = select(*(items.c[name] for name in KEY), items.c.state, items.c.id)
    pages = (db.execute(query.where(items.c.upload_id.in_(some))) for some in in_batches({x.upload_id for x in flags}))
    known = {row[: len(KEY)]: row[len(KEY) :] for page in pages for row in page}
    return [
        (flag, item_id)
        for flag in flags
        for state, item_id in [known.get(_key(flag), ("withdrawn", None))]
        if state == "withdrawn" or state == "shadow" != flag.state
    ]


def _update(db: Connection, rows: list[dict[str, Any]]) -> None:
    """Each has the same columns, and its item's id as `item`."""
    if rows:
        db.execute(update(items).where(items.c.id == bindparam("item")), rows)


def _withdraw(db: Connection, *conditions: ColumnElement[bool]) -> None:
    waiting = update(items).where(items.c.state.in_(WAITING), *conditions)
    db.execute(waiting.values(state="withdrawn", leased_by=None, leased_until=None))


def _item(row: Any, log: list[Verdict]) -> QueueItem:
    return QueueItem(
        id=row.id,
        upload_id=row.upload_id,
        source=row.source,
        kind=row.kind,
        rule=row.rule if row.kind == "rule" else None,
        matched=row.rule if row.kind == "match" else None,
        label=row.label,
        asks=row.asks,
        start_s=row.start_s,
        end_s=row.end_s,
        score=row.score,
        severity=SEVERITIES[row.severity],
        reason=row.reason,
        model=row.model,
        state=row.state,
        leased_by=row.leased_by if row.leased_until and in_utc(row.leased_until) > now() else None,
        created_at=timestamp(row.created_at),
        opened_at=row.opened_at and timestamp(row.opened_at),
        verdict=verdicts.standing(log),
        log=log,
    )
