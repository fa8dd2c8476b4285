"""One input, as a source states it."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.ingest.arrays import ArrayAudio
from earmark.records.stored import NO_CLASS, Label
from earmark.times import WHOLE, Crop


def is_url(source: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", source, re.IGNORECASE) is not None


def absolute(path: str | Path, base: Path = Path()) -> str:
    """One spelling for a path. Links are kept, so that a file's name stays the one that the user knows."""
    return os.path.abspath(os.path.join(base, os.path.expanduser(path)))  # noqa: PTH100, PTH111, PTH118  (for speed)


def printable(source: str) -> str:
    """A file name that is not valid UTF-8, with its odd bytes escaped."""
    return source.encode(errors="surrogateescape").decode(errors="backslashreplace")


def without_suffix(name: str) -> str:
    """The digits that end "Y0bjUq9XMMmQ_30.000_40.000" are no suffix."""
    return re.sub(r"(?<=[^/])\.(?!\d+$)\w{1,5}$", "", name)


def stable_id(source: str, crop: Crop) -> str:
    return hashlib.sha256(f"{printable(source)}\n{crop.key}".encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    source: str  # an absolute path, a URL, or a name for audio in memory
    crop: Crop = WHOLE
    labels: tuple[Label, ...] = ()
    topic: str | None = None
    fold: str | None = None
    group: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    audio: ArrayAudio | None = None
    longest_s: float | None = None  # a limit below the usual one

    @classmethod
    def of(cls, source: str, labels: tuple[Label, ...] = ()) -> Item:
        return cls(stable_id(source, WHOLE), source, labels=labels)

    @property
    def is_url(self) -> bool:
        return is_url(self.source)


def label_named(name: str) -> Label:
    return Label(None, present=False) if name.casefold() == NO_CLASS else Label(name)


def merge(items: Iterable[Item]) -> list[Item]:
    """One item an id, in order: rows that repeat an upload add to its labels and columns."""
    merged: dict[str, Item] = {}
    labels: dict[str, list[Label]] = {}
    for item in items:
        if (first := merged.setdefault(item.id, item)) is item:
            continue
        if (first.source, first.crop.key) != (item.source, item.crop.key):
            what = f"two crops of {item.source}" if first.source == item.source else f"{first.source} and {item.source}"
            raise EarmarkError(f'The id "{item.id}" names both {what}. Give each upload its own id.')
        if item.id not in labels:
            labels[item.id] = list(first.labels)
        labels[item.id] += item.labels
        merged[item.id] = replace(
            first,
            topic=first.topic or item.topic,
            fold=first.fold or item.fold,
            group=first.group or item.group,
            metadata=item.metadata | first.metadata,
        )
    for name, stated in labels.items():
        merged[name] = replace(merged[name], labels=tuple(dict.fromkeys(stated)))
    return list(merged.values())
