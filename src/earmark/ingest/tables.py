"""Reads a list file as rows of text, however a person or a spreadsheet saved it."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from earmark.errors import EarmarkError

LIST_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".txt", ".list", ".lst"}
DELIMITERS = ",\t;|"
HEADER_WITHIN = 20  # lines; a title and notes may stand above it
MAX_ROWS = 5_000_000

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")

HeaderScore = Callable[[Sequence[str]], int]  # how many of a line's cells are columns; 0 if it is no header


@dataclass(frozen=True, slots=True)
class Header:
    place: str
    names: tuple[str, ...]
    delimiter: str | None = None
    is_comment: bool = False  # as AudioSet's is


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # as in "seed.csv, line 14"
    header: Header
    cells: dict[str, str]  # empty cells are left out
    rest: Sequence[str] = ()  # the values after the last column that has a name

    def check_width(self) -> None:
        names = self.header.names
        if any(self.rest) and any(self.rest[len(names) - _width(names) :]):
            raise self.error(
                f"{_width(names) + len(self.rest)} values under {len(names)} columns. "
                f'Put a value that holds {self.header.delimiter!r} in quotes, and join several labels with "|".'
            )

    def error(self, cause: str) -> EarmarkError:
        return EarmarkError(f"{self.place}: {cause}")


def column_key(name: str) -> str:
    """The same for "Start (s)", "start_s" and "startS"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_rows(path: Path, score: HeaderScore, example: str) -> Iterator[Row]:
    """`example` is a header to suggest where none is found."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            rows = _parquet_rows(path)
        elif suffix in (".jsonl", ".ndjson"):
            rows = _json_rows(path)
        else:
            rows = _text_rows(path, score, example)
        yield from (_storable(row) for row in rows if row.cells)
    except UnicodeDecodeError as error:
        raise EarmarkError(f'{path.name} is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from error
    except OSError as error:
        raise EarmarkError(f"The list {path} cannot be read: {error.strerror}.") from error


def _width(names: Sequence[str]) -> int:
    return max(number for number, name in enumerate(names, 1) if name)


def _storable(row: Row) -> Row:
    if found := _UNSTORABLE.search("".join([*row.cells, *row.cells.values()])):
        column = next(name for name, text in row.cells.items() if found[0] in name + text)
        what = "a NUL character" if found[0] == "\0" else "half of a Unicode character"
        raise row.error(f"{json.dumps(column)} holds {what}, which cannot be stored. Remove it, and save as UTF-8.")
    return row


def _too_long(path: Path) -> EarmarkError:
    return EarmarkError(f"{path.name} has more than {MAX_ROWS:,} rows, the limit for a list. Split it into several.")


def _text(value: Any) -> str:
    if value is None or value != value:  # pandas writes an empty cell as NaN
        return ""
    if isinstance(value, list):
        return "|".join(map(_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, default=str) if isinstance(value, dict) else str(value).strip()


def _record(place: str, values: dict[str, Any]) -> Row:
    cells = {name.strip(): text for name, value in values.items() if (text := _text(value))}
    return Row(place, Header(place, tuple(map(str.strip, values))), cells)


def _lines(path: Path) -> Iterator[str]:
    """They are counted first, which takes a small part of the time that understanding them does."""
    with path.open(encoding="utf-8-sig") as file:
        if next(islice(file, MAX_ROWS + HEADER_WITHIN, None), None):
            raise _too_long(path)
        file.seek(0)
        yield from ("\n" if line.startswith("```") else line for line in file)  # fences, as pasted from a chat


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise _too_long(path)
            for number, values in enumerate(chain.from_iterable(part.to_pylist() for part in file.iter_batches()), 1):
                yield _record(f"{path.name}, row {number}", values)
    except (pa.ArrowException, OSError) as error:
        raise EarmarkError(f"{path.name} is not a Parquet file: {error}") from error


def _json_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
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
        yield _record(place, values)


def _text_rows(path: Path, score: HeaderScore, example: str) -> Iterator[Row]:
    lines = _lines(path)
    top = list(islice(lines, HEADER_WITHIN))
    candidates = [(count, mark, _split(line, mark)) for count, line in enumerate(top, 1) for mark in DELIMITERS]
    if headers := [candidate for candidate in candidates if score(candidate[2])]:
        count, delimiter, names = max(headers, key=lambda header: (score(header[2]), -header[0], len(header[2])))
        header = Header(f"{path.name}, line {count}", names, delimiter, top[count - 1].lstrip('" ').startswith("# "))
        return _delimited_rows(path.name, chain(top[count:], lines), count, header)
    return _plain_rows(path, chain(top, lines), example)


def _split(line: str, delimiter: str) -> tuple[str, ...]:
    cells = next(csv.reader([line.lstrip("# ")[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
    return tuple(map(str.strip, cells))


def _plain_rows(path: Path, lines: Iterable[str], example: str) -> Iterator[Row]:
    header = Header(path.name, ("path",))
    may_be_table = path.suffix.lower() in (".csv", ".tsv")
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        row = Row(f"{path.name}, line {number}", header, {"path": line.strip('"')})
        if may_be_table and re.search(r"[,;\t]|^[^./]*$", line):
            raise row.error(f'found no {example} column in "{line[:80]}". A list starts with a header that has one.')
        may_be_table = False
        yield row


def _delimited_rows(name: str, lines: Iterable[str], skipped: int, header: Header) -> Iterator[Row]:
    columns, delimiter = header.names, header.delimiter or ","
    folded, width = [column.casefold() for column in columns], _width(columns)
    # A space after a closing quote is harmless, but the strict reader, which catches an unclosed quote, refuses it.
    after_quote = re.compile(rf'"(?<=[^"{re.escape(delimiter)} ]") +(?={re.escape(delimiter)}|$)')
    body = (after_quote.sub('"', line) for line in lines)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{name}, line {skipped + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise EarmarkError(f"{place}: a quotation mark is misplaced or never closed ({error}).") from error
        if not cells or (cells[0].startswith("# ") and (header.is_comment or not any(cells[1:]))):
            continue
        first = cells[0].lstrip("\ufeff").casefold()
        if first == folded[0] and [cell.casefold() for cell in cells[1:]] == folded[1:]:  # joined lists repeat it
            continue
        named = {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell}
        yield Row(place, header, named, cells[width:])
