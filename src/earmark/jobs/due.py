"""Which inputs a run has to read."""

from pathlib import Path

from earmark.ingest.capture import file_stamp
from earmark.ingest.items import Item, is_url, printable
from earmark.settings import Settings
from earmark.store.uploads import Upload

FILE_ATTEMPTS = 3  # runs in which a file is tried that crashes its worker or keeps changing
PASSING = {"network", "throttled", "unreadable", "changing", "crashed"}
OUT_OF_REACH = PASSING | {"missing", "not_allowed"}  # these say nothing of the sound, so stored content stays


def as_upload(item: Item) -> Upload:
    """With the stamp that its file has now."""
    stamp = None if item.is_url or item.audio else file_stamp(Path(item.source))
    return Upload(item.id, printable(item.source), item.crop, stamp)


def is_same_input(now: Upload, stored: Upload | None) -> bool:
    if stored is None or (stored.source, stored.crop.key) != (now.source, now.crop.key):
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


def refusal_stamp(settings: Settings) -> str:
    """A refused URL is worth another try when this has changed."""
    return " ".join(settings.allowed_hosts)
