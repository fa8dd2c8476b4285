"""Takes an item to stored content: its key, and its trimmed audio as FLAC."""

import hashlib
import sys
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from earmark.errors import InputError
from earmark.ingest.arrays import ArrayAudio
from earmark.ingest.decode import Decoder
from earmark.ingest.fetching import read_each
from earmark.ingest.flac import write_flac
from earmark.ingest.items import Item, printable
from earmark.ingest.recording import Recording
from earmark.ingest.stamps import stamp_of
from earmark.ingest.watchdog import WATCHDOG
from earmark.records import Failure
from earmark.settings import Settings
from earmark.store.contents import Content
from earmark.store.files import Files
from earmark.times import Crop

Results = list[tuple[Item, Content | Failure]]

HASH_BLOCK_BYTES = 2**18
SLOW_TO_HASH_BYTES = 2**28  # a larger file's header is checked first, so that a refusal is quick


def identify(settings: Settings, items: list[Item]) -> list[str | Failure]:
    """The content keys of files, which cost far less than decoding them."""
    with WATCHDOG.watching(settings.stall_s):
        return read_each(items, settings, _identify)


def capture(files: Files, settings: Settings, items: list[Item]) -> list[Content | Failure]:
    with WATCHDOG.watching(settings.stall_s):
        return read_each(items, settings, partial(capture_media, files, settings))


def began_as(path: Path, stamp: str, crop: Crop, key: str) -> bool:
    """Whether a file still starts with the bytes that had that key when it had that stamp."""
    try:
        return _with_crop(_file_digest(path, stamp_of(path), size_in(stamp)), crop) == key
    except OSError:
        return False


def size_in(stamp: str | None) -> int:
    return int(stamp.split()[0]) if stamp else 0


def crashed(item: Item) -> list[Any]:
    """Stands in for the result of `identify` or `capture`."""
    message = f"Reading {printable(item.source)} crashed its worker or stalled for longer than stall_s, repeatedly."
    return [Failure("crashed", message)]


def _identify(item: Item, media: Path | ArrayAudio) -> str:
    if isinstance(media, Path) and _is_slow_to_hash(media):
        Decoder(media, item.crop).check()
    return _key(item, media)


def _is_slow_to_hash(path: Path) -> bool:
    try:
        return path.stat().st_size > SLOW_TO_HASH_BYTES
    except OSError:
        return False


def capture_media(files: Files, settings: Settings, item: Item, media: Path | ArrayAudio) -> Content:
    key = _key(item, media)
    recording = Recording(item, media, settings.silence)
    chunks = recording.chunks()
    name = None
    if (first := next(chunks, None)) is not None:
        name = files.new_name("audio", ".flac")
        with files.create(name) as file:
            write_flac(chain([first], chunks), file)
    if isinstance(media, Path) and _key(item, media) != key:
        if name:
            files.remove(name)
        raise InputError("changing", f"{media} changed while it was read. The next run tries it again.")
    return Content(key, recording.status, recording.duration_s, recording.partial, recording.timeline, name)


def _key(item: Item, media: Path | ArrayAudio) -> str:
    try:
        digest = _file_digest(media, stamp_of(media)) if isinstance(media, Path) else media.digest
    except OSError as error:
        raise InputError("unreadable", f"{item.source} cannot be read: {error.strerror}.") from error
    return _with_crop(digest, item.crop)


def _with_crop(digest: str, crop: Crop) -> str:
    return hashlib.sha256(f"{digest} {crop.key}".encode()).hexdigest()


@lru_cache(maxsize=1024)
def _file_digest(path: Path, stamp: str | None, size: int = sys.maxsize) -> str:
    """Cached by the stamp, so that many crops of one file hash it once."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(min(HASH_BLOCK_BYTES, size - file.tell())):
            digest.update(block)
            WATCHDOG.progress()
    return digest.hexdigest()
