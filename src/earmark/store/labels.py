"""What people stated about contents. A model's guesses are stored apart, as outputs."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, insert, select

from earmark.records.stored import Label
from earmark.store.schema import contents, labels, origins, renames
from earmark.times import Span

LIST, HOLDOUT, EDIT = "list", "holdout", "edit"  # the kinds of origin
RANKS = {LIST: 0, HOLDOUT: 0, EDIT: 1}  # an origin of a higher rank overrules one of a lower
ROUNDING_S = 0.001  # times are shown to the millisecond, and come back as labels

_PINNED = select(labels.c.content_id).join(origins).where(origins.c.kind == HOLDOUT)


@dataclass(frozen=True)
class Statement:
    """One origin's labels for one content. It denies each class in `covers` wherever it does not state it."""

    labels: tuple[Label, ...]  # a later one overrules an earlier
    covers: frozenset[str]
    rank: int = 0


@dataclass(frozen=True)
class LabelSet:
    classes: list[str]
    statements: dict[int, list[Statement]]  # by content
    digest: str
    pinned: frozenset[int] = frozenset()  # contents of hold-out lists, on which nothing may train

    def targets(self, content_id: int, spans: Sequence[Span], classes: Sequence[str]) -> NDArray[np.float32]:
        """1 present, 0 absent and NaN unknown, for stretches of a content: (span, class). It may be read-only."""
        statements = tuple(self.statements.get(content_id, []))
        if statements and not self.is_timed(content_id):
            return np.broadcast_to(_throughout(statements, tuple(classes)), (len(spans), len(classes)))
        return _ranked(statements, spans, tuple(classes))

    def is_timed(self, content_id: int) -> bool:
        return any(label.span for statement in self.statements[content_id] for label in statement.labels)

    def present(self, content_id: int) -> list[str]:
        """The classes that are heard somewhere in a content."""
        stated = [label for statement in self.statements[content_id] for label in statement.labels]
        names = sorted({label.name for label in stated if label.name and label.present})
        if len(self.statements[content_id]) == 1 and all(label.present for label in stated):
            return names
        spans = [label.span or Span(0, np.inf) for label in stated]
        heard = (self.targets(content_id, spans, names) == 1).any(axis=0)
        return [name for name, is_heard in zip(names, heard, strict=True) if is_heard]


@lru_cache(maxsize=4096)
def _throughout(statements: tuple[Statement, ...], classes: tuple[str, ...]) -> NDArray[np.float32]:
    return _ranked(statements, [Span(0, np.inf)], classes)


def _ranked(statements: Sequence[Statement], spans: Sequence[Span], classes: tuple[str, ...]) -> NDArray[np.float32]:
    known = np.full((len(spans), len(classes)), np.nan, np.float32)
    for rank in sorted({statement.rank for statement in statements}):
        # Lists that disagree have mostly left a class out, so among equals presence wins.
        stated = np.fmax.reduce([_targets(each, spans, classes) for each in statements if each.rank == rank])
        known = np.where(np.isnan(stated), known, stated)
    return known


@lru_cache(maxsize=64)
def _columns(covers: frozenset[str], classes: tuple[str, ...]) -> tuple[NDArray[np.float32], dict[str | None, slice]]:
    """What an origin implies of each class, and the columns of which a label of each name speaks."""
    implied = np.array([0 if name in covers else np.nan for name in classes], np.float32)
    return implied, {None: slice(None)} | {name: slice(number, number + 1) for number, name in enumerate(classes)}


def _targets(statement: Statement, spans: Sequence[Span], classes: tuple[str, ...]) -> NDArray[np.float32]:
    starts, ends = np.array([(span.start_s, span.end_s) for span in spans]).reshape(-1, 2).T
    implied, columns = _columns(statement.covers, classes)
    targets = np.tile(implied, (len(spans), 1))
    for label in (each for each in statement.labels if each.name in columns):
        own = targets[:, columns[label.name]]
        inside = touched = np.ones(len(spans), bool)
        if label.span:
            overlap = np.minimum(ends, label.span.end_s) - np.maximum(starts, label.span.start_s)
            touched = overlap > ROUNDING_S
            # Most of an event is enough to hear it, but absence must hold for the whole stretch.
            needed = np.minimum(ends - starts, label.span.length_s) / 2 if label.present else ends - starts
            inside = (overlap > 0) & (overlap >= needed - 2 * ROUNDING_S)
        if label.present:  # a stretch that only grazes the event is neither
            own[(touched & ~inside)[:, None] & (own != 1)] = np.nan
        own[inside] = label.present
    return targets


