"""Which inputs a run has to read."""

from pathlib import Path

from sqlalchemy import Connection

from earmark.ingest.capture import began_as, size_in
from earmark.ingest.items import Item, is_url, printable
from earmark.ingest.stamps import patient_stamps_of
from earmark.settings import Settings
from earmark.store import takedowns
from earmark.store.takedowns import Mark
from earmark.store.uploads import Upload

FILE_ATTEMPTS = 3  # runs in which a file is tried that crashes its worker or keeps changing
PASSING = {"network", "throttled", "unreadable", "changing", "crashed"}
OUT_OF_REACH = PASSING | {"missing", "not_allowed"}  # these say nothing of the sound, so stored content stays


def as_uploads(items: list[Item]) -> dict[str, Upload]:
    """By id, with the stamps that their files have now."""
    paths = {item.id: Path(item.source) for item in items if not (item.is_url or item.audio)}
    stamps = dict(zip(paths, patient_stamps_of(list(paths.values())), strict=True))
    return {item.id: Upload(item.id, printable(item.source), item.crop, stamps.get(item.id)) for item in items}


def is_same_input(now: Upload, stored: Upload | None) -> bool:
    if stored is None or stored.source != now.source or (stored.crop != now.crop and stored.crop.key != now.crop.key):
        return False
    return now.stamp == stored.stamp or is_url(now.source)


def is_due(now: Upload, stored: Upload | None, settings: Settings, retry_failed: bool) -> bool:
    if stored is None or not is_same_input(now, stored):
        return True
    if stored.error is None:
        return False
    if retry_failed or stored.error.kind == "unreadable":  # a mount may be faulty for any number of nights
        return True
    if stored.error.kind == "not_allowed":
        return stored.stamp != refusal_stamp(settings)
    attempts = settings.download.attempts if is_url(now.source) else FILE_ATTEMPTS
    return stored.error.kind in PASSING and stored.attempts < attempts


def taken_down(db: Connection, named: list[Upload]) -> set[str]:
    """The ids of those whose sources show them to be taken down. Their content may show that of others."""
    marks = takedowns.overlapping(db, named)
    return {now.id for now in named if any(_still_holds(mark, now) for mark in marks.get(now.id, []))}


def _still_holds(mark: Mark, now: Upload) -> bool:
    """It ends only when another file has taken the name. One that was still being written is the same file."""
    if now.stamp in (None, mark.stamp) or mark.stamp is None or mark.content_key is None:
        return True
    found_by_its_key = size_in(now.stamp) == size_in(mark.stamp) and now.crop.key == mark.crop.key
    return not found_by_its_key and began_as(Path(now.source), mark.stamp, mark.crop, mark.content_key)


def refusal_stamp(settings: Settings) -> str:
    """A refused URL is worth another try when this has changed."""
    return " ".join(settings.allowed_hosts)
