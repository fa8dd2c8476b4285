"""What the rows of a list mean."""

import math
import re
from dataclasses import replace
from pathlib import Path

from earmark.ingest.items import NO_CLASS, Item, absolute, is_url, label_named, stable_id
from earmark.ingest.tables import KNOWN_COLUMNS, Row, read_rows
from earmark.store.labels import Label
from earmark.times import Crop, Span, to_samples

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SECONDS = "Times are seconds from the start of the video, as in 90.5 or 1:30.5."


def read_list(path: Path, with_labels: bool) -> list[Item]:
    return [_item(row, path.parent, with_labels) for row in read_rows(path)]


def _item(row: Row, folder: Path, with_labels: bool) -> Item:
    cells = row.cells
    if not (locator := cells.get("path") or cells.get("url")):
        raise row.error('it has no "path" or "url".')
    if "\0" in locator:
        raise row.error("the path holds a NUL character.")
    if "path" not in cells and not is_url(locator):
        raise row.error(f'"url" ({locator}) does not start with https:// or http://. Files belong under "path".')
    source = locator if is_url(locator) else _file(locator, folder)
    start_s, end_s = _times(row, "start", "end")
    crop = Crop(start_s or 0.0, end_s)
    metadata = {name: value for name, value in cells.items() if name not in KNOWN_COLUMNS}
    if "path" in cells and "url" in cells:
        metadata["url"] = cells["url"]
    return Item(
        id=cells.get("id") or stable_id(source, crop),
        source=source,
        crop=crop,
        labels=_labels(row, crop) if with_labels else (),
        topic=cells.get("topic"),
        fold=re.sub(r"^(\d+)[.,]0+$", r"\1", cells["fold"]) if "fold" in cells else None,
        group=cells.get("group"),
        metadata=metadata,
    )


def _file(locator: str, folder: Path) -> str:
    as_written = absolute(locator, folder)
    from_windows = "\\" in locator and not Path(as_written).exists()
    return absolute(locator.replace("\\", "/"), folder) if from_windows else as_written


def _labels(row: Row, crop: Crop) -> tuple[Label, ...]:
    names = [" ".join(name.split()) for name in row.cells.get("label", "").split("|") if name.strip()]
    if re.search(r"[\x00-\x1f]", "".join(names)):
        raise row.error(f"the label {'|'.join(names)!r} holds a control character.")
    labels = tuple(map(label_named, names))
    if len({label.present for label in labels}) > 1:
        raise row.error(f'"{NO_CLASS}" says that no class is present, so it cannot stand beside another label.')
    start_s, end_s = _times(row, "event_start", "event_end")
    if start_s is None and end_s is None:
        return labels
    if start_s is None or end_s is None:
        raise row.error('give both "event_start" and "event_end", or neither.')
    span = Span(start_s, end_s)
    if not span.overlap_s(Span(crop.start_s, math.inf if crop.end_s is None else crop.end_s)):
        raise row.error(f"the event ({start_s:g} to {end_s:g}) lies outside the crop. {_SECONDS}")
    return tuple(replace(label, span=span) for label in labels)


def _times(row: Row, start: str, end: str) -> tuple[float | None, float | None]:
    start_s, end_s = _seconds(row, start), _seconds(row, end)
    if end_s is not None and to_samples(end_s) <= to_samples(start_s or 0):
        raise row.error(f'"{end}" ({end_s}) is not after "{start}" ({start_s or 0.0}). {_SECONDS}')
    return start_s, end_s


def _seconds(row: Row, column: str) -> float | None:
    if (written := row.cells.get(column)) is None:
        return None
    if _THOUSANDS_OR_DECIMALS.fullmatch(written):
        readings = f"{written.replace(',', '.')} or {written.replace(',', '')}"
        raise row.error(f'"{column}" ({written}) may mean {readings} seconds. Write the one that you mean.')
    text = written.replace(",", ".").removesuffix("s").strip()
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise row.error(f'"{column}" ({written}) is not a time. {_SECONDS}')
    return seconds
