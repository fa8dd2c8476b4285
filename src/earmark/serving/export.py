"""Writes every stored upload's record as JSON Lines, CSV or Parquet."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import pyarrow as pa

from earmark.errors import EarmarkError, UsageError
from earmark.ingest.sources import origin_of
from earmark.progress import Progress
from earmark.records import Record
from earmark.serving.archive import Archive
from earmark.store import labels, uploads
from earmark.store.files import Files
from earmark.store.home import Home
from earmark.store.scores import HEARD_COLUMNS
from earmark.store.transcripts import UTTERANCE

Format = Literal["jsonl", "csv", "parquet"]
Pages = Iterator[list[dict[str, Any]]]

FORMATS: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet"}
PAGE = 2000  # uploads
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
STRETCH = pa.struct(dict.fromkeys(("start_s", "end_s", "score"), pa.float64()))
SCHEMA = pa.schema(
    {"id": pa.string(), "source": pa.string(), "status": pa.string(), "duration_s": pa.float64(), "partial": pa.bool_()}
    | HEARD_COLUMNS
    | {
        "topics": pa.list_(pa.struct({"topic": pa.string(), "score": pa.float64(), "stretches": pa.list_(STRETCH)})),
        "error": pa.struct([("kind", pa.string()), ("message", pa.string())]),
        "transcript": pa.list_(pa.struct(UTTERANCE)),
        "metadata": pa.map_(pa.string(), pa.string()),
    }
)


def export_to_file(home: Home, path: Path, kind: Format | None, progress: Progress) -> int:
    if not (kind := kind or FORMATS.get(path.suffix.lower())):
        raise UsageError(f"{path.name} does not end in .jsonl, .csv or .parquet. Rename it, or give the format.")
    with exported_file(home, path, kind) as file:
        return export(home, file, kind, progress)


def exported_file(home: Home, path: Path, kind: Format) -> AbstractContextManager[BinaryIO]:
    """An earlier file of that name stays until the new one is whole."""
    if path.exists() and not path.is_file():
        raise EarmarkError(f"{path} is not a regular file. Name a file such as results.{kind}.")
    with home.reading() as db:
        if origin_of(path) in labels.lists(db):
            raise EarmarkError(f"{path} is one of this home's label lists. Export under another name.")
    return Files.in_folder(path.parent).create(path.name)


def export(home: Home, file: BinaryIO, kind: Format, progress: Progress) -> int:
    """Returns the number of uploads."""
    writers = {"jsonl": _write_json_lines, "csv": _write_csv, "parquet": _write_parquet}
    if kind not in writers:
        raise UsageError(f'The format is jsonl, csv or parquet; got "{kind}".')
    with home.reading() as db:
        archive = Archive(db, home.files)
        total = uploads.count(db)
        advance = progress("Exporting", total)

        def pages() -> Pages:
            for page in uploads.pages(db, PAGE):
                pairs = zip(archive.records(page), page, strict=True)
                yield [_plain(record) | {"metadata": upload.metadata} for record, upload in pairs]
                advance(len(page))

        writers[kind](pages(), file)
    return total


def _plain(record: Record) -> dict[str, Any]:
    """As `dataclasses.asdict`, which takes longer than all the writing, as it copies each score."""
    listed = {name: list(map(vars, getattr(record, name))) for name in ("tags", "events", "transcript")}
    topics = [vars(topic) | {"stretches": list(map(vars, topic.stretches))} for topic in record.topics]
    return vars(record) | listed | {"topics": topics, "error": record.error and vars(record.error)}


def _write_json_lines(pages: Pages, file: BinaryIO) -> None:
    for page in pages:
        file.write("".join(json.dumps(row) + "\n" for row in page).encode())


def _write_parquet(pages: Pages, file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, SCHEMA, compression="zstd") as writer:
        for page in pages:
            writer.write_table(pa.Table.from_pylist(page, SCHEMA))


def _write_csv(pages: Pages, file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.DictWriter(text, SCHEMA.names)
    writer.writeheader()
    for page in pages:
        for row in page:
            row["tags"] = "|".join(tag["label"] for tag in row["tags"])
            row["topics"] = "|".join(topic["topic"] for topic in row["topics"])
            row["transcript"] = " ".join(utterance["text"] for utterance in row["transcript"])
            row["error"] = row["error"] and "{kind}: {message}".format(**row["error"])
            writer.writerow({name: cell(value) for name, value in row.items()})
    text.detach()


def cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
