"""The teacher's guesses in Parquet: a row for each excerpt of the pool."""

from dataclasses import asdict, dataclass

import pyarrow as pa
from sqlalchemy import Connection

from earmark.store import outputs
from earmark.store.files import Files
from earmark.store.outputs import Written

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
    name = files.write_table("pseudo_labels", pa.Table.from_pylist(list(map(asdict, guesses)), SCHEMA))
    given = {guess.content_id for guess in guesses if guess.labels}
    return Written(name, {guess.content_id: guess.content_id in given for guess in guesses})


def load(db: Connection, files: Files, teacher_id: str) -> list[PseudoLabel]:
    tables = outputs.read(db, files, [teacher_id], outputs.contents_of(db, teacher_id))
    return [PseudoLabel(**row) for table in tables for row in table.to_pylist(maps_as_pydicts="strict")]
