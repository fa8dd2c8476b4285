"""Turns what the user names (files, folders, URLs, lists, arrays) into items."""

import io
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.errors import EarmarkError, UsageError
from earmark.ingest.arrays import ArrayAudio, AudioSegment
from earmark.ingest.folders import read_folder
from earmark.ingest.items import Item, absolute, is_url, printable
from earmark.ingest.lists import read_list
from earmark.ingest.tables import LIST_SUFFIXES

Source = str | os.PathLike[str] | NDArray | AudioSegment


@dataclass(frozen=True)
class LabelledSource:
    """A list or folder that states labels. Reading `origin` again replaces what it stated before."""

    origin: str
    items: list[Item]
    is_holdout: bool = False  # its labels judge models, and train none


def read_sources(sources: Iterable[Source | Iterable[Source]], sample_rate: int | None = None) -> list[Item]:
    """The items of sources, without labels. A missing media file is an item, which fails when it is read."""
    return [item for source in sources for item in _read_source(source, sample_rate)]


def read_for_job(source: Source | Iterable[Source], sample_rate: int | None) -> list[Item]:
    """A folder that is missing must stop a job every night, and not be recorded once as a failed file."""
    is_path = isinstance(source, str | os.PathLike) and not is_url(name := os.fspath(source))
    if is_path and name and not (path := Path(absolute(name))).suffix and not os.path.lexists(path):
        raise EarmarkError(f"{path} does not exist.")
    return _read_source(source, sample_rate)


def _read_source(source: Source | Iterable[Source], sample_rate: int | None) -> list[Item]:
    if isinstance(source, np.ndarray | AudioSegment):
        audio = ArrayAudio.of(source, sample_rate)
        return [replace(Item.of(f"memory:{audio.digest[:16]}"), audio=audio)]
    if isinstance(source, Iterable) and not isinstance(source, str | bytes | io.IOBase):
        return read_sources(source, sample_rate)
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise UsageError(f"A source is a path, a URL, a NumPy array or an AudioSegment; got {source!r:.60}.")
    if is_url(name := os.fspath(source)):
        return [Item.of(name)]
    items = _read_collection(Path(absolute(name)), with_labels=False)
    return [Item.of(absolute(name))] if items is None else merge(items)


def read_labelled(source: str | os.PathLike[str]) -> LabelledSource:
    path = Path(absolute(os.fspath(source)))
    if not is_url(os.fspath(source)) and not path.exists():
        raise EarmarkError(f"{path} does not exist.")
    if (items := _read_collection(path, with_labels=True)) is None:
        raise UsageError(
            f'{source} states no labels. Give a list with the columns "path" and "label", '
            "or a folder with a sub-folder for each class."
        )
    if not any(item.labels for item in items):
        fix = "Put clips in a sub-folder for each class." if path.is_dir() else 'It needs a filled "label" column.'
        raise EarmarkError(f"{path} holds no labelled clips. {fix}")
    return LabelledSource(origin_of(path), merge(_one_spelling(items)))


def origin_of(source: str | os.PathLike[str]) -> str:
    return printable(str(Path(absolute(os.fspath(source))).resolve()))


def merge(items: Iterable[Item]) -> list[Item]:
    """One item an id, in order: rows that repeat an upload add to its labels and columns."""
    merged: dict[str, Item] = {}
    for item in items:
        if (first := merged.setdefault(item.id, item)) is item:
            continue
        if (first.source, first.crop.key) != (item.source, item.crop.key):
            what = f"two crops of {item.source}" if first.source == item.source else f"{first.source} and {item.source}"
            raise EarmarkError(f'The id "{item.id}" names both {what}. Give each upload its own id.')
        merged[item.id] = replace(
            first,
            labels=tuple(dict.fromkeys(first.labels + item.labels)),
            topic=first.topic or item.topic,
            fold=first.fold or item.fold,
            group=first.group or item.group,
            metadata=item.metadata | first.metadata,
        )
    return list(merged.values())


def _read_collection(path: Path, with_labels: bool) -> list[Item] | None:
    """The items of a folder or list; None for anything else."""
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
        return read_folder(path, with_labels)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise EarmarkError(f"{path.name} is a spreadsheet. Save it as CSV in UTF-8.")
    if path.suffix.lower() not in LIST_SUFFIXES:
        return None
    try:
        return read_list(path, with_labels)
    except OSError as error:
        raise EarmarkError(f"The list {path} cannot be read: {error.strerror}.") from error


def _one_spelling(items: list[Item]) -> list[Item]:
    """Labels that differ only in letter case are one class, under its commonest spelling."""
    counts = Counter(label.name for item in items for label in item.labels if label.name)
    spelling = {name.casefold(): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    return [
        replace(item, labels=tuple(replace(x, name=x.name and spelling[x.name.casefold()]) for x in item.labels))
        for item in items
    ]
