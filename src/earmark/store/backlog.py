"""Finds a stage's work among the contents that have changed since it last looked, and not in the whole archive.

Whatever can give a stage work on a content moves it to the end of `changes`, in the same transaction.
Writers take turns, so the numbers there follow the order of commits. A task's mark says that none of its work lies at
or before that number. A task without a mark, such as a new model's, looks at everything.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, func, insert, literal, select

from earmark.store import tallies
from earmark.store.database import in_batches
from earmark.store.schema import changes, contents, marks, models

Stage = Literal["embed", "tag", "transcribe", "place"]

_TAKE_OUT = delete(changes).where(changes.c.content_id.in_(bindparam("ids")))
_APPEND = insert(changes).from_select(["content_id"], select(contents.c.id).where(contents.c.id.in_(bindparam("ids"))))


@dataclass(frozen=True)
class Task:
    """The query gives the ids of contents that lack something. It may read only what `changing` is told of."""

    stage: Stage
    model_id: str
    query: Select = field(compare=False)


@contextmanager
def changing(db: Connection, content_ids: Iterable[int]) -> Iterator[None]:
    """Around a change to those contents' audio or outputs."""
    with tallies.of_contents(db, ids := set(content_ids)):
        yield
    touch(db, ids)


def touch(db: Connection, content_ids: Iterable[int]) -> None:
    for some in in_batches(content_ids):
        db.execute(_TAKE_OUT, {"ids": some})
        db.execute(_APPEND, {"ids": some})


def due(db: Connection, task: Task) -> list[int]:
    if (mark := _mark(db, task)) is None:
        return list(db.scalars(task.query))
    return list(
        db.scalars(task.query.where(contents.c.id.in_(select(changes.c.content_id).where(changes.c.id > mark))))
    )


def unsettled(db: Connection, tasks: Iterable[Task]) -> tuple[int, dict[Task, list[int]]]:
    """The latest change, and what is still due of each task whose mark is behind it."""
    latest = db.scalar(select(func.max(changes.c.id))) or 0
    return latest, {task: due(db, task) for task in tasks if (mark := _mark(db, task)) is None or mark < latest}


def settle(db: Connection, latest: int, left: dict[Task, list[int]]) -> None:
    """Moves the marks up to what `unsettled` saw. What was left goes behind them again, so it holds none back."""
    touch(db, {content_id for ids in left.values() for content_id in ids})
    for task in left:
        db.execute(delete(marks).where(_is_of(task)))
        mark = select(models.c.id, literal(task.stage), literal(latest)).where(models.c.id == task.model_id)
        db.execute(insert(marks).from_select(["model_id", "stage", "change_id"], mark))


def start_again(db: Connection, stage: Stage) -> None:
    """After a change to so many contents that the stage had better look at all."""
    db.execute(delete(marks).where(marks.c.stage == stage))


def _mark(db: Connection, task: Task) -> int | None:
    return db.scalar(select(marks.c.change_id).where(_is_of(task)))


def _is_of(task: Task) -> ColumnElement[bool]:
    return (marks.c.model_id == task.model_id) & (marks.c.stage == task.stage)
