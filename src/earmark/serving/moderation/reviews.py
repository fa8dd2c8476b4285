"""Leases, verdicts and appeals. Each is one transaction, which also brings the labels and the block list into line."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from sqlalchemy import Connection

from earmark.errors import ConflictError, NotFoundError, UsageError
from earmark.records.moderation import Decision, Finding, History, ItemKind, Queue, QueueItem, State
from earmark.serving.archive import named, require_sound
from earmark.serving.moderation import findings, offers
from earmark.serving.moderation.opening import announce
from earmark.serving.moderation.rules import with_classes
from earmark.serving.moderation.screening import screen
from earmark.settings import Settings
from earmark.store import blocks, contents, label_edits, queue, schema, takedowns, unscreened, uploads, verdicts
from earmark.store.home import Home
from earmark.times import Span


@dataclass(frozen=True)
class Answer:
    decision: Decision
    labels: list[str] = field(default_factory=list)  # for a relabel
    span: Span | None = None  # where it is not the item's
    note: str = ""

    def __post_init__(self) -> None:
        if self.decision not in get_args(Decision):
            raise UsageError(f'A decision is one of {", ".join(get_args(Decision))}; got "{self.decision}".')


def listed(
    home: Home, which: Queue, state: State, kind: ItemKind | None, most: int | None, skip: int = 0
) -> list[QueueItem]:
    """Most urgent first; once decided or withdrawn, the latest first."""
    if which not in get_args(Queue) or state not in get_args(State):
        raise UsageError(
            f"The queues are {' and '.join(get_args(Queue))}, and the states {', '.join(get_args(State))}."
        )
    if (which, state) == ("labelling", "open"):
        offers.top_up(home)
    conditions, newest = queue.in_queue(which, state, kind), state not in queue.WAITING
    return home.query(lambda db: queue.listed(db, *conditions, most=most, skip=skip, newest=newest))


def lease_next(home: Home, reviewer: str, which: Queue, kind: ItemKind | None = None) -> QueueItem | None:
    if which == "labelling":
        offers.top_up(home)
    with home.writing() as db:
        item = queue.next_for(db, reviewer, *queue.in_queue(which, "open", kind))
        return item and _leased(db, home.settings, item, reviewer)


def lease(home: Home, reviewer: str, item_id: int) -> QueueItem:
    """It also renews the reviewer's own lease."""
    with home.writing() as db:
        _require_open(item := queue.by_id(db, item_id), reviewer)
        return _leased(db, home.settings, item, reviewer)


def release(home: Home, reviewer: str, item_id: int) -> QueueItem:
    with home.writing() as db:
        if queue.by_id(db, item_id).leased_by == reviewer:
            queue.lease(db, item_id, None)
        return queue.by_id(db, item_id)


def decide(home: Home, reviewer: str, item_id: int, answer: Answer) -> QueueItem:
    with home.writing() as db:
        item = queue.by_id(db, item_id)
        if answer.span and (content := contents.of_key(db, queue.content_key(db, item_id))):
            require_sound(item.upload_id, content.timeline, answer.span)
        span = answer.span or Span(item.start_s, item.end_s)
        found = findings.of_decision(db, item, answer.decision, answer.labels, span)
        item = record(db, home.settings, item, reviewer, answer.decision, found, answer.note)
    if item.kind == "rule":
        screen(home, [item.upload_id])
    return item


def appeal(home: Home, appellant: str, item_id: int, note: str) -> QueueItem:
    """The verdict stands until another reviewer has given theirs."""
    with home.writing() as db:
        item = record(db, home.settings, queue.by_id(db, item_id), appellant, "appeal", [], note)
        announce(db, home.settings, [item.id] if item.kind != "labelling" else [])
        return item


def record(
    db: Connection,
    settings: Settings,
    before: QueueItem,
    reviewer: str,
    decision: Decision | Literal["appeal"],
    found: list[Finding],
    note: str,
) -> QueueItem:
    if not reviewer.strip():
        raise UsageError("A verdict needs its reviewer's name.")
    if decision == "undo":
        _require_own_last(before, reviewer)
    elif decision != "appeal":
        _require_open(before, reviewer)
    elif before.state != "decided":
        raise ConflictError(f"Item {before.id} is {before.state}. Only a decided item can be appealed.")
    verdicts.add(db, before.id, reviewer, decision, found, note)
    item = queue.by_id(db, before.id)
    queue.settle(db, item.id, state := _state(item, settings), item.verdict.id if item.verdict else None)
    takes_back = decision == "undo" and state in queue.WAITING
    queue.lease(db, item.id, reviewer if takes_back else None, settings.queue.lease_s)
    if item.verdict != before.verdict:
        _follow_verdict(db, settings, before, item, is_overturned=decision != "undo")
    return queue.by_id(db, item.id)