def replace_list(db: Connection, name: str, kind: str, stated: list[tuple[int, Label]], covers: set[str]) -> bool:
    """Makes these the labels of a list, by content. Returns whether that changed anything."""
    digest = _digest([kind, *map(repr, stated), *covers])
    if db.scalar(select(origins.c.digest).where(origins.c.name == name)) == digest:
        return False
    db.execute(delete(origins).where(origins.c.name == name))
    origin = insert(origins).values(kind=kind, name=name, classes=sorted(covers), digest=digest)
    origin_id = db.execute(origin.returning(origins.c.id)).scalar_one()
    add(db, origin_id, sorted(dict.fromkeys(stated), key=lambda pair: pair[1].present))
    return True


def add(db: Connection, origin_id: int, stated: list[tuple[int, Label]], verdict_id: int | None = None) -> None:
    rows = [
        {
            "content_id": content_id,
            "name": label.name,
            "present": label.present,
            "start_s": label.span and label.span.start_s,
            "end_s": label.span and label.span.end_s,
        }
        for content_id, label in stated
    ]
    if rows:
        db.execute(insert(labels).values(origin_id=origin_id, verdict_id=verdict_id), rows)


def load(db: Connection, holdout: bool = False, among: Collection[int] | None = None) -> LabelSet:
    """The labels of contents with audio, under today's names: those to train on, or those of the hold-out lists."""
    new_name = new_names(db)
    by_origin = {
        row.id: (frozenset(new_name.get(name, name) for name in row.classes), RANKS[row.kind])
        for row in db.execute(select(origins))
    }
    only = [] if among is None else [labels.c.content_id.in_(among)]
    pinned = frozenset(db.scalars(_PINNED.where(*only)))
    covered = {origin_id: _digest([str(rank), *covers]) for origin_id, (covers, rank) in by_origin.items()}

    @cache  # a long list says the same of many contents
    def understood(origin_id: int, rows: tuple) -> tuple[Statement, str]:
        stated = [Label(new_name.get(x, x), present, None if a is None else Span(a, b)) for x, present, a, b in rows]
        return Statement(tuple(stated), *by_origin[origin_id]), f"{covered[origin_id]} {stated}"

    grouped = defaultdict(list)
    columns = (labels.c[name] for name in ("content_id", "origin_id", "name", "present", "start_s", "end_s"))
    query = select(*columns).join(contents).where(contents.c.audio_file.is_not(None), *only)
    for row in db.execute(query.order_by(labels.c.id)):
        if (row[0] in pinned) == holdout:
            grouped[row[:2]].append(row[2:])
    statements, lines, names = defaultdict(list), [], set[str]()
    for (content_id, origin_id), rows in sorted(grouped.items()):
        statement, line = understood(origin_id, tuple(rows))
        statements[content_id].append(statement)
        lines.append(f"{content_id} {line}")
        names.update(label.name for label in statement.labels if label.name and label.present)
    return LabelSet(sorted(names), dict(statements), _digest(lines), pinned)


def training_contents(db: Connection) -> set[int]:
    """Those that `load` gives labels for."""
    labelled = select(labels.c.content_id).join(contents).where(contents.c.audio_file.is_not(None))
    return set(db.scalars(labelled.except_(_PINNED)))


def on_lists(db: Connection, content_ids: Collection[int]) -> set[int]:
    """Those that a list or folder has labelled."""
    query = select(labels.c.content_id).join(origins).where(origins.c.kind != EDIT)
    return set(db.scalars(query.where(labels.c.content_id.in_(content_ids))))


def new_names(db: Connection) -> dict[str, str]:
    return dict(db.execute(select(renames.c.old, renames.c.new)).all())


def lists(db: Connection) -> dict[str, list[str]]:
    """The path of each list or folder that has stated labels, with its classes as it spells them."""
    return dict(db.execute(select(origins.c.name, origins.c.classes).where(origins.c.kind != EDIT)).all())


def named_classes(db: Connection) -> set[str]:
    """Every class that a training list names, whether or not any of its clips could be read."""
    new_name = new_names(db)
    listed = db.scalars(select(origins.c.classes).where(origins.c.kind == LIST))
    return {new_name.get(name, name) for classes in listed for name in classes}


def _digest(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(sorted(set(lines))).encode()).hexdigest()[:16]
