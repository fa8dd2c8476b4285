"""Reads a list file as rows of text, however a person or a spreadsheet saved it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.errors import EarmarkError

LIST_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".txt", ".list", ".lst"}
LOCATORS = {"path", "url"}
KNOWN_COLUMNS = LOCATORS | {"id", "start", "end", "label", "event_start", "event_end", "topic", "fold", "group"}
DELIMITERS = ",\t;|"
HEADER_WITHIN = 20  # lines; a title and notes may stand above it


@dataclass(frozen=True)
class Row:
    place: str  # as in "seed.csv, line 14"
    cells: dict[str, str]  # empty cells are left out

    def error(self, cause: str) -> EarmarkError:
        return EarmarkError(f"{self.place}: {cause}")


def read_rows(path: Path) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        rows = _parquet_rows(path)
    elif suffix in (".jsonl", ".ndjson"):
        rows = _json_rows(path)
    else:
        rows = _text_rows(path)
    return (row for row in rows if row.cells)


def _column(name: str) -> str:
    known = re.sub(r"[\s_-]+", "_", name.strip().lower())
    return known if known in KNOWN_COLUMNS else name.strip()


def _text(value: Any) -> str:
    if value is None or value != value:  # pandas writes an empty cell as NaN
        return ""
    if isinstance(value, list):
        return "|".join(map(_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, default=str) if isinstance(value, dict) else str(value).strip()


def _row(place: str, values: dict[str, Any]) -> Row:
    return Row(place, {_column(name): text for name, value in values.items() if (text := _text(value))})


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EarmarkError(f'{path.name} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from error


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise EarmarkError(f"{path.name} is not a Parquet file: {error}") from error
    for number, values in enumerate(table.to_pylist(), 1):
        yield _row(f"{path.name}, row {number}", values)


def _json_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(_read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        place = f"{path.name}, line {number}"
        try:
            values = json.loads(line)
        except json.JSONDecodeError as error:
            raise EarmarkError(
                f"{place}: not JSON ({error.msg}). Each line is one whole object, with no list around them."
            ) from error
        if not isinstance(values, dict):
            raise EarmarkError(f'{place}: each line is one object, such as {{"path": "a.wav"}}.')
        yield _row(place, values)


def _text_rows(path: Path) -> Iterator[Row]:
    lines = io.StringIO(_read_text(path)).readlines()
    if header := _find_header(lines):
        yield from _delimited_rows(path.name, lines, *header)
        return
    entries = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    entries = [(number, line) for number, line in entries if not line.startswith("#")]
    if path.suffix.lower() in (".csv", ".tsv") and entries and re.search(r"[,;\t]|^[^./]*$", entries[0][1]):
        raise EarmarkError(
            f'{path.name}, line {entries[0][0]}: found no "path" or "url" column in "{entries[0][1][:80]}". '
            'A list starts with a header such as "path,label".'
        )
    for number, line in entries:
        yield Row(f"{path.name}, line {number}", {"path": line.strip('"')})


def _find_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """The number of lines up to and with the header, its delimiter and its columns."""
    for count, line in enumerate(lines[:HEADER_WITHIN], 1):
        splits = {mark: next(csv.reader([line.lstrip("# ")[:10_000]], delimiter=mark, skipinitialspace=True), [])
                  for mark in DELIMITERS}  # fmt: skip
        for delimiter, cells in splits.items():
            if LOCATORS & set(columns := [_column(cell) for cell in cells]):
                return count, delimiter, columns
    return None


def _delimited_rows(name: str, lines: list[str], skipped: int, delimiter: str, columns: list[str]) -> Iterator[Row]:
    if twice := sorted(column for column in KNOWN_COLUMNS if columns.count(column) > 1):
        raise EarmarkError(f'{name}, line {skipped}: the column "{twice[0]}" occurs twice. Remove one.')
    # A space after a closing quote is harmless, but the strict reader, which catches an unclosed quote, refuses it.
    after_quote = re.compile(rf'(?<=[^"{re.escape(delimiter)} ]") +(?={re.escape(delimiter)}|$)')
    body = (after_quote.sub("", line) for line in lines[skipped:])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise EarmarkError(f"{place}: a quotation mark is misplaced or never closed ({error}).") from error
        if cells is None:
            return
        is_comment = len(cells) == 1 and cells[0].startswith("# ")
        if is_comment or [_column(cell) for cell in cells] == columns:  # joined lists repeat the header
            continue
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise EarmarkError(
                f"{place}: {len(cells)} values under {len(columns)} columns. "
                f'Put a value that holds {delimiter!r} in quotes, and join several labels with "|".'
            )
        yield _row(place, {column: cell for column, cell in zip(columns, cells, strict=False) if column})
