"""What the rows of a list mean."""

import math
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.audioset import YOUTUBE_ID, segment_id, video_named, video_url
from earmark.ingest.columns import AUDIOSET, OWN, Format, Layout, header_score, layout_of
from earmark.ingest.items import NO_CLASS, Item, absolute, is_url, label_named, stable_id, without_suffix
from earmark.ingest.ontology import CLASS_LIST, Ontology
from earmark.ingest.tables import Row, column_key, read_rows
from earmark.records.stored import Label, tidy
from earmark.times import WHOLE, Crop, Span, to_samples

_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0+")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,\s']\d{3})+([.,]\d+)?")
_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt|totale|totaal)( ?[:(][^./]*| \d+)?", re.IGNORECASE)
_SECONDS = "Times are seconds from the start of the video, as in 90.5 or 1:30.5."


@dataclass
class Listing:
    """A list's rows as items, which lie where the list says."""

    items: list[Item] = field(default_factory=list)
    format: Format = OWN
    columns: dict[str, str] = field(default_factory=dict)  # the role of each
    notes: list[str] = field(default_factory=list)


def read_list(path: Path, with_labels: bool, ontology: Ontology) -> Listing:
    listing = Listing()
    readers: dict[tuple[str, ...], _RowReader] = {}  # the lines of JSON Lines may differ in their keys
    totals = []
    for row in read_rows(path, header_score, '"path" or "url"'):
        if (reader := readers.get(row.header.names)) is None:
            layout = layout_of(row.header, with_labels)
            reader = readers[row.header.names] = _RowReader(layout, path.parent, with_labels, ontology)
            listing.format = layout.format
            roles = {name: role for role, name in reversed(layout.columns.items())}
            listing.columns |= {name: roles.get(name, "metadata") for name in row.header.names if name}
        if reader.is_total(row):
            totals.append(row.place)
        else:
            listing.items.append(reader.item(row))
    if totals:
        listing.notes.append(f"{totals[0]} is a row of totals, so it is passed over.")
    return listing


class _RowReader:
    def __init__(self, layout: Layout, folder: Path, with_labels: bool, ontology: Ontology) -> None:
        self._format = layout.format
        self._columns = layout.columns
        self._metadata = layout.metadata
        self._folder = folder
        self._with_labels = with_labels
        self._ontology = ontology
        # Long lists repeat few labels and times, so each is understood once and then shared.
        self._labels: dict[str, tuple[Label, ...]] = {}
        self._crops: dict[tuple[str, str], Crop] = {("", ""): WHOLE}
        self._has_decimal_comma = False
        self._doubtful_point: EarmarkError | None = None

    def is_total(self, row: Row) -> bool:
        """A spreadsheet's row of totals starts with that word, and has no file: only the word, a count or nothing."""
        if not _TOTAL.fullmatch(first := next(iter(row.cells.values()))):
            return False
        locator = self._cell(row, "path") or self._cell(row, "url") or self._cell(row, "youtube")
        return not locator or ((locator == first or locator.isdigit()) and not os.path.lexists(self._folder / locator))

    def item(self, row: Row) -> Item:
        if self._format is not AUDIOSET:
            row.check_width()
        crop = self._crop(row)
        source, own_id = self._source(row, crop)
        metadata = {name: row.cells[name] for name in self._metadata if name in row.cells}
        if (url := self._cell(row, "url")) and url != source:
            metadata["url"] = url
        group = _whole(self._cell(row, "group"))
        return Item(
            id=self._cell(row, "id") or own_id,
            source=source,
            crop=crop,
            labels=self._timed(row, crop, self._named(row)) if self._with_labels else (),
            topic=tidy(self._cell(row, "topic")) or None,
            fold=_whole(self._cell(row, "fold")) or None,
            group=group or (video_named(own_id) if self._format.is_published else None),
            metadata=metadata,
        )

    def _cell(self, row: Row, role: str) -> str:
        return row.cells.get(self._columns[role], "") if role in self._columns else ""

    def _quoted(self, role: str) -> str:
        return f'"{self._columns.get(role, role)}"'

    def _source(self, row: Row, crop: Crop) -> tuple[str, str]:
        """With the id that it has if the row gives none. That never depends on where the audio is found."""
        path, url = self._cell(row, "path"), self._cell(row, "url")
        if self._format is AUDIOSET and not (path or url):
            return self._segment(row, crop)
        if not (locator := path or url):
            raise row.error(f"it has no {self._quoted('path')} or {self._quoted('url')}.")
        if is_url(locator):
            return locator, stable_id(locator, crop)
        if not path:
            raise row.error(
                f'{self._quoted("url")} ({url}) does not start with https:// or http://. Files belong under "path".'
            )
        source = absolute(path, self._folder)
        if "\\" in path and not os.path.lexists(source):
            source = absolute(path := path.replace("\\", "/"), self._folder)
        if self._format.is_published and crop == WHOLE:
            return source, without_suffix(path).strip("./").replace("/", "_") or stable_id(source, crop)
        return source, stable_id(source, crop)

    def _segment(self, row: Row, crop: Crop) -> tuple[str, str]:
        if not YOUTUBE_ID.fullmatch(video := self._cell(row, "youtube")):
            raise row.error(
                f"{self._quoted('youtube')} ({video}) is not a YouTube id, which has 11 characters. "
                'A spreadsheet spoils those that begin with "-", so use the list as it was published.'
            )
        if crop.end_s is None or not self._cell(row, "start"):
            raise row.error(f"a segment needs both {self._quoted('start')} and {self._quoted('end')}.")
        return video_url(video), segment_id(video, crop)

    def _crop(self, row: Row) -> Crop:
        if (written := (self._cell(row, "start"), self._cell(row, "end"))) not in self._crops:
            start_s, end_s = self._times(row, "start", "end")
            self._crops[written] = Crop(start_s or 0.0, end_s)
        return self._crops[written]

    def _named(self, row: Row) -> tuple[Label, ...]:
        written = self._cell(row, "label")
        if self._format is AUDIOSET:  # the space before the quotes makes a spreadsheet split the labels over cells
            written = ",".join([written, *row.rest]).replace('"', "")
        if written in self._labels:
            return self._labels[written]
        parts = re.split(f"[{self._format.separators}]", written)
        names = [tidy(name) for name in parts if name.strip()]
        if re.search(r"[\x00-\x1f]", "".join(names)):
            raise row.error(f"the label {'|'.join(names)!r} holds a control character.")
        if self._format is AUDIOSET:
            names = [self._audioset_name(row, name) for name in names]
        labels = self._labels[written] = tuple(map(label_named, dict.fromkeys(names)))
        if len({label.present for label in labels}) > 1:
            raise row.error(f'"{NO_CLASS}" says that no class is present, so it cannot stand beside another label.')
        return labels

    def _audioset_name(self, row: Row, mid: str) -> str:
        if name := self._ontology.names.get(mid.lower()):
            return name
        cause = (
            "is not in AudioSet's class list" if self._ontology.names else "needs AudioSet's class list for its name"
        )
        raise row.error(
            f'the label "{mid}" {cause}. Put the published {CLASS_LIST} beside the list, '
            "or name it in the settings as class_list under [classes]."
        )

    def _timed(self, row: Row, crop: Crop, labels: tuple[Label, ...]) -> tuple[Label, ...]:
        start_s, end_s = self._times(row, "event_start", "event_end")
        if start_s is None and end_s is None:
            return labels
        if start_s is None or end_s is None:
            raise row.error(f"give both {self._quoted('event_start')} and {self._quoted('event_end')}, or neither.")
        span = Span(start_s, end_s)
        if not span.overlap_s(Span(crop.start_s, math.inf if crop.end_s is None else crop.end_s)):
            raise row.error(f"the event ({start_s:g} to {end_s:g}) lies outside the crop. {_SECONDS}")
        return tuple(replace(label, span=span) for label in labels)

    def _times(self, row: Row, start: str, end: str) -> tuple[float | None, float | None]:
        start_s, end_s = self._seconds(row, start), self._seconds(row, end)
        if end_s is not None and to_samples(end_s) <= to_samples(start_s or 0):
            raise row.error(
                f"{self._quoted(end)} ({end_s}) is not after {self._quoted(start)} ({start_s or 0.0}). {_SECONDS}"
            )
        return start_s, end_s

    def _seconds(self, row: Row, role: str) -> float | None:
        if not (written := self._cell(row, role)):
            return None
        in_ms = column_key(self._columns[role]).endswith("ms")
        if not self._format.is_published:  # whose times have three decimals, and no thousands
            self._require_one_reading(row, role, written)
        text = written.replace(",", ".").removesuffix("s").strip()
        if clock := _CLOCK.fullmatch(text):
            return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
        try:
            seconds = float(text) / (1000 if in_ms else 1)
        except ValueError:
            seconds = math.nan
        if not 0 <= seconds < 1e9:
            fix = "Write it with no mark between thousands." if _GROUPED.fullmatch(written) else _SECONDS
            raise row.error(f"{self._quoted(role)} ({written}) is not a time. {fix}")
        return seconds

    def _require_one_reading(self, row: Row, role: str, written: str) -> None:
        """Only between semicolons is "1,500" surely a fraction, and "1.500" is one unless commas mark fractions."""
        self._has_decimal_comma |= "," in written
        if _THOUSANDS_OR_DECIMALS.fullmatch(written):
            readings = f"{float(written.replace(',', '.')):g} or {re.sub('[.,]', '', written)}"
            doubt = row.error(f"{self._quoted(role)} ({written}) may mean {readings}. Write the one that you mean.")
            if "." in written:
                self._doubtful_point = self._doubtful_point or doubt
            elif row.header.delimiter != ";":
                raise doubt
        if self._has_decimal_comma and self._doubtful_point:
            raise self._doubtful_point


def _whole(name: str) -> str:
    """Pandas writes the 2 of a column with gaps as "2.0"."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(name)) else name
