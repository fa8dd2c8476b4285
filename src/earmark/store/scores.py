"""What was heard in each content, in Parquet, under the name of the recogniser that heard it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
from sqlalchemy import Connection, select

from earmark.records import Event, Tag
from earmark.store import models, outputs, schema, unscreened
from earmark.store.database import in_batches
from earmark.store.files import Files
from earmark.store.outputs import Written

_SCORE = ("score", pa.float64())
HEARD_COLUMNS = {
    "model": pa.string(),
    "scores": pa.map_(pa.string(), pa.float64()),
    "tags": pa.list_(pa.struct([("label", pa.string()), _SCORE])),
    "events": pa.list_(pa.struct([("label", pa.string()), ("start_s", pa.float64()), ("end_s", pa.float64()), _SCORE])),
}


@dataclass(frozen=True)
class Heard:
    scores: dict[str, float] = field(default_factory=dict)
    tags: list[Tag] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    model: str | None = None


def write(files: Files, by_content: dict[int, Heard]) -> Written:
    rows = [
        vars(heard) | {"content_id": key, "tags": list(map(vars, heard.tags)), "events": list(map(vars, heard.events))}
        for key, heard in by_content.items()
    ]
    table = pa.Table.from_pylist(rows, pa.schema({"content_id": pa.int64()} | HEARD_COLUMNS))
    return Written(files.write_table("scores", table), {key: bool(heard.tags) for key, heard in by_content.items()})


def commit(db: Connection, files: Files, recogniser_id: str, written: Written) -> None:
    """A content has the scores of one recogniser at a time."""
    outputs.replace(db, files, recogniser_id, written, models.ids_of_kind(db, "recogniser"))
    unscreened.add(db, schema.uploads.c.content_id.in_(written.contents))


def among(db: Connection, content_ids: Iterable[int]) -> set[int]:
    """Those that have scores."""
    column = schema.outputs.c.content_id
    query = select(column).join(schema.models).where(schema.models.c.kind == "recogniser")
    return {content_id for some in in_batches(content_ids) for content_id in db.scalars(query.where(column.in_(some)))}


def load(db: Connection, files: Files, content_ids: Iterable[int]) -> dict[int, Heard]:
    tables = outputs.read(db, files, models.ids_of_kind(db, "recogniser"), content_ids)
    return {
        row["content_id"]: Heard(
            scores=dict(row["scores"]),
            tags=[Tag(**tag) for tag in row["tags"]],
            events=[Event(**event) for event in row["events"]],
            model=row["model"],
        )
        for table in tables
        for row in table.to_pylist()
    }
