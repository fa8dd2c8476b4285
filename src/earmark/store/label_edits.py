"""Changes to labels that are made one at a time, and not by a list."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from earmark.errors import EarmarkError, UsageError
from earmark.records import StoredLabel
from earmark.records.stored import NO_CLASS, Label, tidy
from earmark.store.database import in_batches
from earmark.store.labels import EDIT, LIST, ROUNDING_S, add, named_classes, new_names
from earmark.store.schema import labels, origins, renames, uploads, verdicts
from earmark.times import Span, Timeline

ORIGIN = "labels set"


def listed(db: Connection) -> Iterator[StoredLabel]:
    new_name = new_names(db)
    origin = func.coalesce("verdict by " + verdicts.c.reviewer, origins.c.name).label("origin")
    stated = labels.join(origins).outerjoin(verdicts, verdicts.c.id == labels.c.verdict_id)
    query = select(uploads.c.id.label("upload_id"), uploads.c.source, origin, labels).select_from(
        stated.join(uploads, uploads.c.content_id == labels.c.content_id)
    )
    for row in db.execute(query.order_by(uploads.c.source, uploads.c.id, labels.c.id)):
        name = new_name.get(row.name, row.name) or NO_CLASS
        yield StoredLabel(
            row.upload_id, row.source, name, row.present or not row.name, row.start_s, row.end_s, row.origin
        )


def has_edits(db: Connection, content_id: int) -> bool:
    query = select(labels.c.id).join(origins).where(origins.c.kind == EDIT, labels.c.content_id == content_id)
    return db.execute(query.limit(1)).first() is not None


def class_names(db: Connection) -> set[str]:
    new_name = new_names(db)
    stored = db.scalars(select(labels.c.name).where(labels.c.name.is_not(None), labels.c.present).distinct())
    return {new_name.get(name, name) for name in stored} | named_classes(db)


def class_name(text: str) -> str:
    if not (name := tidy(text)):
        raise UsageError("A class needs a name.")
    return name


def classes_in(texts: Iterable[str]) -> list[str]:
    """The names that a person gave, of which each text may join several. NO_CLASS stands alone."""
    names = [class_name(part) for text in texts for part in text.split("|")]
    if NO_CLASS not in map(str.casefold, names):
        return names
    if len(names) > 1:
        raise UsageError(f'"{NO_CLASS}" says that no class is present, so it stands alone.')
    return [NO_CLASS]


def one_class(text: str) -> str:
    if "|" in text or class_name(text).casefold() == NO_CLASS:
        raise UsageError(f'A class cannot be called "{text}".')
    return class_name(text)


def part_of(timeline: Timeline, span: Span | None) -> Span | None:
    """None for a stretch that covers all of the sound, which labels the clip as a list would."""
    kept = timeline.spans
    is_whole = span and span.start_s <= kept[0].start_s + ROUNDING_S and span.end_s >= kept[-1].end_s - ROUNDING_S
    return None if is_whole else span


def spelt(db: Connection, names: Iterable[str]) -> list[str]:
    """Each under today's name and spelling, if it is a known class."""
    renamed = {old.casefold(): new for old, new in new_names(db).items()}
    spelling = renamed | {name.casefold(): name for name in class_names(db)}
    return [spelling.get(name.casefold(), name) for name in names]


def state(db: Connection, content_ids: set[int], names: list[str], span: Span | None, only: bool) -> None:
    """Says that those classes are present and, with `only`, that today's other classes are not. No names mean none."""
    present = sorted(set(spelt(db, names)))
    absent: list[str | None] = [*sorted(class_names(db) - set(present))] if present else [None]
    stated = [Label(name, False, span) for name in absent if only] + [Label(name, True, span) for name in present]
    origin_id = _origin_id(db)
    if only and span is None:
        db.execute(delete(labels).where(labels.c.origin_id == origin_id, labels.c.content_id.in_(content_ids)))
    add(db, origin_id, [(content_id, label) for content_id in sorted(content_ids) for label in stated])


def add_edits(db: Connection, stated: list[tuple[int, Label]], verdict_id: int | None = None) -> None:
    """Verdicts share the origin of edits, so either overrules a list, and of the two the later holds."""
    if stated:
        add(db, _origin_id(db), stated, verdict_id)


def withdraw_verdict(db: Connection, verdict_id: int) -> None:
    db.execute(delete(labels).where(labels.c.verdict_id == verdict_id))


def _origin_id(db: Connection) -> int:
    if (known := db.scalar(select(origins.c.id).where(origins.c.kind == EDIT))) is not None:
        return known
    origin = insert(origins).values(kind=EDIT, name=ORIGIN, classes=[], digest="")
    return db.execute(origin.returning(origins.c.id)).scalar_one()


def remove(db: Connection, content_ids: set[int], origin: str | None = None) -> list[str]:
    """Forgets the labels of those contents. Returns the lists that will state some again when they are next read."""
    stated_by: set[int] = set()
    for some in in_batches(content_ids):
        chosen = delete(labels).where(labels.c.content_id.in_(some)).returning(labels.c.origin_id)
        if origin:
            chosen = chosen.where(labels.c.origin_id.in_(select(origins.c.id).where(origins.c.name == origin)))
        stated_by.update(db.scalars(chosen))
    lists = update(origins).where(origins.c.id.in_(stated_by), origins.c.kind != EDIT).values(digest="")
    names = sorted(db.scalars(lists.returning(origins.c.name)))
    db.execute(delete(origins).where(origins.c.id.in_(stated_by), ~exists().where(labels.c.origin_id == origins.c.id)))
    return names


def remove_list(db: Connection, origin: str) -> None:
    if not db.execute(delete(origins).where(origins.c.name == origin)).rowcount:
        raise EarmarkError(f"No labels came from {origin}. `earmark labels` shows where each came from.")


def shared_contents(db: Connection, origin: str) -> dict[str, set[int]]:
    """For each other training list, the contents that this one labels too."""
    own = select(labels.c.content_id).join(origins).where(origins.c.name == origin).correlate(None)
    query = select(origins.c.name, labels.c.content_id).join(labels).where(labels.c.content_id.in_(own))
    shared = defaultdict(set)
    for name, content_id in db.execute(query.where(origins.c.kind == LIST, origins.c.name != origin)):
        shared[name].add(content_id)
    return dict(shared)


def rename(db: Connection, old: str, new: str) -> None:
    """Onto another class's name, it merges the two."""
    if old not in (known := class_names(db)):
        raise EarmarkError(f'There is no class "{old}". The classes are: {", ".join(sorted(known)) or "none yet"}.')
    db.execute(update(renames).where(renames.c.new == old).values(new=new))
    db.execute(delete(renames).where(renames.c.old.in_([old, new])))
    if old != new:
        db.execute(insert(renames).values(old=old, new=new))
