"""Turns what the user names (files, folders, URLs, lists, arrays) into items."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.errors import EarmarkError, UsageError
from earmark.ingest.arrays import ArrayAudio, AudioSegment
from earmark.ingest.audio_root import AudioRoot
from earmark.ingest.columns import AUDIOSET
from earmark.ingest.folders import read_folder
from earmark.ingest.items import Item, absolute, is_url, merge, printable
from earmark.ingest.lists import read_list
from earmark.ingest.mapping import Selection, quoted, select
from earmark.ingest.ontology import ONTOLOGY, Ontology
from earmark.ingest.tables import LIST_SUFFIXES
from earmark.settings.classes import ClassSettings

Source = str | os.PathLike[str] | NDArray | AudioSegment


@dataclass(frozen=True)
class Lookup:
    """What it takes to understand a list, besides the list."""

    audio_root: AudioRoot | None = None
    classes: ClassSettings = field(default_factory=ClassSettings)
    home: Path = Path()  # where the paths in `classes` start


LIST_ALONE = Lookup()


@dataclass(frozen=True)
class Reading:
    """The items of one source, and how it was understood."""

    source: str
    format: str
    items: list[Item]
    rows: int = 1
    columns: dict[str, str] = field(default_factory=dict)
    selection: Selection | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LabelledSource:
    """A list or folder that states labels. Reading `origin` again replaces what it stated before."""

    origin: str
    items: list[Item]
    is_holdout: bool = False  # its labels judge models, and train none


def read_sources(
    sources: Iterable[Source | Iterable[Source]], sample_rate: int | None = None, lookup: Lookup = LIST_ALONE
) -> list[Item]:
    """The items of sources, without labels. A missing media file is an item, which fails when it is read."""
    return [item for source in each_source(sources) for item in read_source(source, sample_rate, lookup).items]


def each_source(sources: Iterable[Source | Iterable[Source]]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, np.ndarray | AudioSegment) or (
            isinstance(source, str | os.PathLike) and os.fspath(source)
        ):
            yield source
        elif isinstance(source, Iterable) and not isinstance(source, str | bytes | io.IOBase):
            yield from each_source(source)
        else:
            raise UsageError(f"A source is a path, a URL, a NumPy array or an AudioSegment; got {source!r:.60}.")


def read_source(source: Source, sample_rate: int | None, lookup: Lookup) -> Reading:
    if isinstance(source, np.ndarray | AudioSegment):
        audio = ArrayAudio.of(source, sample_rate)
        item = replace(Item.of(f"memory:{audio.digest[:16]}"), audio=audio)
        return Reading(item.source, "array", [item])
    if is_url(name := os.fspath(source)):
        return Reading(name, "URL", [Item.of(name)])
    path = absolute(name)
    return _read_collection(Path(path), lookup, with_labels=False) or Reading(path, "file", [Item.of(path)])


def read_labelled(source: str | os.PathLike[str], lookup: Lookup = LIST_ALONE) -> LabelledSource:
    return LabelledSource(origin_of(source), read_with_labels(source, lookup).items)


def read_with_labels(source: str | os.PathLike[str], lookup: Lookup) -> Reading:
    path = Path(absolute(os.fspath(source)))
    if not is_url(os.fspath(source)) and not path.exists():
        raise EarmarkError(f"{path} does not exist.")
    if (reading := _read_collection(path, lookup, with_labels=True)) is None:
        raise UsageError(
            f'{source} states no labels. Give a list with the columns "path" and "label", '
            "or a folder with a sub-folder for each class."
        )
    return reading


def origin_of(source: str | os.PathLike[str]) -> str:
    return printable(str(Path(absolute(os.fspath(source))).resolve()))


def _read_collection(path: Path, lookup: Lookup, with_labels: bool) -> Reading | None:
    """None for anything but a folder or list."""
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
        items = read_folder(path, with_labels)
        reading = Reading(str(path), "folder", items, len(items))
        if not with_labels:
            return reading
        _require_labels(reading, "Put clips in a sub-folder for each class.")
        return _classified(reading, lookup, Ontology(path, lookup.classes, lookup.home), is_published=False)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise EarmarkError(f"{path.name} is a spreadsheet. Save it as CSV in UTF-8.")
    return _read_list(path, lookup, with_labels) if path.suffix.lower() in LIST_SUFFIXES else None


def _read_list(path: Path, lookup: Lookup, with_labels: bool) -> Reading:
    """Rows are dropped before their audio is looked for, so what is chosen does not depend on what is at hand."""
    ontology = Ontology(path.parent, lookup.classes, lookup.home)
    listing = read_list(path, with_labels, ontology)
    format, notes = listing.format, listing.notes
    items = merge(_respell_topics(listing.items))
    reading = Reading(str(path), format.name, items, len(listing.items), listing.columns, notes=notes)
    if with_labels:
        _require_labels(reading, 'It needs a filled "label" column.')
        reading = _classified(reading, lookup, ontology, format.is_published)
        if reading.selection and format is AUDIOSET and not ontology.file:
            notes.append(
                f'{path.name}: without {ONTOLOGY} a class lacks the labels below its own, as "Bark" is below "Dog". '
                "Put it beside the list, or name it in the settings as ontology under [classes]."
            )
    elif lookup.classes.rules and format.is_published:
        notes.append(f"{path.name}: every row is taken, as [classes] chooses rows only under --labeled.")
    if lookup.audio_root:
        reading = replace(reading, items=lookup.audio_root.locate(reading.items, path, format))
    if lookup.audio_root or format.is_published:
        notes += _missing_files(reading, lookup.audio_root)
    return reading


def _require_labels(reading: Reading, fix: str) -> None:
    if not any(item.labels for item in reading.items):
        raise EarmarkError(f"{reading.source} holds no labelled clips. {fix}")


def _classified(reading: Reading, lookup: Lookup, ontology: Ontology, is_published: bool) -> Reading:
    path = Path(reading.source)
    counts = Counter(label.name for item in reading.items for label in item.labels if label.name)
    for name in counts:
        if "," in name and all(part.strip() in counts for part in name.split(",")):
            reading.notes.append(f'{path.name}: "{name}" is read as one label. Several are joined by "|".')
            break
    if not lookup.classes.rules:
        return replace(reading, items=_respell_labels(reading.items, counts))
    items, selection = select(reading.items, path, lookup.classes, ontology, is_published)
    if selection.left_out or selection.negatives:
        others = f" The labels of no class are {quoted(selection.others)}." if selection.others else ""
        reading.notes.append(
            f"{path.name}: [classes] keeps {len(items):,} of {len(reading.items):,} uploads, "
            f"{selection.negatives:,} of them as negatives.{others}"
        )
    return replace(reading, items=items, selection=selection)


def _commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    """For each name that differs from a commoner one only in letter case, that one."""
    best = {name.casefold(): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return {name: best[name.casefold()] for name in counts if name != best[name.casefold()]}


def _respell_labels(items: list[Item], counts: Counter[str]) -> list[Item]:
    def respelt(item: Item) -> Item:
        labels = (replace(label, name=label.name and better.get(label.name, label.name)) for label in item.labels)
        return replace(item, labels=tuple(dict.fromkeys(labels)))

    return list(map(respelt, items)) if (better := _commonest_spellings(counts)) else items


def _respell_topics(items: list[Item]) -> list[Item]:
    better = _commonest_spellings(Counter(item.topic for item in items if item.topic))
    return [replace(item, topic=better[item.topic]) if item.topic in better else item for item in items]


def _missing_files(reading: Reading, root: AudioRoot | None) -> list[str]:
    if not (missing := [item for item in reading.items if not item.is_url and not os.path.lexists(item.source)]):
        return []
    where = f"under {root.path}." if root else "beside the list. Name their folder with --audio-root."
    return [
        f"{Path(reading.source).name}: {len(missing):,} of {len(reading.items):,} files, such as "
        f"{printable(Path(missing[0].source).name)}, are not {where}"
    ]