def history(db: Connection, upload_id: str) -> History:
    upload = uploads.by_ids(db, [upload_id]).get(upload_id)
    own = queue.listed(db, schema.queue_items.c.upload_id == upload_id)
    deletions = [each for each in takedowns.listed(db, [upload_id]) if each.id == upload_id]
    if not (upload or own or deletions):
        raise NotFoundError(f'No upload has or had the id "{upload_id}".')
    stored = contents.by_ids(db, [upload.content_id] if upload and upload.content_id else [])
    shared = queue.decided_on(db, [content.key for content in stored.values()])
    items = sorted({item.id: item for item in own + shared}.values(), key=lambda item: item.id)
    deleted_at = deletions[-1].deleted_at if deletions and not upload else None
    causes = [blocks.of_upload(upload_id), *(blocks.of_content(content.key) for content in stored.values())]
    return History(upload_id, bool(upload), deleted_at, any(blocks.listed(db, each) for each in causes), items)


def histories(db: Connection, name: str) -> list[History]:
    """By id or by source."""
    return [history(db, upload_id) for upload_id in [upload.id for upload in named(db, name)] or [name]]


def _leased(db: Connection, settings: Settings, item: QueueItem, reviewer: str) -> QueueItem:
    queue.lease(db, item.id, reviewer, settings.queue.lease_s)
    return queue.by_id(db, item.id)


def _require_open(item: QueueItem, reviewer: str) -> None:
    if item.state not in queue.WAITING:
        by = f" by {item.verdict.reviewer}. An appeal reopens it" if item.verdict else ""
        raise ConflictError(f"Item {item.id} was {item.state}{by}.")
    if item.verdict and item.verdict.reviewer == reviewer:
        raise ConflictError(f"The appeal against your verdict on item {item.id} is for another reviewer.")
    _require_free(item, reviewer)


def _require_own_last(item: QueueItem, reviewer: str) -> None:
    if [entry.reviewer for entry in verdicts.in_force(item.log)[-1:]] != [reviewer]:
        raise ConflictError(f"The last word on item {item.id} is not yours, so there is nothing to undo.")
    _require_free(item, reviewer)


def _require_free(item: QueueItem, reviewer: str) -> None:
    if item.leased_by not in (None, reviewer):
        raise ConflictError(f"{item.leased_by} is reviewing item {item.id}.")


def _state(item: QueueItem, settings: Settings) -> State:
    if verdicts.is_decided(item.log):
        return "decided"
    if not (item.source or item.verdict):
        return "withdrawn"
    if item.verdict or item.opened_at or item.kind == "labelling":
        return "open"
    return "shadow" if any(rule.shadow and rule.name == item.rule for rule in settings.rules) else "overflow"


def _follow_verdict(
    db: Connection, settings: Settings, before: QueueItem, item: QueueItem, is_overturned: bool
) -> None:
    key = queue.content_key(db, item.id)
    content = contents.of_key(db, key)
    said = item.verdict.labels if item.verdict else []
    stated = [(content.id, findings.as_label(each, content.timeline)) for each in said] if content else []
    if before.verdict:
        label_edits.withdraw_verdict(db, before.verdict.id)
    label_edits.add_edits(db, stated, item.verdict.id if item.verdict else None)

    if item.kind == "rule":  # it may have other events, which a rejection says nothing of
        unscreened.add(db, schema.uploads.c.id == item.upload_id)

    if _is_bad(db, item, settings):
        blocks.restore(db, key)
        if content:
            blocks.add(db, item.upload_id, content, "confirmed")
    elif before.verdict and not any(_is_bad(db, each, settings) for each in queue.decided_on(db, [key])):
        was_confirmed = before.verdict.decision == "confirm" or _is_bad(db, before, settings)
        only = [] if is_overturned and was_confirmed and item.kind != "labelling" else [blocks.IS_CONFIRMED]
        blocks.withdraw(db, blocks.of_content(key), *only)


def _is_bad(db: Connection, item: QueueItem, settings: Settings) -> bool:
    """A reviewer has confirmed a match or an enforced topic or phrase, or has heard a class that is enforced."""
    if item.verdict is None or item.kind == "labelling":
        return False
    heard = label_edits.spelt(db, [each.label for each in item.verdict.labels if each.present])
    enforced = {label for rule, label in with_classes(db, settings) if not rule.shadow}
    is_subject = any(rule.name == item.rule and not (rule.tag or rule.shadow) for rule in settings.rules)
    return bool(enforced.intersection(heard)) or (
        item.verdict.decision == "confirm" and (item.kind == "match" or is_subject)
    )
