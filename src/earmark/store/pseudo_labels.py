"""The teacher's guesses in Parquet: a row for each excerpt of the pool."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, func, select

from earmark.store import outputs, schema
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.outputs import Written

PAGE = 128  # recordings read at a time
SCHEMA = pa.schema(
    {
        "content_id": pa.int64(),
        "teacher": pa.string(),
        "start_s": pa.float64(),
        "end_s": pa.float64(),
        "first_sample": pa.int64(),
        "sample_count": pa.int64(),
        "scores": pa.map_(pa.string(), pa.float32()),
        "labels": pa.list_(pa.string()),
        "confidence": pa.float32(),
    }
)


@dataclass(frozen=True)
class PseudoLabel:
    content_id: int
    teacher: str
    start_s: float  # in the original
    end_s: float
    first_sample: int  # in the trimmed audio
    sample_count: int
    scores: dict[str, float]
    labels: list[str]  # empty where the teacher abstains
    confidence: float


def write(files: Files, guesses: list[PseudoLabel]) -> Written:
    name = files.write_table("pseudo_labels", pa.Table.from_pylist(list(map(vars, guesses)), SCHEMA))
    given = {guess.content_id for guess in guesses if guess.labels}
    return Written(name, {guess.content_id: guess.content_id in given for guess in guesses})


def count(db: Connection, teacher_id: str) -> int:
    """Of the recordings that a teacher has heard."""
    return db.execute(select(func.count()).where(schema.outputs.c.model_id == teacher_id)).scalar_one()


def load(db: Connection, files: Files, teacher_id: str, most: int, *only: ColumnElement[bool]) -> list[PseudoLabel]:
    """The first by their contents' keys, which are hashes: a fair sample, and the same in any home."""
    heard = select(schema.contents.c.id).join(schema.outputs).where(schema.outputs.c.model_id == teacher_id, *only)
    guesses: list[PseudoLabel] = []
    for page in in_batches(db.scalars(heard.order_by(schema.contents.c.key).limit(most)).all(), PAGE):
        found = [guess for table in outputs.read(db, files, [teacher_id], page) for guess in _guesses(table)]
        guesses += sorted(found, key=lambda guess: (page.index(guess.content_id), guess.first_sample))
        if len(guesses) >= most:
            break
    return guesses[:most]


def _guesses(table: pa.Table) -> Iterator[PseudoLabel]:
    """They share the classes' names, which with hundreds of classes would be most of their memory and time."""
    scores = table["scores"].combine_chunks()
    classes = [name for name, _ in scores[0].as_py()]
    values = scores.items.to_numpy().reshape(len(table), -1).tolist()
    for row, own in zip(table.drop_columns("scores").to_pylist(), values, strict=True):
        yield PseudoLabel(**row, scores=dict(zip(classes, own, strict=True)))
